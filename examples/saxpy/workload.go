//go:build cupti && linux && cgo

package main

import (
	"fmt"
	"math"
	"slices"
)

// workload gives the first GPU a few milliseconds of work and checks the result:
// 20 kernels launched one by one, then 100 replays of a graph of 10.
// What it allocates lasts until the program ends.
func workload() error {
	const n, threads = 1 << 22, 256
	gpu, err := openDevice()
	if err != nil {
		return err
	}
	unbind := gpu.bind()
	defer unbind()
	saxpy, scale := gpu.kernel("saxpy"), gpu.kernel(scaleSymbol)
	stream := gpu.newStream()

	values := slices.Repeat([]float32{1}, n)
	x, y := gpu.alloc(4*n), gpu.alloc(4*n)
	gpu.upload(x, values)
	gpu.zero(stream, y, 4*n)

	// y = (y + 2x) / 2 converges on 2x. The graph does so for the first elements only.
	step := func(n uint64) {
		gpu.launch(stream, saxpy, int(n/threads), threads, n, uint64(math.Float32bits(2)), x, y)
		gpu.launch(stream, scale, int(n/threads), threads, n, uint64(math.Float32bits(0.5)), y)
	}
	for range 10 {
		step(n)
	}
	graph := gpu.capture(stream, func() {
		for range 5 {
			step(n / 64)
		}
	})
	for range 100 {
		gpu.replay(stream, graph)
	}
	gpu.synchronize(stream)

	gpu.download(values, y)
	if err := gpu.takeError(); err != nil {
		return err
	}
	if values[0] != 2 || values[n-1] != 2-1.0/512 {
		return fmt.Errorf("the GPU computed %v and %v, not 2 and %v", values[0], values[n-1], 2-1.0/512)
	}
	return nil
}
