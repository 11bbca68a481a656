//go:build (cupti || rocm) && linux && cgo

// Package origintest calls package origin's C from the places that tests cannot,
// since they may not use cgo.
package origintest

// #cgo LDFLAGS: -lpthread
// #cgo nocallback take_no_call
// #include "origintest.h"
import "C"

import (
	"runtime"
	"runtime/cgo"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/capture/origin"
)

var function = (*C.origin_function)(origin.Function())

// Buffer holds a raw origin.
type Buffer [origin.MaxSize]byte

// Take returns the raw origin that a collector would get for a call made here.
func (b *Buffer) Take(stack bool) []byte {
	return b[:C.take(function, unsafe.Pointer(b), C.bool(stack))]
}

// TakeNothing makes the same call without asking for an origin.
func (b *Buffer) TakeNothing() []byte { return b[:C.take(nil, unsafe.Pointer(b), false)] }

// TakeNoCall is Take in a function that is marked nocallback.
func (b *Buffer) TakeNoCall() []byte { return b[:C.take_no_call(function, unsafe.Pointer(b))] }

// TakeOnCThread is Take on a thread that C made.
func (b *Buffer) TakeOnCThread() []byte {
	return b[:C.take_on_thread(function, unsafe.Pointer(b))]
}

// CallBack has C call f, on this thread or on one of its own.
func CallBack(newThread bool, f func()) {
	h := cgo.NewHandle(f)
	defer h.Delete()
	C.call_back(C.uintptr_t(h), C.bool(newThread))
}

//export origintestCalledBack
func origintestCalledBack(h C.uintptr_t) { cgo.Handle(h).Value().(func())() }

// Below calls f at the given depth of the goroutine's stack, or where it is if
// that is deeper.
//
//go:noinline
func Below(frames int, f func()) {
	if runtime.Callers(1, make([]uintptr, frames)) < frames {
		Below(frames, f)
		return
	}
	f()
}
