//go:build rocm && linux && cgo

package hip

import (
	"runtime"
	"unsafe"
)

// Stream is a queue of work. It is for one goroutine at a time.
type Stream struct {
	// SharedMemory is the dynamic shared memory of each launch, in bytes.
	SharedMemory int
	// CaptureGlobally lets other threads' calls break a capture, as they can
	// PyTorch's.
	CaptureGlobally bool

	device *Device
	handle uintptr
	// HIP takes a kernel's arguments as pointers to their values.
	arguments *arguments
	pinner    runtime.Pinner
}

type arguments struct {
	values   [4]uint64
	pointers [4]uintptr
}

// NewStream makes a stream that does not wait for the default one.
func (d *Device) NewStream() *Stream {
	const nonBlocking = 1
	s := &Stream{device: d, arguments: new(arguments)}
	s.pinner.Pin(s.arguments)
	for i := range s.arguments.pointers {
		s.arguments.pointers[i] = uintptr(unsafe.Pointer(&s.arguments.values[i]))
	}
	var handle uintptr
	d.call("hipStreamCreateWithFlags", uintptr(unsafe.Pointer(&handle)), nonBlocking)
	s.handle = handle
	return s
}

// Close destroys the stream. Its work still runs.
func (s *Stream) Close() {
	s.device.call("hipStreamDestroy", s.handle)
	s.pinner.Unpin()
}

// Launch queues a kernel. A narrow argument goes in the low bits.
func (s *Stream) Launch(k Kernel, blocks, threads int, args ...uint64) {
	copy(s.arguments.values[:len(args)], args)
	s.device.keep(failure("hipModuleLaunchKernel", s.device.launchKernel.Call(uintptr(k), uintptr(blocks), 1, 1, uintptr(threads), 1, 1,
		uintptr(s.SharedMemory), s.handle, uintptr(unsafe.Pointer(&s.arguments.pointers)), 0)))
}

// Zero queues the clearing of memory, which HIP does with a kernel of its own.
func (s *Stream) Zero(address uint64, bytes int) {
	s.device.call("hipMemsetAsync", uintptr(address), 0, uintptr(bytes), s.handle)
}

// Synchronize waits for the stream's work.
func (s *Stream) Synchronize() { s.device.call("hipStreamSynchronize", s.handle) }

// Graph is work that is ready to be replayed. It lasts as long as the process.
type Graph uintptr

// Capture turns what queue puts on the stream into a graph, without running it.
func (s *Stream) Capture(queue func()) (g Graph) {
	const global, threadLocal = 0, 1
	mode := uintptr(threadLocal)
	if s.CaptureGlobally {
		mode = global
	}
	s.device.call("hipStreamBeginCapture", s.handle, mode)
	queue()
	var template uintptr
	s.device.call("hipStreamEndCapture", s.handle, uintptr(unsafe.Pointer(&template)))
	s.device.call("hipGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&g)), template, 0)
	s.device.call("hipGraphDestroy", template)
	return g
}

// Replay queues a graph.
func (s *Stream) Replay(g Graph) { s.device.call("hipGraphLaunch", uintptr(g), s.handle) }
