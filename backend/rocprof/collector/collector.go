//go:build rocm && linux && cgo

package collector

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -ldl -lpthread
// #include <stdlib.h>
// #include <unistd.h>
// #include "collector.h"
// extern void gpuprofRocprofListen(struct roc_call *, char *);
// extern bool gpuprofRocprofChoose(char *, uint64_t, uint64_t);
import "C"

import (
	"time"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
)

const (
	// ringSize holds about 30,000 launches that the decoder has not yet read.
	ringSize   = 8 << 20
	answerSize = 1 << 20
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

// toC gives C some bytes, as the type with which they begin.
func toC[T any](data []byte) *T { return (*T)(unsafe.Pointer(&data[0])) }

func askCollector(q wire.Query) ([]byte, error) {
	answer := make([]byte, answerSize)
	size := C.gpuprof_rocprof_query((*C.struct_roc_query)(unsafe.Pointer(&q)), toC[C.char](answer), answerSize)
	return answer[:size], nil
}

func asError(f C.struct_roc_failure) error {
	if f.call == nil {
		return nil
	}
	return library.SDKError(C.GoString(f.call), rocprof.Status(f.status))
}

func tryCounters(set *wire.CounterSet) (capture.Failure, error) {
	f := C.gpuprof_rocprof_try_counters((*C.struct_roc_counter_set)(unsafe.Pointer(set)))
	return capture.Failure{Call: C.GoString(f.call), Result: uint32(f.status)}, nil
}

func cPlan(p *wire.Plan) *C.struct_roc_plan { return (*C.struct_roc_plan)(unsafe.Pointer(p)) }

func configureCollector(reservation []byte) error {
	return asError(C.gpuprof_rocprof_configure(toC[C.struct_roc_reservation](reservation)))
}

func startCollector(p *wire.Plan, setup []byte) error {
	if p.Counters {
		C.gpuprof_rocprof_forget_kernels()
	}
	return asError(C.gpuprof_rocprof_start(cPlan(p), toC[C.char](setup), C.uint32_t(len(setup))))
}

func updateCollector(p *wire.Plan, setup []byte) error {
	return asError(C.gpuprof_rocprof_update(cPlan(p), toC[C.char](setup), C.uint32_t(len(setup))))
}

func stopCollector(wait time.Duration) { C.gpuprof_rocprof_stop(C.uint64_t(wait)) }

// exists asks through libc, as ROCm's libraries do.
func exists(path string) bool {
	text := C.CString(path)
	defer C.free(unsafe.Pointer(text))
	return C.access(text, C.F_OK) == 0
}
