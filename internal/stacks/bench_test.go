package stacks

import (
	"io"
	"runtime"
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
