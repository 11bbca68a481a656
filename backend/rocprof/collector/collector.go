//go:build rocm && linux && cgo

package collector

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -ldl -lpthread
// #include "collector.h"
// extern void gpuprofRocprofListen(struct roc_call *, char *);
// extern bool gpuprofRocprofChoose(char *, uint64_t, uint64_t);
import "C"

import (
	"time"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
)

const (
	// ringSize holds about 30,000 launches that the decoder has not yet read.
	ringSize   = 8 << 20
	answerSize = 1 << 20
)

// These fail to compile if Go and C come to disagree on a size.
var (
	_ [C.sizeof_struct_roc_plan]byte        = [unsafe.Sizeof(plan{})]byte{}
	_ [C.sizeof_struct_roc_layout]byte      = [unsafe.Sizeof(layout{})]byte{}
	_ [C.sizeof_struct_roc_service]byte     = [unsafe.Sizeof(service{})]byte{}
	_ [C.sizeof_struct_roc_reservation]byte = [unsafe.Sizeof(reservation{})]byte{}
	_ [C.sizeof_struct_roc_query]byte       = [unsafe.Sizeof(library.Query{})]byte{}
	_ [C.sizeof_struct_roc_entry]byte       = [library.EntrySize]byte{}
	_ [C.sizeof_struct_roc_call]byte        = [decoder.CallSize]byte{}
	_ [C.sizeof_struct_roc_blob]byte        = [decoder.BlobSize]byte{}
	_ [C.sizeof_struct_roc_sampler]byte     = [unsafe.Sizeof(sampler{})]byte{}
	_ [C.sizeof_struct_roc_pc]byte          = [decoder.PCSize]byte{}
	_ [C.ROC_UNLOADED]byte                  = [decoder.RecordUnloaded]byte{}

	_ [C.sizeof_struct_roc_counter_set]byte = [unsafe.Sizeof(counterSet{})]byte{}
)

// ring lasts as long as the process, even if the first Open fails.
var ring *spool.Ring

func attach(l *library.Library) (err error) {
	if ring == nil {
		if ring, err = spool.New(ringSize); err != nil {
			return library.Unavailable("%v", err)
		}
	}
	var table C.struct_gpuprof_spool
	ring.Attach(unsafe.Pointer(&table))
	f := C.gpuprof_rocprof_attach(C.uintptr_t(l.SDK.Handle()), &table,
		(*C.gpuprof_rocprof_listener)(C.gpuprofRocprofListen), (*C.gpuprof_rocprof_chooser)(C.gpuprofRocprofChoose))
	if f.call != nil {
		return l.Lacks(C.GoString(f.call))
	}
	return nil
}

func askCollector(q *library.Query) ([]byte, error) {
	answer := make([]byte, answerSize)
	return answer[:C.gpuprof_rocprof_query((*C.struct_roc_query)(unsafe.Pointer(q)),
		(*C.char)(unsafe.Pointer(&answer[0])), answerSize)], nil
}

func asError(f C.struct_roc_failure) error {
	if f.call == nil {
		return nil
	}
	return library.SDKError(C.GoString(f.call), rocprof.Status(f.status))
}

func tryCounters(set *counterSet) (capture.Failure, error) {
	f := C.gpuprof_rocprof_try_counters((*C.struct_roc_counter_set)(unsafe.Pointer(set)))
	return capture.Failure{Call: C.GoString(f.call), Result: uint32(f.status)}, nil
}

func configureCollector(l *layout, r *recording) error {
	p, services, sets, samplers := r.plan, r.services, r.counters.forCollector(), r.pcs.samplers
	if err := asError(C.gpuprof_rocprof_want_pcs((*C.struct_roc_sampler)(unsafe.Pointer(unsafe.SliceData(samplers))),
		C.uint32_t(len(samplers)))); err != nil {
		return err
	}
	if err := asError(C.gpuprof_rocprof_want_counters((*C.struct_roc_counter_set)(unsafe.Pointer(unsafe.SliceData(sets))), C.uint32_t(len(sets)))); err != nil {
		return err
	}
	return asError(C.gpuprof_rocprof_configure((*C.struct_roc_layout)(unsafe.Pointer(l)),
		(*C.struct_roc_plan)(unsafe.Pointer(p)),
		(*C.struct_roc_service)(unsafe.Pointer(unsafe.SliceData(services))), C.int(len(services))))
}

func startCollector(p *plan, setup []byte) error {
	if p.counters {
		C.gpuprof_rocprof_forget_kernels()
	}
	return asError(C.gpuprof_rocprof_start((*C.struct_roc_plan)(unsafe.Pointer(p)),
		(*C.char)(unsafe.Pointer(&setup[0])), C.uint32_t(len(setup))))
}

func updateCollector(p *plan, setup []byte) error {
	plan, text := (*C.struct_roc_plan)(unsafe.Pointer(p)), (*C.char)(unsafe.Pointer(&setup[0]))
	return asError(C.gpuprof_rocprof_update(plan, text, C.uint32_t(len(setup))))
}

func stopCollector(wait time.Duration) { C.gpuprof_rocprof_stop(C.uint64_t(wait)) }
