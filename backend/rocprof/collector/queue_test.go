//go:build rocm && linux && cgo

package collector_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/internal/workload/hip"
	"github.com/gpuprof/gpuprof/test/conformance"
)

const maxQueues = 4096

// gpu is the device with the test kernels loaded.
type gpu struct {
	*hip.Device
	hip.Markers
	empty, spin, increment driver.Kernel
	// Each queue takes a zeroed word of counters, so that making one is no work
	// for a recording to see.
	counters uint64
	queues   atomic.Uint64
}

// openGPU starts HIP.
func openGPU(t testing.TB) *gpu {
	device, err := hip.Open()
	require.NoError(t, err)
	markers, err := hip.OpenMarkers()
	require.NoError(t, err)
	defer device.Bind()()
	module := device.LoadModule()
	g := &gpu{
		Device: device, Markers: markers,
		empty: module.Kernel(conformance.EmptyKernel), spin: module.Kernel(conformance.SpinKernel),
		increment: module.Kernel(conformance.CountKernel),
	}
	g.counters = device.Alloc(4 * maxQueues)
	hip.Upload(device, g.counters, make([]uint32, maxQueues))
	require.NoError(t, device.Err())
	return g
}

// queue is conformance.Queue over HIP.
type queue struct {
	*gpu
	stream  *driver.Stream
	counter uint64
	unbind  func()
}

func (g *gpu) newQueue() *queue {
	q := &queue{gpu: g, unbind: g.Bind(), counter: g.counters + 4*(g.queues.Add(1)%maxQueues)}
	q.stream = g.NewStream()
	return q
}

func (q *queue) Launch(blocks, threads, sharedBytes int) {
	q.stream.SharedMemory = sharedBytes
	q.stream.Launch(q.empty, blocks, threads)
	q.stream.SharedMemory = 0
}

func (q *queue) Spin(d time.Duration) { q.stream.Launch(q.spin, 1, 1, q.Ticks(d)) }

func (q *queue) Capture(nodes int) func() { return q.capture(nodes, func() {}) }

func (q *queue) CaptureAround(nodes int, during func()) func() {
	q.stream.CaptureGlobally = true
	defer func() { q.stream.CaptureGlobally = false }()
	return q.capture(nodes, during)
}

func (q *queue) capture(nodes int, during func()) func() {
	graph := q.stream.Capture(func() {
		defer during()
		for range nodes {
			q.stream.Launch(q.increment, 1, 1, q.counter)
		}
	})
	return func() { q.stream.Replay(graph) }
}

func (q *queue) Count() int {
	q.Synchronize()
	var count [1]uint32
	hip.Download(q.Device, count[:], q.counter)
	return int(count[0])
}

func (q *queue) Transfer(bytes int) {
	host, address := make([]byte, bytes), q.Alloc(bytes)
	hip.Upload(q.Device, address, host)
	q.stream.Zero(address, bytes)
	q.Synchronize()
	hip.Download(q.Device, host, address)
	q.Free(address)
}

func (q *queue) ReloadModule() {
	module := q.LoadModule()
	module.Kernel(conformance.EmptyKernel)
	module.Unload()
}

func (q *queue) Synchronize()   { q.stream.Synchronize() }
func (q *queue) Thread() uint32 { return uint32(unix.Gettid()) }

func (q *queue) Unbound(f func()) {
	q.unbind()
	f()
	q.unbind = q.Bind()
}

func (q *queue) Close() {
	q.stream.Close()
	q.unbind()
}
