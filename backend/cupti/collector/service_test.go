//go:build cupti && linux && cgo

package collector_test

import (
	"bytes"
	"context"
	"runtime/pprof"
	"strings"
	"testing"
	"unsafe"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestService(t *testing.T) {
	eachForm(t, func(t *testing.T) {
		p := conformance.OpenService(t)
		g := openGPU(t)
		conformance.RunService(t, p, conformance.Subject{
			Vendor: tracing.CUDA, Real: gputest.HasGPU(), Calls: tracing.Driver,
			NewQueue: func() conformance.Queue { return g.newQueue() },
		})
		t.Run("KindsOfMemory", func(t *testing.T) { kindsOfMemory(t, p, g) }) // last: it may leave the heap incomplete
	})
}

// inUseByKind returns the bytes that have the label test=kinds, and the profile's comments.
func inUseByKind(t *testing.T, p *profiler.Profiler) (map[string]int64, string) {
	var file bytes.Buffer
	require.NoError(t, p.WriteHeapProfile(&file))
	heap, err := profile.Parse(&file)
	require.NoError(t, err)
	inUse := map[string]int64{}
	for _, s := range heap.Sample {
		if s.HasLabel("test", "kinds") && s.Value[3] != 0 {
			inUse[s.Location[0].Line[0].Function.Name] += s.Value[3]
		}
	}
	return inUse, strings.Join(heap.Comments, "\n")
}

func kindsOfMemory(t *testing.T, p *profiler.Profiler, g *gpu) {
	const size = 2 << 20 // what mapped memory must be a multiple of
	defer g.Bind()()
	var plain, async, pinned, managed, handle uint64
	labels := pprof.Labels("test", "kinds")
	pprof.Do(t.Context(), labels, func(context.Context) {
		plain = g.Alloc(size)
		g.Call("cuMemAllocAsync", uintptr(unsafe.Pointer(&async)), 2*size, 0)
		g.Call("cuMemAllocHost_v2", uintptr(unsafe.Pointer(&pinned)), 3*size)
		g.Call("cuMemAllocManaged", uintptr(unsafe.Pointer(&managed)), 4*size, 1)
	})
	require.NoError(t, g.Err())
	inUse, _ := inUseByKind(t, p)
	assert.Equal(t, map[string]int64{
		"device memory": size, "async memory": 2 * size, "pinned memory": 3 * size, "managed memory": 4 * size,
	}, inUse)

	g.Free(plain)
	g.Call("cuMemFreeAsync", uintptr(async), 0)
	g.Call("cuMemFreeHost", uintptr(pinned))
	g.Synchronize()
	inUse, comments := inUseByKind(t, p)
	assert.Equal(t, map[string]int64{"managed memory": 4 * size}, inUse)
	assert.NotContains(t, comments, "INCOMPLETE")

	// This is a CUmemAllocationProp for pinned memory on the first device.
	properties := [8]uint32{0: 1, 2: 1}
	var address uint64
	pprof.Do(t.Context(), labels, func(context.Context) {
		g.Call("cuMemCreate", uintptr(unsafe.Pointer(&handle)), 5*size, uintptr(unsafe.Pointer(&properties)), 0)
		if gputest.HasGPU() {
			g.Call("cuMemAddressReserve", uintptr(unsafe.Pointer(&address)), 5*size, 0, 0, 0)
			g.Call("cuMemMap", uintptr(address), 5*size, 0, uintptr(handle), 0)
		}
	})
	inUse, comments = inUseByKind(t, p)
	t.Logf("with mapped memory: %v; comments: %q", inUse, comments)
	if inUse["mapped memory"] != 5*size {
		assert.Regexp(t, `(?s)INCOMPLETE.*Mapped memory is missing`, comments)
	}
	if gputest.HasGPU() {
		g.Call("cuMemUnmap", uintptr(address), 5*size)
	}
	g.Call("cuMemRelease", uintptr(handle))
	require.NoError(t, g.Err())
	inUse, _ = inUseByKind(t, p)
	assert.Equal(t, map[string]int64{"managed memory": 4 * size}, inUse)
}
