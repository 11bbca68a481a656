package session

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestStopNamesADroppedLabel(t *testing.T) {
	batches := make([]tracing.Batch, 70)
	for i := range 70_000 {
		e := kernel(0, 1)
		e.Origin = &tracing.Origin{Labels: []tracing.Label{
			{Key: "request", Value: strconv.Itoa(i)}, {Key: "tenant", Value: strconv.Itoa(i / 69_000)},
		}}
		batches[i/1000].Events = append(batches[i/1000].Events, e)
	}
	r, err := HubOf(&scriptedCollector{newFaulty(), batches}).Start(Options{Store: NewTotals(),
		StopTimeout: time.Minute})
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		r.hub.mu.Lock()
		defer r.hub.mu.Unlock()
		return r.ended
	}, time.Minute, time.Millisecond)
	stats, err := r.Stop()
	require.NoError(t, err)
	assert.True(t, stats.Lost.Complete())
	require.Len(t, stats.Notices, 1)
	assert.Contains(t, stats.Notices[0], `The label "request" was dropped`)

	p := profileOf(t, r)
	assert.Equal(t, stats.Notices, p.Comments)
	assert.Equal(t, map[string]float64{"0": 69_000, "1": 1000}, kernelTimes(p))
}

// scriptedCollector has one run, of the given batches.
type scriptedCollector struct {
	*faultyCollector
	batches []tracing.Batch
}

func (c *scriptedCollector) NewDecoder(capture.Observer, error) capture.Decoder {
	// The hub reads once before the run begins, and once after it has ended.
	d := &scriptedDecoder{append([]tracing.Batch{{}}, c.batches...)}
	c.batches = nil
	return d
}
