//go:build (cupti || rocm) && linux && cgo

package driver

import (
	"cmp"
	"fmt"
	"sync"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// Library is a vendor's library whose functions return zero for success.
type Library struct {
	*loader.Library
	// Vendor starts each error.
	Vendor string
	// NotFound is the vendor's code for a function that is missing, if it has one.
	NotFound uintptr
	// Names has the vendor's own name for each of CUDA's functions, if it differs.
	Names map[string]string

	procs sync.Map
}

func (l *Library) own(name string) string { return cmp.Or(l.Names[name], name) }

// Call calls a function by its name or by CUDA's, with arguments as for [loader.Proc.Call].
//
//go:uintptrescapes
func (l *Library) Call(name string, args ...uintptr) error {
	proc, ok := l.procs.Load(name)
	if !ok {
		proc, _ = l.procs.LoadOrStore(name, l.Proc(l.own(name)))
	}
	switch {
	case proc != loader.Proc(0):
		return l.failure(name, proc.(loader.Proc).Call(args...))
	case l.NotFound != 0:
		return l.failure(name, l.NotFound)
	}
	return fmt.Errorf("%s: %s has no %s", l.Vendor, l.Path, l.own(name))
}

func (l *Library) failure(name string, result uintptr) error {
	if uint32(result) != 0 {
		return fmt.Errorf("%s: %s: error %d", l.Vendor, l.own(name), uint32(result))
	}
	return nil
}

// CString is a copy of text that ends in NUL, in Go's memory.
func CString(text string) unsafe.Pointer { return unsafe.Pointer(unsafe.StringData(text + "\x00")) }
