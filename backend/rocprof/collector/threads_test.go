//go:build rocm && linux && cgo

package collector_test

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestThreads(t *testing.T) {
	gputest.EachROCm(t, func(t *testing.T) {
		p, err := profiler.Open(profiler.Options{Vendor: tracing.ROCm})
		require.NoError(t, err)
		g := openGPU(t)
		defer g.Bind()()
		hip := loaded(t, "libamdhip64.so.7", "libamdhip64.so.6")
		roctx := loaded(t, "librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0")
		host, err := unix.Mmap(-1, 0, conformance.LargeCopy, unix.PROT_READ|unix.PROT_WRITE,
			unix.MAP_PRIVATE|unix.MAP_ANON)
		require.NoError(t, err)
		conformance.RunThreads(t, p, conformance.Library{
			Device: g.Device, Bind: hip.Proc("hipSetDevice"), Launch: hip.Proc("hipModuleLaunchKernel"),
			Push: roctx.Proc("roctxRangePushA"), Pop: roctx.Proc("roctxRangePop"),
			Copy: hip.Proc("hipMemcpyHtoD"),
			CopyArguments: []uintptr{
				uintptr(g.Alloc(len(host))), uintptr(unsafe.Pointer(&host[0])), uintptr(len(host)),
			},
			Empty: g.kernels.EmptyKernel, Fill: g.LoadModule().Kernel(conformance.FillKernel),
		})
	})
}

func loaded(t *testing.T, names ...string) *loader.Library {
	library, err := loader.Search{Names: names, Before: []string{"$ROCM_PATH/lib"}}.Find()
	require.NoError(t, err)
	return library
}
