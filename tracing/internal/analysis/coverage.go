package analysis

import (
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
)

// gpuCoverage is the time in which a GPU's processes were recorded.
type gpuCoverage struct {
	spans coverage.Spans
	// version is the sweep line's when spans was worked out, or zero.
	version int
	// current is the span in which the GPU's last run of work lies.
	current coverage.Span
	// queued has the times in which the GPU ran work that was queued before the recording.
	queued []coverage.Span
}

func (b *Builder) addInterval(in tracing.Interval) {
	t, p := &b.sweep, b.processOf(in.Process)
	if !t.intervals.Has(in.Process) {
		p.starts = nil // the one that stood for the whole recording
	}
	t.version++
	if t.intervals.Add(in) && !in.Initial {
		t.addIntervalStart(p, in.Start)
	}
}

// cover brings a GPU's coverage up to date with the intervals that have come.
func (t *sweepLine) cover(g *gpu) {
	if g.version == t.version {
		return
	}
	ids := make([]uint32, len(g.processes))
	for i, p := range g.processes {
		ids[i] = p.ID
	}
	g.spans, g.version = t.intervals.Of(ids...), t.version
	g.current = g.spans.Around(g.run.start)
}

// idleBefore reports whether a GPU is known to have been idle from its last work until work.
func (t *sweepLine) idleBefore(g *gpu, work interval) bool {
	if work.start > g.current.End && g.started {
		g.current = g.spans.Around(g.run.end) // The last run may have lasted through a pause.
	}
	if work.start > g.current.End || !g.started {
		t.enterSpan(g, work)
		return false
	}
	length := work.start - g.run.end
	if length < minQueueWait {
		return true
	}
	// Another stream may have run recorded work while this one worked off its queue.
	if waited := t.queueWaits[firstWork{g, work.start}]; waited >= length/2 {
		g.queued = append(g.queued, coverage.Span{Start: g.run.end, End: work.start})
		return false
	}
	return true
}

// enterSpan takes a GPU's first work since a pause, or since the recording began.
func (t *sweepLine) enterSpan(g *gpu, work interval) {
	g.current = g.spans.Around(work.start)
	if t.queueWaits[firstWork{g, work.start}] == 0 {
		return
	}
	from := g.current.Start
	if g.started {
		from = max(from, g.run.end)
	}
	g.queued = append(g.queued, coverage.Span{Start: from, End: work.start})
}

// window returns the part of the recording that the report covers.
func (b *Builder) window() coverage.Span {
	return coverage.Span{Start: max(b.whole.Start, b.from), End: min(b.whole.End, b.to)}
}

// recorded returns the time in which any process was recorded.
func (b *Builder) recorded() coverage.Spans {
	t := &b.sweep
	if slices.ContainsFunc(t.processes, func(p *process) bool { return p.worked && !t.intervals.Has(p.ID) }) {
		return coverage.Spans{coverage.Always}
	}
	return t.intervals.All()
}

// Unrecorded returns the times in which nothing is known of a process. It is for after Close.
func (b *Builder) Unrecorded(process uint32) coverage.Spans {
	return b.sweep.intervals.Of(process).Pauses(b.whole)
}

// UnrecordedOn is Unrecorded for one of the process's devices. It adds the times in which
// that ran work which was queued before the recording.
func (b *Builder) UnrecordedOn(process, device uint32) coverage.Spans {
	spans := b.Unrecorded(process)
	if d := b.devices[ordinal{process, device, true}]; d != nil && d.worked {
		spans = append(spans, d.gpu.queued...)
	}
	return coverage.Union(spans).Within(b.whole)
}
