//go:build cupti && linux && cgo

package collector_test

import (
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

const fillPTX = ".version 7.0\n.target sm_52\n.address_size 64\n" +
	".visible .entry " + conformance.FillKernel + "()\n{\nret;\n}\n\x00"

func TestThreads(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		cuda, err := loader.Open("libcuda.so.1")
		require.NoError(t, err)
		host := new([64]byte)
		var pinner runtime.Pinner
		pinner.Pin(host)
		defer pinner.Unpin()
		conformance.RunThreads(t, p, conformance.Library{
			Device: q.Device, Bind: cuda.Proc("cuCtxSetCurrent"), Launch: cuda.Proc("cuLaunchKernel"),
			Push: q.nvtx().Proc("nvtxRangePushA"), Pop: q.nvtx().Proc("nvtxRangePop"),
			Copy:          cuda.Proc("cuMemcpyHtoD_v2"),
			CopyArguments: []uintptr{uintptr(q.Alloc(len(host))), uintptr(unsafe.Pointer(host)), uintptr(len(host))},
			Empty:         q.empty, Fill: q.LoadImage([]byte(fillPTX)).Kernel(conformance.FillKernel),
		})
	})
}

func TestACapturedBackwardPass(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		fill := q.LoadImage([]byte(fillPTX)).Kernel(conformance.FillKernel)
		trace := record(t, p, "", func() {
			q.Launch(1, 1, 0)
			q.Push("backward")
			q.stream.Launch(fill, 1, 1)
			captured := make(chan driver.Graph)
			go func() {
				runtime.LockOSThread() // for good, so that the name ends with the goroutine
				assert.NoError(t, unix.Prctl(unix.PR_SET_NAME, uintptr(driver.CString("pt_autograd_0")), 0, 0, 0))
				autograd := q.newQueue()
				defer autograd.Close()
				captured <- autograd.stream.Capture(func() { autograd.Launch(2, 1, 0) })
			}()
			graph := <-captured
			q.Pop()
			q.stream.Replay(graph)
			q.Synchronize()
		})
		captures := map[uint32]string{}
		for _, k := range trace.In(tracing.Kernel) {
			captures[k.Grid[0]] = conformance.Regions(k.Capture)
		}
		assert.Equal(t, map[uint32]string{1: "", 2: "backward"}, captures)
	})
}
