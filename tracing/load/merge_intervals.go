package load

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
)

// intervalKey identifies an interval by its merged process and its start.
type intervalKey struct {
	process uint32
	start   int64
}

// start is when the input began, on the merged clock.
func (in *mergeInput) start() int64 { return in.header.Start + in.shift }

// passIntervals adds an input's own intervals to the merged batch.
func (m *merger) passIntervals(in *mergeInput, intervals []tracing.Interval) {
	for _, interval := range intervals {
		p := m.process(in, tracing.Process{ID: interval.Process})
		interval.Start += in.shift
		if interval.End != tracing.Ongoing {
			interval.End += in.shift
		}
		m.addInterval(in, p, interval)
	}
}

// coverWhole says that a process with no intervals of its own was recorded throughout its input.
func (m *merger) coverWhole(in *mergeInput, p *inputProcess) {
	if !p.hasIntervals {
		m.addInterval(in, p, tracing.Interval{Start: in.start(), End: tracing.Ongoing})
	}
}

func (m *merger) addInterval(in *mergeInput, p *inputProcess, interval tracing.Interval) {
	interval.Process, p.hasIntervals = p.id, true
	m.batch.Intervals = append(m.batch.Intervals, interval)
	if key := (intervalKey{p.id, interval.Start}); interval.End == tracing.Ongoing {
		in.ongoing[key] = interval
	} else {
		delete(in.ongoing, key)
	}
}

// endIntervals ends with an input the intervals that it left ongoing. Those of an
// input that does not say how long it ran last as long as the merge.
func (m *merger) endIntervals(in *mergeInput, stats tracing.Stats) {
	if stats.Duration <= 0 {
		return
	}
	for _, p := range in.order {
		m.coverWhole(in, p)
	}
	end := max(coverage.Whole(tracing.Header{Start: in.start()}, stats).End, in.lastEnd)
	ongoing := slices.SortedFunc(maps.Values(in.ongoing), func(a, b tracing.Interval) int {
		return cmp.Or(cmp.Compare(a.Process, b.Process), cmp.Compare(a.Start, b.Start))
	})
	for _, interval := range ongoing {
		interval.End = max(interval.Start, end)
		m.batch.Intervals = append(m.batch.Intervals, interval)
	}
	in.ongoing = nil
}
