//go:build (cupti || rocm) && linux && cgo

package loader

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -ldl
// #cgo noescape gpuprof_call
// #include <stdlib.h>
// #include "loader.h"
// extern uint64_t gpuprof_ignored_at_start;
import "C"

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Self is this process.
var Self Process = self{}

type self struct{}

func (self) Load(name string, onlyIfLoaded bool) (*Library, error) { return load(name, onlyIfLoaded) }
func (self) Getenv(name string) string                             { return os.Getenv(name) }

// Find is FindIn this process.
func (s Search) Find() (*Library, error) { return s.FindIn(Self) }

// Open loads a library by path, or by name from the dynamic loader's path.
func Open(name string) (*Library, error) { return load(name, false) }

// Loaded returns a library only if the process has loaded it already.
func Loaded(name string) *Library {
	library, _ := load(name, true)
	return library
}

func load(name string, onlyIfLoaded bool) (*Library, error) {
	cname := C.CString(name)
	defer C.free(unsafe.Pointer(cname))
	var text [unix.PathMax]C.char
	handle := C.gpuprof_load(cname, C.bool(onlyIfLoaded), &text[0], C.size_t(len(text)))
	if handle == 0 {
		return nil, errors.New(C.GoString(&text[0]))
	}
	return &Library{Path: C.GoString(&text[0]), handle: uintptr(handle)}, nil
}

// Proc is the address of a C function whose arguments are integers and
// pointers.
type Proc uintptr

// Proc looks a function up. It returns zero if the library has none.
func (l *Library) Proc(name string) Proc {
	cname := C.CString(name)
	defer C.free(unsafe.Pointer(cname))
	return Proc(C.gpuprof_symbol(C.uintptr_t(l.handle), cname))
}

// Call calls the function with up to twelve arguments. A Go pointer stays valid
// for the call if it is converted to uintptr in the argument list itself. Only
// as many bits of the result as the C type has mean anything.
//
//go:uintptrescapes
func (p Proc) Call(args ...uintptr) uintptr {
	var all [C.GPUPROF_MAX_ARGUMENTS]uintptr
	copy(all[:len(args)], args)
	return uintptr(C.gpuprof_call(C.uintptr_t(p), (*C.uintptr_t)(unsafe.Pointer(&all[0]))))
}

// String copies the first kilobyte of a C string that a library returned. A null pointer gives "".
func String(address uintptr) string {
	var text [1024]C.char
	C.gpuprof_copy_string(C.uintptr_t(address), &text[0], C.size_t(len(text)))
	return C.GoString(&text[0])
}

// DefaultEnv gives a variable a value in C's environment unless it has one, and
// returns the value that holds. Go's copy of the environment stays as it is, so
// children started through os/exec do not inherit the change.
func DefaultEnv(name, value string) string {
	cname, cvalue := C.CString(name), C.CString(value)
	defer C.free(unsafe.Pointer(cname))
	defer C.free(unsafe.Pointer(cvalue))
	C.setenv(cname, cvalue, 0)
	return C.GoString(C.getenv(cname))
}

// IgnoredAtStart reports whether the process inherited a signal as ignored. Package
// signal can tell that only for SIGHUP and SIGINT.
func IgnoredAtStart(s syscall.Signal) bool { return C.gpuprof_ignored_at_start>>s&1 != 0 }
