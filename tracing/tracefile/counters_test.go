package tracefile_test

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestCounterValuesKeepEveryBit(t *testing.T) {
	values := []float64{
		0, math.Copysign(0, -1), 1, -1, 0.1, 1<<53 - 1, 1 << 53, 1 << 63, 1 << 64, math.MaxFloat64,
		math.SmallestNonzeroFloat64,
		math.Inf(1), math.Inf(-1), math.NaN(), math.Float64frombits(0xfff8_0000_0000_1234),
	}
	batch := markers(len(values), func(i int, e *tracing.Event) {
		e.Counters = []tracing.CounterValue{{Value: values[i]}}
	})
	got, _, err := readAll(t, tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, batch))
	require.Equal(t, io.EOF, err)
	for i, want := range values {
		assert.Equal(t, math.Float64bits(want), math.Float64bits(got[0].Events[i].Counters[0].Value), "%v", want)
	}
}

func TestCountersAreTheCallersToKeep(t *testing.T) {
	batch := func(from int) tracing.Batch {
		return markers(2, func(i int, e *tracing.Event) {
			e.Counters = []tracing.CounterValue{{Name: "n", Value: float64(from + i)}}
		})
	}
	got, _, err := readAll(t, tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, batch(1), batch(3)))
	require.Equal(t, io.EOF, err)
	_ = append(got[0].Events[0].Counters, tracing.CounterValue{Name: "appended"})
	assert.Equal(t, []tracing.Batch{batch(1), batch(3)}, got)
}

func TestTooManyCountersAreCutAndNoticed(t *testing.T) {
	batch := markers(2, func(i int, e *tracing.Event) {
		e.Counters = slices.Repeat([]tracing.CounterValue{{Name: strings.Repeat("n", 1+i*5000), Value: 7}}, 5000)
	})
	got, r, err := readAll(t, tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, batch))
	require.Equal(t, io.EOF, err)
	assert.Equal(t, batch.Events[0].Counters[:4096], got[0].Events[0].Counters)
	assert.Len(t, got[0].Events[1].Counters, 64)
	assert.Contains(t, strings.Join(r.Stats().Notices, " "), "too many counters")
}

func TestASampleCostsLittleBeyondItsValues(t *testing.T) {
	w := tracetest.Workload{Launches: 1 << 13, Threads: 1, Kernels: 20}
	without := len(tracetest.Encode(t, w.Header(), tracing.Stats{}, w.Batches()...))
	w.SamplePeriod = 10 * time.Microsecond
	file := tracetest.Encode(t, w.Header(), tracing.Stats{}, w.Batches()...)
	trace := tracetest.Read(t, bytes.NewReader(file))
	samples := trace.In(tracing.Sample)
	require.Greater(t, len(samples), 1000)
	perSample := float64(len(file)-without) / float64(len(samples))
	t.Logf("%.1f bytes a sample", perSample)
	assert.Less(t, perSample, 6*float64(len(samples[0].Counters)))
}
