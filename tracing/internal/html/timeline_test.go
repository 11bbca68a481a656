package html

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
)

func TestBinsAreExactInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) tracing.Event {
			return kernel("k", time.Duration(rapid.Int64Range(-1e6, 1e6).Draw(t, "start")),
				time.Duration(rapid.Int64Range(0, 1e5).Draw(t, "duration")))
		}), 1, 20).Draw(t, "events")
		line := NewTimeline(tracing.Header{}, analysis.Window{})
		line.grid.size = 16
		line.Add(&tracing.Batch{Events: events})
		g := line.grid
		require.Less(t, g.last()-g.first(), int64(16))
		for i := g.first(); i <= g.last(); i++ {
			var busy, started int64
			for _, e := range events {
				busy += max(min(e.End, (i+1)*g.width())-max(e.Start, i*g.width()), 0)
				if e.Start>>g.shift == i {
					started++
				}
			}
			b := g.at(line.lanes[0].bins, i)
			require.Equal(t, [2]int64{busy, started}, [2]int64{int64(b.busy), int64(b.started)}, "bin %d", i)
		}
	})
}

func TestTimelineIsBounded(t *testing.T) {
	line := NewTimeline(tracing.Header{}, analysis.Window{})
	const events = 100_000
	for i := range events {
		e := kernel(fmt.Sprint("k", i), time.Duration(i)*1000, time.Duration(i))
		e.Process, e.Stream = uint32(i%100), uint64(i)
		line.Add(&tracing.Batch{Events: []tracing.Event{e}})
	}
	assert.Zero(t, line.omitted, "further streams share a lane of their GPU")
	late := kernel("late", 0, 1)
	late.Process = 100
	line.Add(&tracing.Batch{Events: []tracing.Event{late}})
	assert.EqualValues(t, 1, line.omitted)
	var bins int
	counted := line.omitted
	for _, l := range line.lanes {
		bins += len(l.bins)
		for _, b := range l.bins {
			counted += b.started
		}
	}
	assert.LessOrEqual(t, bins, maxBins)
	assert.Len(t, line.lanes, maxLanes)
	assert.Len(t, line.names, maxNames+1)
	assert.EqualValues(t, events+1, counted, "every event is in a bin, or is counted as left out")
}

func TestExtremeTimes(t *testing.T) {
	line := NewTimeline(tracing.Header{}, analysis.Window{})
	line.Add(&tracing.Batch{Events: []tracing.Event{
		{Domain: tracing.Kernel, Start: 5, End: 1}, {Domain: tracing.Kernel, Start: math.MinInt64, End: math.MaxInt64},
		{
			Domain: tracing.Sample, Start: math.MaxInt64 - 1, End: math.MaxInt64,
			Counters: []tracing.CounterValue{{Name: "c", Value: 1e99}},
		},
	}})
	assert.LessOrEqual(t, line.data(noIntervals).Bins, int64(maxLaneBins))
	_, err := json.Marshal(line.data(noIntervals))
	assert.NoError(t, err)
}

func TestWindowClipsTheTimeline(t *testing.T) {
	line := NewTimeline(tracing.Header{Start: 1000}, analysis.Window{From: 100, To: 200})
	line.Add(&tracing.Batch{
		Events: []tracing.Event{
			kernel("before", 1000, 100), kernel("a", 1050, 60), kernel("b", 1190, 50), kernel("after", 1200, 5),
		},
	})
	d := line.data(noIntervals)
	assert.Equal(t, [3]int64{100, 1, 100}, [3]int64{d.Start, d.Width, d.Bins})
	assert.Equal(t, []float32{10, 100, 0, 1, 80, 0, 0, 0, 1, 100, 1, 2, 9, 100, 0, 2}, d.Groups[0].Lanes[0].Runs)
}

var noIntervals = analysis.New(tracing.Header{}, byKernel)
