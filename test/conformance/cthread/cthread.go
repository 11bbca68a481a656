//go:build (cupti || rocm) && linux && cgo

// Package cthread gives tests named threads that run no Go, as a library's own do.
package cthread

// #include <stdlib.h>
// #include "cthread.h"
import "C"

import (
	"errors"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// Thread calls C functions for one goroutine at a time.
type Thread struct{ c *C.struct_cthread }

// Start makes a thread whose name has at most 15 bytes.
func Start(name string) (*Thread, error) {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	c := C.cthread_start(text)
	if c == nil {
		return nil, errors.New("cthread: cannot make a thread")
	}
	return &Thread{c}, nil
}

// ID is the operating system's id of the thread.
func (t *Thread) ID() uint32 { return uint32(C.cthread_id(t.c)) }

// Call runs a function of up to 11 arguments on the thread, and waits for its result.
//
//go:uintptrescapes
func (t *Thread) Call(function loader.Proc, args ...uintptr) uintptr {
	var all [C.CTHREAD_ARGUMENTS]C.uintptr_t
	for i, arg := range args {
		all[i] = C.uintptr_t(arg)
	}
	return uintptr(C.cthread_call(t.c, C.uintptr_t(function), &all[0]))
}

// Stop ends the thread.
func (t *Thread) Stop() { C.cthread_stop(t.c) }
