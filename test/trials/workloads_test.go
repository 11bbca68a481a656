//go:build cupti && linux && cgo

package trials

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
)

// gpu runs the workloads of the Go programs, on the goroutine that opened it.
type gpu struct {
	*driver.Device
	stream      *driver.Stream
	empty, spin driver.Kernel
}

func openGPU() (*gpu, error) {
	device, err := cuda.Open()
	if err != nil {
		return nil, err
	}
	device.Bind()
	module := device.LoadModule()
	return &gpu{device, device.NewStream(), module.Kernel("empty"), module.Kernel("spin")}, device.Err()
}

// pin keeps the nth launching thread of every process on the same core, as cores
// differ in their distance to the GPU. A profiler's own threads run anywhere.
func pin(nth int) (unpin func()) {
	var all, one unix.CPUSet
	must(unix.SchedGetaffinity(0, &all))
	for cpu, left := 0, (nth+1)%all.Count(); one.Count() == 0; cpu++ {
		if all.IsSet(cpu) {
			if left == 0 {
				one.Set(cpu)
			}
			left--
		}
	}
	must(unix.SchedSetaffinity(0, &one))
	return func() { must(unix.SchedSetaffinity(0, &all)) }
}

func (g *gpu) launch(s *driver.Stream, kernels int) {
	for range kernels {
		s.Launch(g.empty, 1, 1)
	}
}

// timeLaunches returns the wall time for each empty launch, in nanoseconds.
func (g *gpu) timeLaunches(threads, launches int) float64 {
	runtime.GC() // of the set-up's garbage
	var ready, done, gone sync.WaitGroup
	ready.Add(threads)
	done.Add(threads)
	start := make(chan struct{})
	for nth := range threads {
		gone.Go(func() {
			defer g.Bind()()
			s := g.NewStream()
			defer s.Close()
			g.launch(s, launches/threads/10)
			s.Synchronize()
			defer pin(nth)()
			ready.Done()
			<-start
			g.launch(s, launches/threads)
			s.Synchronize()
			done.Done()
			done.Wait()
		})
	}
	defer gone.Wait()
	ready.Wait()
	began := time.Now()
	close(start)
	done.Wait()
	return float64(time.Since(began)) / float64(launches)
}

func (g *gpu) capture(nodes int) driver.Graph {
	return g.stream.Capture(func() { g.launch(g.stream, nodes) })
}

func (g *gpu) replay(graph driver.Graph, times int) {
	for range times {
		g.stream.Replay(graph)
	}
	g.stream.Synchronize()
}

// timeGraph returns the wall time for each node of a replayed graph. The graph is
// new, because CUPTI times only those as a whole that it saw being made.
func (g *gpu) timeGraph(nodes, replays int) float64 {
	graph := g.capture(nodes)
	g.replay(graph, replays/10)
	defer pin(0)()
	began := time.Now()
	g.replay(graph, replays)
	return float64(time.Since(began)) / float64(nodes*replays)
}
