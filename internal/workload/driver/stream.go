//go:build (cupti || rocm) && linux && cgo

package driver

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
	// The driver takes a kernel's arguments as pointers to their values.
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
	d.Call("cuStreamCreate", uintptr(unsafe.Pointer(&handle)), nonBlocking)
	s.handle = handle
	return s
}

// Close destroys the stream. Its work still runs.
func (s *Stream) Close() {
	s.device.Call("cuStreamDestroy_v2", s.handle)
	s.pinner.Unpin()
}

// Launch queues a kernel. A narrow argument goes in the low bits.
func (s *Stream) Launch(k Kernel, blocks, threads int, args ...uint64) {
	copy(s.arguments.values[:len(args)], args)
	d := s.device
	result := d.launch.Call(uintptr(k), uintptr(blocks), 1, 1, uintptr(threads), 1, 1,
		uintptr(s.SharedMemory), s.handle, uintptr(unsafe.Pointer(&s.arguments.pointers)), 0)
	d.keep(d.Library.failure("cuLaunchKernel", result))
}

// Zero queues the clearing of memory, which HIP does with a kernel of its own.
func (s *Stream) Zero(address uint64, bytes int) {
	s.device.Call("cuMemsetD8Async", uintptr(address), 0, uintptr(bytes), s.handle)
}

// Handle is the stream as the driver's functions take it.
func (s *Stream) Handle() uintptr { return s.handle }

// Synchronize waits for the stream's work.
func (s *Stream) Synchronize() { s.device.Call("cuStreamSynchronize", s.handle) }

// Graph is work that is ready to be replayed. It lasts as long as the process.
type Graph uintptr

// Capture turns what queue puts on the stream into a graph, without running it.
func (s *Stream) Capture(queue func()) (g Graph) {
	template := s.capture(queue)
	s.device.Call("cuGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&g)), template, 0)
	s.device.Call("cuGraphDestroy", template)
	return g
}

// Update gives a graph other work of the same shape. It is for CUDA only.
func (s *Stream) Update(g Graph, queue func()) {
	template := s.capture(queue)
	var result [3]uintptr
	s.device.Call("cuGraphExecUpdate_v2", uintptr(g), template, uintptr(unsafe.Pointer(&result)))
	s.device.Call("cuGraphDestroy", template)
}

func (s *Stream) capture(queue func()) (template uintptr) {
	mode := uintptr(1) // only this thread's calls can break the capture
	if s.CaptureGlobally {
		mode = 0
	}
	s.device.Call("cuStreamBeginCapture_v2", s.handle, mode)
	queue()
	s.device.Call("cuStreamEndCapture", s.handle, uintptr(unsafe.Pointer(&template)))
	return template
}

// Replay queues a graph.
func (s *Stream) Replay(g Graph) { s.device.Call("cuGraphLaunch", uintptr(g), s.handle) }
