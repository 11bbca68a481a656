package ingest

import (
	"cmp"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// span is the time that some records cover. The zero value covers none.
type span struct {
	timed       bool
	first, last uint64
}

func (s *span) cover(start, end uint64) {
	if !s.timed {
		s.timed, s.first = true, start
	}
	s.first, s.last = min(s.first, start), max(s.last, end)
}

// times is what a Trace knows of its records' times.
type times struct {
	// span is the trace's. Until finishTimes, it lacks the records that start at zero.
	span
	// sureLast is the last time that does not rest on the duration of work on a GPU.
	sureLast uint64
	// hasHost says that some record is of the host.
	hasHost bool

	// fromZero is the span of the records that start at zero, and sureFromZero their sureLast.
	fromZero     span
	sureFromZero uint64
	// zeroIsMissing says that a start of zero stands for a time that was never taken.
	zeroIsMissing bool
	zeroWork      zeroWork

	operators span
}

// maxSkew is how long before its launch work may seem to start, as clocks differ.
const maxSkew = uint64(time.Millisecond)

// zeroWork uses the order of correlations to find whether work with a start of zero was really
// launched later.
type zeroWork struct {
	// lastWork is the highest correlation of such work, and firstCall the lowest of a call.
	lastWork, firstCall uint64
	// unsure says that the host has a record at zero too, or that there are several processes.
	unsure bool
}

func (z *zeroWork) note(r *Record) {
	switch {
	case r.Flags&DescribesObjects != 0:
	case r.Process != 0, r.Start == 0 && r.Kind <= Driver:
		z.unsure = true
	case r.Start == 0 && r.Kind.isWork():
		z.lastWork = max(z.lastWork, r.Correlation)
	case r.Kind.IsCall() && r.Correlation != 0:
		z.firstCall = min(cmp.Or(z.firstCall, r.Correlation), r.Correlation)
	}
}

func (z *zeroWork) launchedLater() bool {
	return !z.unsure && z.firstCall != 0 && z.lastWork >= z.firstCall
}

// Cover widens the trace's span.
func (t *Trace) Cover(start, end uint64) { t.cover(start, end, end) }

func (t *times) cover(start, end, sure uint64) {
	if start == 0 {
		t.fromZero.cover(start, end)
		t.sureFromZero = max(t.sureFromZero, sure)
		return
	}
	t.span.cover(start, end)
	t.sureLast = max(t.sureLast, sure)
}

// noteTimes widens the span by a record, if that is of a kind that does.
func (t *times) noteTimes(r *Record) {
	t.zeroWork.note(r)
	switch {
	case r.Flags&DescribesObjects != 0, r.Kind == DeviceRange, r.Kind == Frame, r.Kind.isFlow():
	case r.Kind == Operator:
		t.operators.cover(r.Start, r.End)
	case r.Flags&tracing.Unfinished != 0:
		t.cover(r.Start, r.Start, r.Start)
	case r.Kind.isWork():
		t.cover(r.Start, r.End, r.Start)
	default:
		t.hasHost = t.hasHost || r.Kind <= Driver
		t.cover(r.Start, r.End, r.End)
	}
}

// finishTimes decides what a start of zero means. A script may have moved a trace so that
// it begins at zero, and then the other records follow soon.
func (t *times) finishTimes() {
	othersAreFar := t.first > max(uint64(time.Second), t.sureLast-t.first)
	t.zeroIsMissing = t.timed && (othersAreFar || t.first > maxSkew && t.zeroWork.launchedLater())
	if t.fromZero.timed && !t.zeroIsMissing {
		t.span.cover(0, t.fromZero.last)
		t.sureLast = max(t.sureLast, t.sureFromZero)
	}
	if !t.timed {
		t.span, t.sureLast = t.operators, t.operators.last
	}
}

// Untimed takes a record whose times make no sense, in place of Add. It is no event. Work
// still needs its Process and Correlation, so that its launch does not count as a second loss.
func (t *Trace) Untimed(r *Record) {
	if !r.Kind.isWork() {
		t.countUntimed(r.Kind)
		return
	}
	work := *r
	work.Start, work.End, work.Flags = 0, 0, r.Flags|DescribesObjects|untimed
	t.Add(&work)
}

func (t *Trace) countUntimed(k Kind) { t.stats.Lose(cmp.Or(domains[k], tracing.Runtime), 0, 1) }

// completeTimes sets the times that depend on the whole file, and reports whether to keep the record.
func (t *Trace) completeTimes(r *Record) bool {
	if r.Start == 0 && t.zeroIsMissing && r.Flags&DescribesObjects == 0 {
		switch {
		case r.Kind.isWork():
			r.Flags |= DescribesObjects | untimed
		case r.Kind == Operator, r.Kind == DeviceRange, r.Kind == Counter, r.Kind == Frame, r.Kind.isFlow():
			return false // They are in no total.
		default:
			t.countUntimed(r.Kind)
			return false
		}
	}
	if r.Flags&DescribesObjects != 0 {
		r.Start, r.End = t.first, t.first
	}
	return true
}
