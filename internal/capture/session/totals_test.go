package session

import (
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	r := scripted(nil, newOutbox(functionBacklog, func(*parcel) error { return nil }), batches...)
	r.options.Keeper, r.packer, r.stop = NewTotals(), keeperPacker{r}, sync.OnceValues(r.finish)
	sendAll(t, r)
	stats, err := r.Stop()
	require.NoError(t, err)
	assert.True(t, stats.Lost.Complete())
	require.Len(t, stats.Notices, 1)
	assert.Contains(t, stats.Notices[0], `The label "request" was dropped`)

	p := profileOf(t, r)
	assert.Equal(t, stats.Notices, p.Comments)
	assert.Equal(t, map[string]float64{"0": 69_000, "1": 1000}, kernelTimes(p))
}
