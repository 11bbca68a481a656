//go:build (cupti || rocm) && linux && cgo

package conformance

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/workload/driver"
)

const maxQueues = LargeCopy / 4

// Kernels are the suite's kernels, loaded on either vendor's device.
type Kernels struct {
	EmptyKernel, SpinKernel, CountKernel driver.Kernel

	device *driver.Device
	ticks  func(time.Duration) uint64
	// Each queue takes a zeroed word of counters, so that making one is no work
	// for a recording to see.
	counters uint64
	queues   atomic.Uint64
}

// LoadKernels takes a function that gives the argument with which SpinKernel runs for a duration.
func LoadKernels(t testing.TB, device *driver.Device, ticks func(time.Duration) uint64) *Kernels {
	defer device.Bind()()
	module := device.LoadModule()
	k := &Kernels{
		EmptyKernel: module.Kernel(EmptyKernel), SpinKernel: module.Kernel(SpinKernel),
		CountKernel: module.Kernel(CountKernel), device: device, ticks: ticks, counters: device.Alloc(4 * maxQueues),
	}
	driver.Upload(device, k.counters, make([]uint32, maxQueues))
	require.NoError(t, device.Err())
	return k
}

// StreamQueue is all of a Queue that is the same for both vendors. It lacks the markers and Err.
type StreamQueue struct {
	Stream *driver.Stream
	// Counter is the address of the word that Count reads.
	Counter uint64

	kernels *Kernels
	unbind  func()
}

// NewQueue ties the calling goroutine to its thread and to a new stream.
func (k *Kernels) NewQueue() *StreamQueue {
	q := &StreamQueue{kernels: k, unbind: k.device.Bind(), Counter: k.counters + 4*(k.queues.Add(1)%maxQueues)}
	q.Stream = k.device.NewStream()
	return q
}

// Launch is part of Queue.
func (q *StreamQueue) Launch(blocks, threads, sharedBytes int) {
	q.Stream.SharedMemory = sharedBytes
	q.Stream.Launch(q.kernels.EmptyKernel, blocks, threads)
	q.Stream.SharedMemory = 0
}

// Spin is part of Queue.
func (q *StreamQueue) Spin(d time.Duration) {
	q.Stream.Launch(q.kernels.SpinKernel, 1, 1, q.kernels.ticks(d))
}

// Capture is part of Queue.
func (q *StreamQueue) Capture(nodes int) func() { return q.capture(nodes, func() {}) }

// CaptureAround is part of Queue.
func (q *StreamQueue) CaptureAround(nodes int, during func()) func() {
	q.Stream.CaptureGlobally = true
	defer func() { q.Stream.CaptureGlobally = false }()
	return q.capture(nodes, during)
}

func (q *StreamQueue) capture(nodes int, during func()) func() {
	graph := q.Stream.Capture(func() {
		defer during()
		for range nodes {
			q.Stream.Launch(q.kernels.CountKernel, 1, 1, q.Counter)
		}
	})
	return func() { q.Stream.Replay(graph) }
}

// Count is part of Queue.
func (q *StreamQueue) Count() int {
	q.Synchronize()
	counts := make([]uint32, maxQueues) // all of them, so that it is a copy and no kernel
	driver.Download(q.kernels.device, counts, q.kernels.counters)
	return int(counts[(q.Counter-q.kernels.counters)/4])
}

// Transfer is part of Queue.
func (q *StreamQueue) Transfer(bytes int) {
	device := q.kernels.device
	host, address := make([]byte, bytes), device.Alloc(bytes)
	driver.Upload(device, address, host)
	q.Stream.Zero(address, bytes)
	q.Synchronize()
	driver.Download(device, host, address)
	device.Free(address)
}

// Alloc is part of Queue.
func (q *StreamQueue) Alloc(bytes int) uint64 { return q.kernels.device.Alloc(bytes) }

// Free is part of Queue.
func (q *StreamQueue) Free(address uint64) { q.kernels.device.Free(address) }

// ReloadModule is part of Queue.
func (q *StreamQueue) ReloadModule() {
	module := q.kernels.device.LoadModule()
	module.Kernel(EmptyKernel)
	module.Unload()
}

// Synchronize is part of Queue.
func (q *StreamQueue) Synchronize() { q.Stream.Synchronize() }

// Thread is part of Queue.
func (q *StreamQueue) Thread() uint32 { return uint32(unix.Gettid()) }

// Unbound is part of Queue.
func (q *StreamQueue) Unbound(f func()) {
	q.unbind()
	f()
	q.unbind = q.kernels.device.Bind()
}

// Close is part of Queue.
func (q *StreamQueue) Close() {
	q.Stream.Close()
	q.unbind()
}
