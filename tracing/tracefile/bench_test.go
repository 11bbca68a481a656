package tracefile_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/tracetest"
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
}

func countEvents(batches []tracing.Batch) (n int) {
	for _, b := range batches {
		n += len(b.Events)
	}
	return n
}

// BenchmarkWrite writes one batch per operation.
func BenchmarkWrite(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			batches := w.Batches()
			size := len(tracetest.Encode(b, w.Header(), tracing.Stats{}, batches...))
			writer, err := tracefile.NewWriter(io.Discard, w.Header())
			require.NoError(b, err)
			b.ReportAllocs()
			events := 0
			for i := 0; b.Loop(); i++ {
				batch := &batches[i%len(batches)]
				if err := writer.Write(batch); err != nil {
					b.Fatal(err)
				}
				events += len(batch.Events)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(events), "ns/event")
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
