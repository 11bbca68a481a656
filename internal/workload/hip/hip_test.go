//go:build rocm && linux && cgo

package hip_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/internal/workload/hip"
)

func TestWorkRuns(t *testing.T) { gputest.EachROCm(t, runWork) }

func TestWorkRunsOnRealHIP(t *testing.T) { gputest.EachHIP(t, runWork) }

func runWork(t *testing.T) {
	device, err := hip.Open()
	require.NoError(t, err)
	defer device.Bind()()
	module, stream, counter := device.LoadModule(), device.NewStream(), device.Alloc(4)
	defer stream.Close()
	increment := module.Kernel("increment")

	stream.Zero(counter, 4)
	stream.Launch(increment, 2, 3, counter)
	graph := stream.Capture(func() { stream.Launch(increment, 1, 1, counter) })
	stream.Replay(graph)
	stream.Replay(graph)
	began := time.Now()
	stream.Launch(module.Kernel("spin"), 1, 1, gputest.HIPTicks(device)(5*time.Millisecond))
	stream.Synchronize()
	assert.Greater(t, time.Since(began), 4*time.Millisecond)

	var count [1]uint32
	driver.Download(device, count[:], counter)
	device.Free(counter)
	require.NoError(t, device.Err())
	assert.EqualValues(t, 8, count[0])

	stream.Launch(module.Kernel("empty"), 1, 5000)
	assert.ErrorContains(t, device.Err(), "hipModuleLaunchKernel")
}

func TestOpenWithoutGPU(t *testing.T) {
	if gputest.InChild(t, append(gputest.ROCmEnv(t, "1.0"), "DOUBLE_GPUS=0")...) {
		_, err := hip.Open()
		assert.EqualError(t, err, "hip: hipInit: error 100")
	}
}
