//go:build rocm && linux && cgo

package collector_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestThreads(t *testing.T) {
	if gputest.HasAMDGPU() {
		t.Skip("skipped: only the double loads the fill kernel")
	}
	gputest.EachROCm(t, func(t *testing.T) {
		p, err := profiler.Open(profiler.Options{Vendor: tracing.ROCm})
		require.NoError(t, err)
		g := openGPU(t)
		defer g.Bind()()
		hip := loaded(t, "libamdhip64.so.7", "libamdhip64.so.6")
		roctx := loaded(t, "librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0")
		image := []byte("\177ELF of the double\n__global__ void " + conformance.FillKernel + "()\x00")
		const deviceToDevice = 3
		conformance.RunThreads(t, p, conformance.Library{
			Device: g.Device, Bind: hip.Proc("hipSetDevice"), Launch: hip.Proc("hipModuleLaunchKernel"),
			Push: roctx.Proc("roctxRangePushA"), Pop: roctx.Proc("roctxRangePop"),
			Copy:          hip.Proc("hipMemcpy"),
			CopyArguments: []uintptr{uintptr(g.Alloc(64)), uintptr(g.Alloc(64)), 64, deviceToDevice},
			Empty:         g.kernels.EmptyKernel, Fill: g.LoadImage(image).Kernel(conformance.FillKernel),
		})
	})
}

func loaded(t *testing.T, names ...string) *loader.Library {
	library, err := loader.Search{Names: names, Before: []string{"$ROCM_PATH/lib"}}.Find()
	require.NoError(t, err)
	return library
}
