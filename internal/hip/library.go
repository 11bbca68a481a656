//go:build rocm && linux && cgo

package hip

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/loader"
)

// library is one of ROCm's, whose functions return zero for success.
type library struct {
	*loader.Library
	procs sync.Map
}

// find loads the library with the first of the names that works.
func find(names ...string) (*library, error) {
	found, err := loader.Search{Names: names, Before: []string{"$ROCM_PATH/lib"}, After: []string{"/opt/rocm/lib"}}.Find()
	if err != nil {
		return nil, fmt.Errorf("hip: %w", err)
	}
	return &library{Library: found}, nil
}

//go:uintptrescapes
func (l *library) call(name string, args ...uintptr) error {
	proc, ok := l.procs.Load(name)
	if !ok {
		proc, _ = l.procs.LoadOrStore(name, l.Proc(name))
	}
	if proc == loader.Proc(0) {
		return fmt.Errorf("hip: %s has no %s", l.Path, name)
	}
	return failure(name, proc.(loader.Proc).Call(args...))
}

func failure(name string, result uintptr) error {
	if uint32(result) != 0 {
		return fmt.Errorf("hip: %s: error %d", name, uint32(result))
	}
	return nil
}

func cString(text string) unsafe.Pointer { return unsafe.Pointer(unsafe.StringData(text + "\x00")) }
