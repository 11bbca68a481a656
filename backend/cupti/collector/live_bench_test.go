//go:build cupti && linux && cgo

package collector_test

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/profiler/gpubench"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// needDriver skips unless there is a GPU, or the environment names the double.
func needDriver(b *testing.B) {
	if _, err := cuda.Open(); err != nil {
		b.Skipf("skipped: needs an NVIDIA GPU, or the double: %q", gputest.DoubleEnv(b, gputest.CUPTI132))
	}
}

// serve launches from 8 threads, in requests that each have a label of their own.
func (g *gpu) serve(ids *atomic.Int64, launches int) {
	const threads, launchesEach = 8, 10
	var group sync.WaitGroup
	for range threads {
		group.Go(func() {
			q := g.newQueue()
			defer q.Close()
			for i := range launches / threads / launchesEach {
				id := ids.Add(1)
				labels := pprof.Labels("request", strconv.FormatInt(id, 10), "tenant", strconv.FormatInt(id%16, 10))
				pprof.Do(context.Background(), labels, func(ctx context.Context) {
					profiler.Do(ctx, "step", func(context.Context) {
						for range launchesEach {
							q.Launch(1, 1, 0)
						}
					})
				})
				if i%8 == 0 && !gputest.HasGPU() { // the double is faster than any driver
					time.Sleep(2 * time.Millisecond)
				}
			}
			q.Synchronize()
		})
	}
	group.Wait()
}

// liveHeapMiB also gives the garbage back to the system.
func liveHeapMiB() float64 {
	runtime.GC() // the second cycle empties the pools
	debug.FreeOSMemory()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc) / (1 << 20)
}

// BenchmarkAggregate reports the process's memory after 1 and after 10 million
// launches. Use -benchtime 1x.
func BenchmarkAggregate(b *testing.B) {
	needDriver(b)
	p, q := setUp(b)
	for b.Loop() {
		a, err := p.StartAggregate(profiler.Config{Stacks: true})
		require.NoError(b, err)
		var ids atomic.Int64
		measure := func(launches int) (heap, resident float64) {
			q.serve(&ids, launches)
			_, err := a.WriteTo(io.Discard)
			require.NoError(b, err)
			return liveHeapMiB(), statusMiB(b, "VmRSS")
		}
		heap1, resident1 := measure(1_000_000)
		heap10, resident10 := measure(9_000_000)
		stats, err := a.Stop()
		require.NoError(b, err)
		var profile bytes.Buffer
		size, err := a.WriteTo(&profile)
		require.NoError(b, err)
		kernels := stats.Domains[tracing.Kernel].Events
		require.EqualValues(b, kernels, conformance.Totals(b, &profile, "kernel_count", "")[""])
		b.Logf("%d kernels, a profile of %d bytes, lost %+v %q", kernels, size, stats.Lost, stats.Notices)
		for unit, value := range map[string]float64{
			"heap-1M-MiB": heap1, "heap-10M-MiB": heap10, "heap-10M/1M": heap10 / heap1,
			"rss-1M-MiB": resident1, "rss-10M-MiB": resident10, "rss-10M/1M": resident10 / resident1,
		} {
			b.ReportMetric(value, unit)
		}
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkFlightRecorder times dumps of a full window of the default size.
func BenchmarkFlightRecorder(b *testing.B) {
	needDriver(b)
	p, q := setUp(b)
	f, err := p.StartFlightRecorder(profiler.Config{Stacks: true}, profiler.Window{MinAge: time.Hour})
	require.NoError(b, err)
	q.serve(new(atomic.Int64), 3_000_000)
	heap := liveHeapMiB()
	for b.Loop() {
		_, err := f.WriteTo(io.Discard)
		require.NoError(b, err)
	}
	var file bytes.Buffer
	size, err := f.WriteTo(&file)
	require.NoError(b, err)
	_, err = f.Stop()
	require.NoError(b, err)
	trace, err := tracefile.NewReader(&file)
	for err == nil {
		_, err = trace.Next()
	}
	require.Equal(b, io.EOF, err)
	b.Logf("lost %+v %q", trace.Stats().Lost, trace.Stats().Notices)
	b.ReportMetric(heap, "heap-MiB")
	b.ReportMetric(float64(size)/(1<<20), "dump-MiB")
	b.ReportMetric(float64(trace.Stats().Domains[tracing.Kernel].Events), "kernels/dump")
}

// BenchmarkMeasure shows gpubench's metrics for a kernel of 100 µs.
func BenchmarkMeasure(b *testing.B) {
	needDriver(b)
	_, q := setUp(b)
	gpubench.Measure(b)
	for b.Loop() {
		q.Spin(100 * time.Microsecond)
		q.Synchronize()
	}
}
