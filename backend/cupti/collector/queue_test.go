//go:build cupti && linux && cgo

package collector_test

import (
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

const maxQueues = 4096

// gpu is the device with the test kernels loaded.
type gpu struct {
	*cuda.Device
	empty, spin, increment cuda.Kernel
	// Each queue takes a zeroed word of counters, so that making one is no work
	// for a recording to see.
	counters uint64
	queues   atomic.Uint64
	nvtx     func() *loader.Library
}

func openGPU(t testing.TB) *gpu {
	device, err := cuda.Open()
	require.NoError(t, err)
	defer device.Bind()()
	module := device.LoadModule()
	g := &gpu{
		Device: device,
		empty:  module.Kernel(conformance.EmptyKernel), spin: module.Kernel(conformance.SpinKernel),
		increment: module.Kernel(conformance.CountKernel),
		nvtx:      func() *loader.Library { return gputest.Companion(t, "libnvtx3interop.so.1", "libnvToolsExt.so.1") },
	}
	g.counters = device.Alloc(4 * maxQueues)
	cuda.Upload(device, g.counters, make([]uint32, maxQueues))
	require.NoError(t, device.Err())
	return g
}

// setUp opens the profiler, and a queue for the test's own goroutine.
func setUp(t testing.TB) (*profiler.Profiler, *queue) {
	p, err := profiler.Open(profiler.Options{Vendor: tracing.CUDA})
	require.NoError(t, err)
	q := openGPU(t).newQueue()
	t.Cleanup(func() {
		q.Close()
		require.NoError(t, q.Err())
	})
	return p, q
}

// queue is conformance.Queue over the CUDA driver.
type queue struct {
	*gpu
	stream  *cuda.Stream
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

func (q *queue) Spin(d time.Duration) { q.stream.Launch(q.spin, 1, 1, uint64(d)) }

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
	cuda.Download(q.Device, count[:], q.counter)
	return int(count[0])
}

func (q *queue) Transfer(bytes int) {
	host, address := make([]byte, bytes), q.Alloc(bytes)
	cuda.Upload(q.Device, address, host)
	q.stream.Zero(address, bytes)
	q.Synchronize()
	cuda.Download(q.Device, host, address)
	q.Free(address)
}

func (q *queue) ReloadModule() {
	module := q.LoadModule()
	module.Kernel(conformance.EmptyKernel)
	module.Unload()
}

func (q *queue) marker(function, text string) {
	q.nvtx().Proc(function).Call(uintptr(unsafe.Pointer(unsafe.StringData(text + "\x00"))))
}

func (q *queue) Push(name string) { q.marker("nvtxRangePushA", name) }
func (q *queue) Pop()             { q.marker("nvtxRangePop", "") }
func (q *queue) Mark(name string) { q.marker("nvtxMarkA", name) }
func (q *queue) Synchronize()     { q.stream.Synchronize() }
func (q *queue) Thread() uint32   { return uint32(unix.Gettid()) }

func (q *queue) Unbound(f func()) {
	q.unbind()
	f()
	q.unbind = q.Bind()
}

func (q *queue) Close() {
	q.stream.Close()
	q.unbind()
}

// succeeds calls a function of the driver or the runtime, which must return zero.
//
//go:uintptrescapes
func succeeds(t testing.TB, library *loader.Library, function string, arguments ...uintptr) {
	t.Helper()
	require.Zero(t, uint32(library.Proc(function).Call(arguments...)), function)
}
