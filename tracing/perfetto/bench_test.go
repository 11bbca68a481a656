package perfetto

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

type countingWriter struct{ bytes int }

func (c *countingWriter) Write(b []byte) (int, error) {
	c.bytes += len(b)
	return len(b), nil
}

func liveBytes() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// BenchmarkExport exports about four million events per operation. It reports
// the memory that the Writer holds before Close.
func BenchmarkExport(b *testing.B) {
	for _, w := range []struct {
		name string
		tracetest.Workload
	}{
		{"threads=1", tracetest.Workload{Launches: 1 << 14, Threads: 1, Kernels: 20, Lag: 300 * time.Millisecond}},
		{"threads=8", tracetest.Workload{Launches: 1 << 14, Threads: 8, Kernels: 50,
			Shuffle: true, Lag: 5 * time.Second}},
		{"origins", tracetest.Workload{Launches: 1 << 14, Threads: 8, Kernels: 20, Frames: 20,
			Lag: 300 * time.Millisecond}},
		{"request=1", tracetest.Workload{Launches: 1 << 14, Threads: 8, Kernels: 20, Frames: 20, RequestLaunches: 1,
			Lag: 300 * time.Millisecond}},
		{"graph", tracetest.Workload{Launches: 1 << 8, Threads: 1, Kernels: 20, GraphNodes: 127,
			Lag: 300 * time.Millisecond}},
	} {
		b.Run(w.name, func(b *testing.B) {
			batches := w.Batches()
			period := batches[len(batches)-1].Watermark + int64(w.Lag) - w.Header().Start
			var out countingWriter
			var events int
			var held float64
			for b.Loop() {
				b.StopTimer()
				before := liveBytes()
				writer, err := NewWriter(&out, w.Header())
				require.NoError(b, err)
				for range 128 {
					b.StartTimer()
					for i := range batches {
						require.NoError(b, writer.Write(&batches[i]))
						events += len(batches[i].Events)
					}
					b.StopTimer()
					postpone(batches, period, uint64(w.Launches))
				}
				held = liveBytes() - before
				b.StartTimer()
				require.NoError(b, writer.Close(tracing.Stats{}))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(events), "ns/event")
			b.ReportMetric(float64(out.bytes)/float64(events), "bytes/event")
			b.ReportMetric(held/(1<<20), "MiB-held")
		})
	}
}

// postpone turns batches into their own sequel.
func postpone(batches []tracing.Batch, period int64, launches uint64) {
	for i := range batches {
		batches[i].Watermark += period
		for j := range batches[i].Events {
			e := &batches[i].Events[j]
			e.Start, e.End, e.Correlation = e.Start+period, e.End+period, e.Correlation+launches
		}
	}
}
