package decoder

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

const countingAgent = 7

// countingDecoder has begun a recording of one counter, and returns a way to give it records.
func countingDecoder(t *testing.T) (*Decoder, *tracing.Batch, func(uint16, ...uint64)) {
	set := counters.Set{
		Native: []string{"A"}, Formulas: []counters.Formula{
			{Name: "A", Terms: []counters.Term{{Name: "A", Weight: 1}}},
		},
	}
	d, b := &Decoder{setup: &Setup{GPUs: []GPU{{Agent: countingAgent}},
		Counters: map[uint64]counters.Set{countingAgent: set}}}, new(tracing.Batch)
	d.Begin(b, tracing.Process{}, "", tracing.Selection{}, nil)
	d.Open(1, 1)
	return d, b, func(record uint16, words ...uint64) {
		var p []byte
		for _, word := range words {
			p = le.AppendUint64(p, word)
		}
		require.NoError(t, d.decode(record, p, b))
	}
}

func TestAKernelWaitsForItsValuesButNotForEver(t *testing.T) {
	d, b, feed := countingDecoder(t)
	const start, end = 1e9, 1e9 + 10
	feed(wire.RecordTick, start)
	feed(wire.RecordCounted, 1)
	d.Add(b, topic{Domain: tracing.Kernel}, start, end)
	d.joinKernel(1, b)
	feed(wire.RecordTick, start+2e9)
	assert.Empty(t, b.Events)
	assert.LessOrEqual(t, b.Watermark, int64(start))
	assert.Less(t, d.Settled(), int64(end))

	feed(wire.RecordTick, start+4e9)
	feed(wire.RecordValues, 1, countingAgent, math.Float64bits(5))
	require.Len(t, b.Events, 1)
	assert.Empty(t, b.Events[0].Counters)
	assert.Greater(t, d.Settled(), int64(end))
	assert.Equal(t, tracing.Loss{Dropped: 1}, d.Stats().Lost)
}

func TestWaitingDispatchesAreBounded(t *testing.T) {
	d, _, feed := countingDecoder(t)
	for id := range uint64(countedSlots + 5) {
		feed(wire.RecordCounted, id)
	}
	assert.Equal(t, countedSlots, d.counters.open)
	assert.Equal(t, tracing.Loss{Dropped: 5}, d.Stats().Lost)
}

func TestSamplesAreDifferences(t *testing.T) {
	d, b, feed := countingDecoder(t)
	// The third has overflowed.
	for _, r := range [][3]uint64{{10, 20, 5}, {10, 30, 12}, {10, 40, 2}, {10, 50, 3}, {55, 60, 1}} {
		feed(wire.RecordSample, r[0], r[1], countingAgent, math.Float64bits(float64(r[2])))
	}
	feed(wire.RecordSample, 55, 70, countingAgent) // and this is cut short
	var got [][3]int64
	for _, e := range b.Events {
		got = append(got, [3]int64{e.Start, e.End, int64(e.Counters[0].Value)})
	}
	assert.Equal(t, [][3]int64{{10, 20, 5}, {20, 30, 7}, {40, 50, 1}, {55, 60, 1}}, got)
	assert.Equal(t, tracing.Loss{Dropped: 2}, d.Stats().Lost)
}
