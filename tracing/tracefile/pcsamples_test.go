package tracefile_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestPCSamplesComeBackAsTheyWere(t *testing.T) {
	for _, serialize := range []bool{false, true} {
		w := tracetest.Workload{
			Launches: 100, Threads: 2, Kernels: 8, Frames: 3, BatchSize: 128,
			PCSampling: &tracing.PCSampling{Serialize: serialize},
		}
		batches := w.Batches()
		var want tracetest.Trace
		for i := range batches {
			want.Add(&batches[i])
		}
		got := tracetest.Read(t, bytes.NewReader(tracetest.Encode(t, w.Header(), tracing.Stats{}, batches...)))
		require.Len(t, got.In(tracing.PCSample), 600)
		require.Equal(t, want.Events, got.Events)
	}
}
