//go:build cupti && linux && cgo

package collector

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -ldl -lpthread -rdynamic
// #include <stdlib.h>
// #include "collector.h"
// extern void gpuprofCuptiListen(struct call *, char *);
// extern bool gpuprofCuptiChoose(char *);
import "C"

import (
	"os"
	"time"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

// ringSize holds about 25,000 launches that the decoder has not yet read.
const ringSize = 8 << 20

// These fail to compile if Go and C come to disagree on a size.
var (
	_ [C.sizeof_struct_plan]byte   = [unsafe.Sizeof(wire.Plan{})]byte{}
	_ [C.sizeof_struct_device]byte = [wire.DeviceSize]byte{}
	_ [C.sizeof_struct_call]byte   = [wire.CallSize]byte{}
	_ [C.sizeof_struct_marker]byte = [wire.MarkerSize]byte{}
	_ [C.sizeof_struct_node]byte   = [wire.NodeSize]byte{}
	_ [C.RECORD_NODE_NAME]byte     = [wire.RecordNodeName]byte{}
	_ [C.RECORD_SEED]byte          = [wire.RecordSeed]byte{}
	_ [C.WHOLE_MAX]byte            = [wire.WholeMax]byte{}
	_ [C.LOSS_DEEP_RANGES]byte     = [wire.LossDeepRanges]byte{}
)

func (l *local) attach() (err error) {
	if l.ring, err = spool.New(ringSize); err != nil {
		return library.Unavailable("%v", err)
	}
	var table C.struct_gpuprof_spool
	l.ring.Attach(unsafe.Pointer(&table))
	f := C.gpuprof_cupti_attach(C.uintptr_t(l.Driver.Handle()), C.uintptr_t(l.CUPTI.Handle()), &table,
		(*C.gpuprof_cupti_listener)(C.gpuprofCuptiListen), (*C.gpuprof_cupti_chooser)(C.gpuprofCuptiChoose))
	if f.call != nil {
		return library.Unavailable("%s is in neither %s nor %s: name a complete CUPTI in %s",
			C.GoString(f.call), l.Driver.Path,
			l.CUPTI.Path, library.OverrideVariable)
	}
	return nil
}

func (l *local) device(ordinal int) (tracing.Device, error) {
	var d C.struct_device
	if f := C.gpuprof_cupti_device(C.int(ordinal), &d); f.call != nil {
		return tracing.Device{}, library.Unavailable("%s for device %d: %s", C.GoString(f.call), ordinal,
			l.DriverError(uint32(f.result)))
	}
	return decoder.ReadDevice(unsafe.Slice((*byte)(unsafe.Pointer(&d)), wire.DeviceSize), uint32(os.Getpid())), nil
}

func startCollector(r *release.Release, p *wire.Plan, setup []byte) error {
	return asError(r, C.gpuprof_cupti_start((*C.struct_plan)(unsafe.Pointer(p)), (*C.char)(unsafe.Pointer(&setup[0])),
		C.uint32_t(len(setup))))
}

func updateCollector(r *release.Release, p *wire.Plan, setup []byte, watching bool) error {
	plan, text := (*C.struct_plan)(unsafe.Pointer(p)), (*C.char)(unsafe.Pointer(&setup[0]))
	return asError(r, C.gpuprof_cupti_update(plan, text, C.uint32_t(len(setup)), C.bool(watching)))
}

func initializeCUPTI() { C.gpuprof_cupti_initialize() }

func startWatching(r *release.Release, between *wire.Plan) error {
	return asError(r, C.gpuprof_cupti_watch((*C.struct_plan)(unsafe.Pointer(between))))
}

func asError(r *release.Release, f C.struct_failure) error {
	if f.call != nil {
		return startError(r, C.GoString(f.call), cupti.Result(f.result), uint32(f.argument))
	}
	return nil
}

// nvtxPath reports false if NVTX cannot find the collector in this program. The flag -rdynamic
// above is for that.
func nvtxPath() (string, bool) {
	path := C.gpuprof_cupti_nvtx_path()
	return C.GoString(path), path != nil
}

func stopCollector(wait time.Duration) { C.gpuprof_cupti_stop(C.uint64_t(wait)) }
