package stacks

import (
	"io"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// work returns one batch that has a workload's kernels and not its calls, which
// cost next to nothing.
func work(w tracetest.Workload) *tracing.Batch {
	var trace tracetest.Trace
	for _, b := range w.Batches() {
		trace.Add(&b)
	}
	return &tracing.Batch{Events: trace.In(tracing.Kernel)}
}

func BenchmarkAdd(b *testing.B) {
	for name, w := range map[string]tracetest.Workload{
		"plain":   {Launches: 4096, Threads: 8, Kernels: 50, Shuffle: true},
		"origins": {Launches: 4096, Threads: 8, Kernels: 50, Shuffle: true, Frames: 20},
		"graph":   {Launches: 32, Threads: 8, Kernels: 50, GraphNodes: 128, Frames: 20},
	} {
		b.Run(name, func(b *testing.B) {
			s, batch := New(), work(w)
			b.ReportAllocs()
			for b.Loop() {
				s.Add(batch)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(batch.Events)), "ns/kernel")
		})
	}
}

// BenchmarkNewLabels adds ten million launches, each with a label of its own.
// It reports the memory held after one million and after all.
func BenchmarkNewLabels(b *testing.B) {
	batch := work(tracetest.Workload{Launches: 4000, Threads: 8, Kernels: 50, Frames: 20})
	for b.Loop() {
		before := liveMiB()
		s := New()
		var elapsed time.Duration
		for n := 0; n < 10e6; {
			for i := range batch.Events {
				o := *batch.Events[i].Origin
				o.Labels = []tracing.Label{{Key: "request", Value: strconv.Itoa(n)}}
				batch.Events[i].Origin = &o
				n++
			}
			elapsed += timed(func() { s.Add(batch) })
			if n == 1e6 {
				b.ReportMetric(liveMiB()-before, "MiB-at-1M")
			}
		}
		b.ReportMetric(liveMiB()-before, "MiB-at-10M")
		b.ReportMetric(float64(elapsed)/10e6, "ns/kernel")
		b.ReportMetric(timed(func() { s = s.Clone() }).Seconds()*1e3, "ms/clone")
		b.ReportMetric(timed(func() {
			require.NoError(b,
				s.Encode(io.Discard, tracing.Header{}, tracing.Stats{}))
		}).Seconds()*1e3, "ms/encode")
	}
}

// decodeSteps returns ten steps of a decode loop. Each is a batch of 256 requests, one of them new, and has
// 128 kernels from four stacks in each of so many regions.
func decodeSteps(regions int) *tracing.Batch {
	var b tracing.Batch
	stacks := []*tracing.Origin{from("a"), from("b"), from("c"), from("d")}
	for step := range 10 {
		list := listOfRequests(step, 256)
		for region := range regions {
			labels := slices.Clone(list)
			for _, o := range stacks {
				o = &tracing.Origin{Stack: o.Stack, Regions: []string{strconv.Itoa(region)}, Labels: labels}
				b.Events = append(b.Events, slices.Repeat([]tracing.Event{kernel("k", 156_250, o)}, 32/regions)...)
			}
		}
	}
	return &b
}

// BenchmarkBatchRegions reports how many times more a step costs in 32 regions than in one. While the ids of
// requests are kept, the profile has 32 times as many samples. A Sum drops them when it runs out of room.
func BenchmarkBatchRegions(b *testing.B) {
	for name, dropped := range map[string][]string{"with ids": nil, "ids dropped": {"request"}} {
		b.Run(name, func(b *testing.B) {
			steps := [2]*tracing.Batch{decodeSteps(1), decodeSteps(32)}
			sums := [2]*Sum{New(), New()}
			for i, s := range sums {
				s.Add(steps[i])
				s.apply(s.without(dropped))
			}
			var elapsed [2]time.Duration
			for b.Loop() {
				for i, s := range sums {
					elapsed[i] += timed(func() { s.Add(steps[i]) })
				}
			}
			b.ReportMetric(elapsed[0].Seconds()*1e6/float64(10*b.N), "µs/step-in-1")
			b.ReportMetric(elapsed[1].Seconds()*1e6/float64(10*b.N), "µs/step-in-32")
			b.ReportMetric(float64(elapsed[1])/float64(elapsed[0]), "times")
		})
	}
}

// BenchmarkPoolInBatch reports how many times more a pool's block costs in a batch of 256 requests than outside.
func BenchmarkPoolInBatch(b *testing.B) {
	h := NewHeap()
	origins := [2]tracing.Origin{*from("f", "tenant", "a"), *from("f")}
	origins[1].Labels = listOfRequests(0, 256)
	var elapsed [2]time.Duration
	for b.Loop() {
		for i, o := range origins {
			elapsed[i] += timed(func() {
				for range 100 {
					h.PoolAllocate(1, 1024, new(o))
					h.PoolFree(1)
				}
			})
		}
	}
	b.ReportMetric(float64(elapsed[1])/float64(100*b.N), "ns/block")
	b.ReportMetric(float64(elapsed[1])/float64(elapsed[0]), "times")
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func liveMiB() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc) / (1 << 20)
}
