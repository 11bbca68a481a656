//go:build cupti && linux && cgo

package collector_test

import (
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// gpu is the device with the test kernels loaded.
type gpu struct {
	*driver.Device
	kernels                *conformance.Kernels
	empty, spin, increment driver.Kernel
	nvtx                   func() *loader.Library
}

func openGPU(t testing.TB) *gpu {
	device, err := cuda.Open()
	require.NoError(t, err)
	k := conformance.LoadKernels(t, device, func(d time.Duration) uint64 { return uint64(d) })
	return &gpu{
		Device: device, kernels: k, empty: k.EmptyKernel, spin: k.SpinKernel, increment: k.CountKernel,
		nvtx: func() *loader.Library { return gputest.Companion(t, "libnvtx3interop.so.1", "libnvToolsExt.so.1") },
	}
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
	*conformance.StreamQueue
	stream  *driver.Stream
	counter uint64
}

func (g *gpu) newQueue() *queue {
	q := g.kernels.NewQueue()
	return &queue{g, q, q.Stream, q.Counter}
}

func (q *queue) marker(function, text string) {
	q.nvtx().Proc(function).Call(uintptr(unsafe.Pointer(unsafe.StringData(text + "\x00"))))
}

func (q *queue) Push(name string) { q.marker("nvtxRangePushA", name) }
func (q *queue) Pop()             { q.marker("nvtxRangePop", "") }
func (q *queue) Mark(name string) { q.marker("nvtxMarkA", name) }

// succeeds calls a function of the driver or the runtime, which must return zero.
//
//go:uintptrescapes
func succeeds(t testing.TB, library *loader.Library, function string, arguments ...uintptr) {
	t.Helper()
	require.Zero(t, uint32(library.Proc(function).Call(arguments...)), function)
}
