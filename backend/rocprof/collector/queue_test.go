//go:build rocm && linux && cgo

package collector_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/internal/workload/hip"
	"github.com/gpuprof/gpuprof/test/conformance"
)

// gpu is the device with the test kernels loaded.
type gpu struct {
	*driver.Device
	gputest.ROCTx
	kernels *conformance.Kernels
}

// openGPU starts HIP.
func openGPU(t testing.TB) *gpu {
	device, err := hip.Open()
	require.NoError(t, err)
	return &gpu{device, gputest.OpenROCTx(t), conformance.LoadKernels(t, device, gputest.HIPTicks(device))}
}

// queue is conformance.Queue over HIP.
type queue struct {
	*gpu
	*conformance.StreamQueue
}

func (g *gpu) newQueue() *queue { return &queue{g, g.kernels.NewQueue()} }
