//go:build (cupti || rocm) && linux && cgo

package gputest

import (
	"testing"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// Double controls a test double: see faults.c in testdata/double for NVIDIA's,
// and in testdata/rocm for AMD's.
type Double struct{ *loader.Library }

// Block is the result with which Fail makes a function hang.
const Block = 1<<32 - 1

// Fail makes a function of the tracing library return result, until Fail is
// called again.
func (d Double) Fail(function string, result uint32) {
	d.Proc("double_fail").Call(uintptr(unsafe.Pointer(unsafe.StringData(function+"\x00"))), uintptr(result))
}

// unlessShort returns all releases, but only one under -short.
func unlessShort[T any](all []T, one T) []T {
	if testing.Short() {
		return []T{one}
	}
	return all
}
