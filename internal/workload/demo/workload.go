//go:build cupti && linux && cgo

package demo

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
)

// Workload gives the first GPU a few milliseconds of work and checks the result:
// 20 kernels launched one by one, then 100 replays of a graph of 10.
func Workload() error {
	const n, threads = 1 << 22, 256
	gpu, err := cuda.Open()
	if err != nil {
		return err
	}
	defer gpu.Bind()()
	module := gpu.LoadModule()
	defer module.Unload()
	saxpy, scale := module.Kernel("saxpy"), module.Kernel(cuda.Scale)
	stream := gpu.NewStream()
	defer stream.Close()

	values := slices.Repeat([]float32{1}, n)
	x, y := gpu.Alloc(4*n), gpu.Alloc(4*n)
	defer gpu.Free(x)
	defer gpu.Free(y)
	driver.Upload(gpu, x, values)
	stream.Zero(y, 4*n)

	// y = (y + 2x) / 2 converges on 2x. The graph does so for the first elements only.
	step := func(n uint64) {
		stream.Launch(saxpy, int(n/threads), threads, n, uint64(math.Float32bits(2)), x, y)
		stream.Launch(scale, int(n/threads), threads, n, uint64(math.Float32bits(0.5)), y)
	}
	for range 10 {
		step(n)
	}
	graph := stream.Capture(func() {
		for range 5 {
			step(n / 64)
		}
	})
	for range 100 {
		stream.Replay(graph)
	}
	stream.Synchronize()

	driver.Download(gpu, values, y)
	if err := gpu.Err(); err != nil {
		return err
	}
	if first, last := values[0], values[n-1]; first != 2 || last != 2-1.0/512 {
		return fmt.Errorf("demo: the GPU computed %v and %v, not 2 and %v", first, last, 2-1.0/512)
	}
	return nil
}
