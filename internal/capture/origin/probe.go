//go:build (cupti || rocm) && linux && cgo

package origin

// #cgo nocallback gpuprof_origin_fetch_no_call
// #include "origin.h"
import "C"

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const wordSize = 8

type layout = C.struct_go_layout

// probe reads this process's memory so that a wrong address gives zeros and no fault.
// It is for one goroutine at a time.
type probe struct{ state C.struct_probe }

func newProbe() (*probe, error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, err
	}
	return &probe{C.struct_probe{pipe: [2]C.int{C.int(pipe[0]), C.int(pipe[1])}}}, nil
}

func (p *probe) close() {
	for _, end := range p.state.pipe {
		_ = unix.Close(int(end)) // nothing is in it
	}
}

// wordInGo reads a word while the thread runs Go, and not C as for the other methods.
func (p *probe) wordInGo(address uintptr) uintptr {
	var data [wordSize]byte
	if n, _, errno := unix.Syscall(unix.SYS_WRITE, uintptr(p.state.pipe[1]), address, wordSize); errno == 0 {
		_, _ = unix.Read(int(p.state.pipe[0]), data[:n]) // zeros match nothing
	}
	return uintptr(le.Uint64(data[:]))
}

func (p *probe) bytes(address uintptr, size int) []byte {
	data := make([]byte, size)
	C.gpuprof_origin_fetch(&p.state, unsafe.Pointer(&data[0]), C.uintptr_t(address), C.size_t(size))
	return data
}

// bytesInNoCall reads from within a function that is marked nocallback.
func (p *probe) bytesInNoCall(address uintptr, size int) []byte {
	data := make([]byte, size)
	C.gpuprof_origin_fetch_no_call(&p.state, unsafe.Pointer(&data[0]), C.uintptr_t(address), C.size_t(size))
	return data
}

func (p *probe) word(address uintptr) uintptr { return uintptr(le.Uint64(p.bytes(address, wordSize))) }

// goroutine returns the g that a launch from here would find, or zero.
func (p *probe) goroutine(l *layout) uintptr { return uintptr(C.gpuprof_origin_goroutine(&p.state, l)) }

// origin returns what a launch from here would read, and whether it would do so without a fault.
// If first is not nil, C calls it before it reads.
func (p *probe) origin(l *layout, first func()) (raw []byte, safe bool) {
	raw = make([]byte, maxSize)
	calledBack = first
	p.state.failed = false
	size := C.gpuprof_origin_try(&p.state, l, unsafe.Pointer(&raw[0]), first != nil)
	return raw[:size], !bool(p.state.failed)
}

var calledBack func()

//export gpuprofOriginCalledBack
func gpuprofOriginCalledBack() { calledBack() }

// callThroughC has C call f, on this goroutine.
func callThroughC(f func()) {
	calledBack = f
	C.gpuprof_origin_call_back()
}

// goroutineSlot is where the layout says that this thread keeps its g.
func goroutineSlot(l *layout) uintptr { return uintptr(C.gpuprof_origin_anchor()) + uintptr(l.g) }
