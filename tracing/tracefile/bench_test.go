package tracefile_test

import (
	"bytes"
	"io"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

var workloads = []struct {
	name string
	tracetest.Workload
}{
	{"threads=1", tracetest.Workload{Launches: 1 << 15, Threads: 1, Kernels: 20}},
	{"threads=8", tracetest.Workload{Launches: 1 << 15, Threads: 8, Kernels: 20}},
	{"threads=8,shuffled", tracetest.Workload{Launches: 1 << 15, Threads: 8, Kernels: 50, Shuffle: true}},
	{"threads=1,batch=256", tracetest.Workload{Launches: 1 << 15, Threads: 1, Kernels: 20, BatchSize: 256}},
	{"graph", tracetest.Workload{Launches: 1 << 9, Threads: 1, Kernels: 20, GraphNodes: 127}},
	{"threads=8,origins", tracetest.Workload{Launches: 1 << 15, Threads: 8, Kernels: 20, Frames: 20}},
	{"threads=8,request=200", tracetest.Workload{Launches: 1 << 15, Threads: 8, Kernels: 20,
		Frames: 20, RequestLaunches: 200}},
	{"threads=8,request=1", tracetest.Workload{Launches: 1 << 16, Threads: 8, Kernels: 20,
		Frames: 20, RequestLaunches: 1}},
	{"graph,origins", tracetest.Workload{Launches: 1 << 9, Threads: 1, Kernels: 20, GraphNodes: 127,
		Frames: 20, RequestLaunches: 1}},
	{"threads=1,counters", tracetest.Workload{Launches: 1 << 15, Threads: 1, Kernels: 20, Counted: true}},
}

func countEvents(batches []tracing.Batch) (n int) {
	for _, b := range batches {
		n += len(b.Events)
	}
	return n
}

// BenchmarkWrite writes one batch per operation. As a decoder does, it fills the
// same batch each time; that is not timed.
func BenchmarkWrite(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			batches := w.Batches()
			size := len(tracetest.Encode(b, w.Header(), tracing.Stats{}, batches...))
			writer, err := tracefile.NewWriter(io.Discard, w.Header())
			require.NoError(b, err)
			b.ReportAllocs()
			var batch tracing.Batch
			var elapsed time.Duration
			events := 0
			for i := 0; b.Loop(); i++ {
				next := &batches[i%len(batches)]
				batch.Events, batch.Watermark = append(batch.Events[:0], next.Events...), next.Watermark
				start := time.Now()
				if err := writer.Write(&batch); err != nil {
					b.Fatal(err)
				}
				elapsed += time.Since(start)
				events += len(batch.Events)
			}
			b.ReportMetric(float64(elapsed)/float64(b.N), "ns/op")
			b.ReportMetric(float64(elapsed)/float64(events), "ns/event")
			b.ReportMetric(float64(size)/float64(w.Launches*max(1, w.GraphNodes)), "bytes/kernel")
		})
	}
}

// BenchmarkRead reads one file per operation.
func BenchmarkRead(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			batches := w.Batches()
			file := tracetest.Encode(b, w.Header(), tracing.Stats{}, batches...)
			b.ReportAllocs()
			for b.Loop() {
				reader, err := tracefile.NewReader(bytes.NewReader(file))
				for err == nil {
					_, err = reader.Next()
				}
				require.Equal(b, io.EOF, err)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*countEvents(batches)), "ns/event")
		})
	}
}

// BenchmarkUniqueNames is the worst case for the Writer's tables. It writes a
// million markers per operation, and reports the memory that the Writer holds.
func BenchmarkUniqueNames(b *testing.B) {
	const size, batches = 4096, 256
	batch := markers(size, func(int, *tracing.Event) {})
	before := liveBytes()
	writer, err := tracefile.NewWriter(io.Discard, tracing.Header{})
	require.NoError(b, err)
	n := 0
	for b.Loop() {
		for range batches {
			for i := range batch.Events {
				batch.Events[i].Name = "request " + strconv.Itoa(n)
				n++
			}
			require.NoError(b, writer.Write(&batch))
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(n), "ns/event")
	b.ReportMetric((liveBytes()-before)/(1<<20), "MiB-held")
	require.NoError(b, writer.Write(&batch))
}

func liveBytes() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
