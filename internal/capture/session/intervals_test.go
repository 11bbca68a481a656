package session

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestDumpIsRecordedOnlyAsFarAsWorkWasReported(t *testing.T) {
	w := NewFlightWindow(time.Hour, 1<<20)
	p := progress{header: tracing.Header{Start: 100}, now: 900, settled: 600, wanted: never}
	require.NoError(t, w.add(&tracing.Batch{Processes: []tracing.Process{{ID: 7}}}, p))
	var file bytes.Buffer
	require.NoError(t, w.snapshot(p, nil)(&file))
	assert.Equal(t, []tracing.Interval{{Process: 7, Start: 100, End: 600}}, tracetest.Read(t, &file).Intervals)
}

func TestIntervalsThatWaitForTheOutputDoNotPileUp(t *testing.T) {
	var file bytes.Buffer
	m := NewMerger(&file, tracing.Header{})
	written := tracing.Interval{Process: 7, Start: 1, End: 2}
	m.holdIntervals([]tracing.Interval{written})
	for start := range int64(100) {
		m.holdIntervals([]tracing.Interval{{Process: 7, Start: 10 + start, End: tracing.Ongoing}})
		m.holdIntervals([]tracing.Interval{{Process: 7, Start: 10 + start, End: 11 + start}})
	}
	_, err := m.Close(time.Second, nil, time.Now().Add(time.Minute))
	require.NoError(t, err)
	assert.Equal(t, []tracing.Interval{written}, tracetest.Read(t, &file).Intervals)
}
