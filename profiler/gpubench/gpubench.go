// Package gpubench adds GPU time and launches to the results of go test -bench.
//
//	func BenchmarkForward(b *testing.B) {
//		model := load()
//		gpubench.Measure(b)
//		for b.Loop() {
//			model.Forward()
//		}
//	}
//
// On AMD, call profiler.Open in TestMain, before HIP starts.
package gpubench

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

// longestQueue is how long queued work may take: a loop that never waits for the
// GPU ends far ahead of it.
const longestQueue = 10 * time.Minute

// Measure records the whole process's GPU work from now to the end of the
// benchmark, waits for what is still queued then, and reports:
//
//	gpu-ns/op    the durations of kernels, copies and memsets, summed
//	launches/op  the calls that launched them, a graph's replay being one
//	kernels/op   the kernels that ran
//
// Call it just before the loop, which may use b.Loop or b.N. It resets b's timer.
// Work is recorded even while that is stopped, so if any follows the loop, call
// stop first. That also stops the timer.
//
// If records were lost, or a recording that must be the only one is running, the benchmark fails.
// Without a backend or a GPU, Measure logs why and the benchmark runs as usual.
func Measure(b *testing.B) (stop func()) {
	b.Helper()
	var sum totals
	begun := make(chan struct{})
	begin := sync.OnceFunc(func() { close(begun) })
	rec, err := profiler.Start(profiler.Config{
		OnBatch:     func(batch *tracing.Batch) { begin(); sum.add(batch) },
		Trace:       tracing.Filter{}.With(tracing.Kernel).With(tracing.Copy).With(tracing.Memset),
		StopTimeout: longestQueue,
	})
	defer b.ResetTimer()
	if errors.Is(err, profiler.ErrNoBackend) || errors.Is(err, profiler.ErrUnavailable) {
		b.Logf("gpubench: no GPU metrics: %v", err)
		return b.StopTimer
	} else if err != nil {
		b.Fatalf("gpubench: %v", err)
	}
	// The decoder sets itself up in the background, and then describes the process.
	select {
	case <-begun:
	case <-time.After(time.Second):
	}
	stop = sync.OnceFunc(func() {
		b.StopTimer()
		switch stats, err := rec.Stop(); {
		case err != nil:
			b.Errorf("gpubench: %v", err)
		case !stats.Lost.Complete():
			b.Errorf("gpubench: records were lost, so the figures would be too low: %+v %q", stats.Lost, stats.Notices)
		case b.Failed() || b.Skipped():
		case b.N == 0:
			b.Error("gpubench: stop was called before b.Loop had ended")
		default:
			b.ReportMetric(float64(sum.ns)/float64(b.N), "gpu-ns/op")
			b.ReportMetric(float64(sum.launches)/float64(b.N), "launches/op")
			b.ReportMetric(float64(sum.kernels)/float64(b.N), "kernels/op")
		}
	})
	b.Cleanup(stop)
	return stop
}

type totals struct{ ns, launches, kernels int64 }

func (t *totals) add(b *tracing.Batch) {
	for i := range b.Events {
		switch e := &b.Events[i]; {
		case e.Domain == tracing.Kernel:
			t.kernels++
			t.ns += e.End - e.Start
		case e.Domain == tracing.Copy || e.Domain == tracing.Memset:
			t.ns += e.End - e.Start
		case e.Flags&(tracing.Launch|tracing.Captured) == tracing.Launch && e.Result == 0:
			t.launches++
		}
	}
}
