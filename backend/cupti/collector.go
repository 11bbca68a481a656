//go:build cupti && linux && cgo

package cupti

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

	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

// ringSize holds about 25,000 launches that the decoder has not yet read.
const ringSize = 8 << 20

// These fail to compile if Go and C come to disagree on a size.
var (
	_ [C.sizeof_struct_plan]byte   = [unsafe.Sizeof(plan{})]byte{}
	_ [C.sizeof_struct_device]byte = [deviceSize]byte{}
	_ [C.sizeof_struct_call]byte   = [callSize]byte{}
	_ [C.sizeof_struct_marker]byte = [markerSize]byte{}
	_ [C.sizeof_struct_node]byte   = [nodeSize]byte{}
	_ [C.RECORD_NODE_NAME]byte     = [recordNodeName]byte{}
	_ [C.RECORD_SEED]byte          = [recordSeed]byte{}
	_ [C.WHOLE_MAX]byte            = [wholeMax]byte{}
	_ [C.LOSS_DEEP_RANGES]byte     = [lossDeepRanges]byte{}
)

func (l *library) attach() (err error) {
	if l.ring, err = spool.New(ringSize); err != nil {
		return unavailable("%v", err)
	}
	var table C.struct_gpuprof_spool
	l.ring.Attach(unsafe.Pointer(&table))
	f := C.gpuprof_cupti_attach(C.uintptr_t(l.driver.Handle()), C.uintptr_t(l.cupti.Handle()), &table,
		(*C.gpuprof_cupti_listener)(C.gpuprofCuptiListen), (*C.gpuprof_cupti_chooser)(C.gpuprofCuptiChoose))
	if f.call != nil {
		return unavailable("%s is in neither %s nor %s: name a complete CUPTI in %s", C.GoString(f.call), l.driver.Path,
			l.cupti.Path, overrideVariable)
	}
	return nil
}

func (l *library) device(ordinal int) (tracing.Device, error) {
	var d C.struct_device
	if f := C.gpuprof_cupti_device(C.int(ordinal), &d); f.call != nil {
		return tracing.Device{}, unavailable("%s for device %d: %s", C.GoString(f.call), ordinal,
			l.driverError(uint32(f.result)))
	}
	return readDevice(unsafe.Slice((*byte)(unsafe.Pointer(&d)), deviceSize), uint32(os.Getpid())), nil
}

func startCollector(r *release, p *plan, setup []byte) error {
	return asError(r, C.gpuprof_cupti_start((*C.struct_plan)(unsafe.Pointer(p)), (*C.char)(unsafe.Pointer(&setup[0])),
		C.uint32_t(len(setup))))
}

func initializeCUPTI() { C.gpuprof_cupti_initialize() }

func startWatching(r *release, cubins bool) error {
	p := new(plan)
	r.planHistory(p)
	p.keepCubins(cubins)
	return asError(r, C.gpuprof_cupti_watch((*C.struct_plan)(unsafe.Pointer(p))))
}

func asError(r *release, f C.struct_failure) error {
	if f.call != nil {
		return r.startError(C.GoString(f.call), Result(f.result), uint32(f.argument))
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
