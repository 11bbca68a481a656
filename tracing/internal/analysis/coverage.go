package analysis

import (
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
)

// laneCoverage is the time in which a lane's processes were recorded.
type laneCoverage struct {
	spans coverage.Spans
	// version is the sweep line's when spans was worked out, or zero.
	version int
	// current is the span in which the lane's last run of work lies.
	current coverage.Span
	// queued has the times in which the GPU ran work that was queued before the recording.
	queued []coverage.Span
}

func (r *Recording) addInterval(in tracing.Interval) {
	t, p := &r.sweep, r.processOf(in.Process)
	if !t.intervals.Has(in.Process) {
		p.starts = nil // the one that stood for the whole recording
	}
	t.version++
	if t.intervals.Add(in) && !in.Initial {
		t.addIntervalStart(p, in.Start)
	}
}

// cover brings a lane's coverage up to date with the intervals that have come.
func (t *sweepLine) cover(l *lane) {
	if l.version == t.version {
		return
	}
	ids := make([]uint32, len(l.processes))
	for i, p := range l.processes {
		ids[i] = p.ID
	}
	l.spans, l.version = t.intervals.Of(ids...), t.version
	l.current = l.spans.Around(l.run.start)
}

// idleBefore reports whether a GPU is known to have been idle from its last work until work.
func (t *sweepLine) idleBefore(l *lane, work interval) bool {
	if work.start > l.current.End && l.started {
		l.current = l.spans.Around(l.run.end) // The last run may have lasted through a pause.
	}
	if work.start > l.current.End || !l.started {
		t.enterSpan(l, work)
		return false
	}
	length := work.start - l.run.end
	if length < minQueueWait {
		return true
	}
	// Another stream may have run recorded work while this one worked off its queue.
	if waited := t.queueWaits[firstWork{l.gpu, work.start}]; waited >= length/2 {
		l.queued = append(l.queued, coverage.Span{Start: l.run.end, End: work.start})
		return false
	}
	return true
}

// enterSpan takes a GPU's first work since a pause, or since the recording began.
func (t *sweepLine) enterSpan(l *lane, work interval) {
	l.current = l.spans.Around(work.start)
	if t.queueWaits[firstWork{l.gpu, work.start}] == 0 {
		return
	}
	from := l.current.Start
	if l.started {
		from = max(from, l.run.end)
	}
	l.queued = append(l.queued, coverage.Span{Start: from, End: work.start})
}

// closeCoverage adds up the time that was recorded, in all and of each GPU.
func (r *Recording) closeCoverage(stats tracing.Stats) {
	b, t := r.sum, &r.sweep
	r.whole = coverage.Whole(r.header, stats)
	window := coverage.Span{Start: max(r.whole.Start, r.from), End: min(r.whole.End, r.to)}
	all := t.intervals.All()
	if slices.ContainsFunc(t.processes, func(p *process) bool { return p.worked && !t.intervals.Has(p.ID) }) {
		all = coverage.Spans{coverage.Always}
	}
	b.totals.Unrecorded += all.Pauses(window).Length()
	for _, l := range t.lanes {
		t.cover(l)
		queued := coverage.Union(l.queued).Within(window).Length()
		l.gpu.queued += queued
		l.gpu.recorded += max(l.spans.Within(window).Length()-queued, 0)
	}
}

// Unrecorded returns the times in which nothing is known of a process. It is for after Close.
func (r *Recording) Unrecorded(process uint32) coverage.Spans {
	return r.sweep.intervals.Of(process).Pauses(r.whole)
}

// UnrecordedOn is Unrecorded for one of the process's devices. It adds the times in which
// that ran work which was queued before the recording.
func (r *Recording) UnrecordedOn(process, device uint32) coverage.Spans {
	spans := r.Unrecorded(process)
	if d := r.devices[ordinal{process, device, true}]; d != nil && d.lane != nil {
		spans = append(spans, d.lane.queued...)
	}
	return coverage.Union(spans).Within(r.whole)
}
