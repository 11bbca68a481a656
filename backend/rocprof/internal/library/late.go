//go:build rocm && linux && cgo

package library

import (
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// CanJoinLate reports whether the SDK can still be given the calls of runtimes that have started. From 1.3 on
// it gets their tables from rocprofiler-register. That would interrupt another tool, so there must be none.
func (l *Library) CanJoinLate() bool {
	isInitialized := l.SDK.Proc("rocprofiler_is_initialized")
	if l.Version < 10300 || isInitialized == 0 || loader.Loaded(registerName) == nil {
		return false
	}
	var state int32
	status := uint32(isInitialized.Call(uintptr(unsafe.Pointer(&state))))
	return status == 0 && state == 0
}
