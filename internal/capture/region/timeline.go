package region

import (
	"context"
	"runtime/pprof"
	"runtime/trace"
	"sync"
	"sync/atomic"
)

// Past these, regions are left off the timeline and counted.
const (
	maxOpen   = 1 << 14
	maxClosed = 1 << 16 // between two calls of Drain
)

// Span is a region on the timeline.
type Span struct {
	Name string
	// Outer has the labels and the regions around it, and no other values.
	Outer context.Context
	// Start is zero for a region that is older than the timeline.
	Start, End int64
	// Row counts from 1. The spans of one row follow or contain one another, unless
	// a goroutine's region outlasts the one in which that goroutine was started.
	Row int
}

type open struct {
	Span
	outer    snapshot // what Outer points to
	timeline *Timeline
	below    *open
	ended    bool
}

type openKey struct{}

// Timeline gathers the regions of one recording. It is safe for concurrent use.
type Timeline struct {
	now func() int64

	mu            sync.Mutex
	stopped       bool
	rows          []*open // the innermost of each
	free          []int
	opened        int
	closed, spare []Span
	dropped       uint64
}

var active atomic.Pointer[Timeline]

// Record has Do report to a new timeline, on the given clock, until Stop.
func Record(now func() int64) *Timeline {
	t := &Timeline{now: now}
	active.Store(t)
	return t
}

// Stop leaves the open regions open. A nil timeline has none.
func (t *Timeline) Stop() {
	if t != nil {
		active.CompareAndSwap(t, nil)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.stopped = true
	}
}

// Do calls f in a region.
func Do(outer context.Context, name string, f func(context.Context)) {
	ctx := pprof.WithLabels(outer, labels(outer, name))
	if trace.IsEnabled() {
		defer trace.StartRegion(ctx, name).End()
	}
	var o *open
	if t := active.Load(); t != nil {
		o = t.begin(outer, name)
		ctx = context.WithValue(ctx, openKey{}, o)
	}
	defer func() {
		pprof.SetGoroutineLabels(outer)
		if t := active.Load(); t != nil {
			if o == nil {
				o = newOpen(outer, name)
			}
			t.end(o)
		}
	}()
	pprof.SetGoroutineLabels(ctx)
	f(ctx)
}

func newOpen(outer context.Context, name string) *open {
	o := &open{outer: snapshot{context.Background(), LabelsOf(outer)}}
	o.Name, o.Outer = name, &o.outer
	return o
}

// begin puts a region under the one around it, unless another goroutine's is there.
func (t *Timeline) begin(outer context.Context, name string) *open {
	o := newOpen(outer, name)
	o.timeline = t
	parent, _ := outer.Value(openKey{}).(*open)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch last := len(t.free) - 1; {
	case t.stopped:
		return o
	case t.opened == maxOpen:
		t.dropped++
		return o
	case parent != nil && parent.timeline == t && parent.Row != 0 && t.rows[parent.Row-1] == parent:
		o.Row, o.below = parent.Row, parent
	case last >= 0:
		o.Row, t.free = t.free[last], t.free[:last]
	default:
		o.Row = t.newRow()
	}
	o.Start, t.rows[o.Row-1] = t.now(), o
	t.opened++
	return o
}

func (t *Timeline) newRow() int {
	t.rows = append(t.rows, nil)
	return len(t.rows)
}

func (t *Timeline) end(o *open) {
	t.mu.Lock()
	defer t.mu.Unlock()
	span := Span{Name: o.Name, Outer: o.Outer}
	switch {
	case t.stopped:
		return
	case o.timeline != t:
		span.Row = t.newRow() // no other has been empty from the start
	case o.Row == 0:
		return
	default:
		span, o.ended = o.Span, true
	}
	top := &t.rows[span.Row-1]
	for ; *top != nil && (*top).ended; *top = (*top).below {
		t.opened--
	}
	if *top == nil {
		t.free = append(t.free, span.Row)
	}
	if len(t.closed) == maxClosed {
		t.dropped++
		return
	}
	span.End = t.now()
	t.closed = append(t.closed, span)
}

// Drain returns the regions that have closed since it was last called, and how
// many were dropped. They are valid until the next call.
func (t *Timeline) Drain() (closed []Span, dropped uint64) {
	clear(t.spare)
	t.mu.Lock()
	defer t.mu.Unlock()
	dropped, t.dropped = t.dropped, 0
	t.closed, t.spare = t.spare[:0], t.closed
	return t.spare, dropped
}

// Pending returns the regions that Drain has yet to, open ones without an End.
func (t *Timeline) Pending() (spans []Span) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range t.rows {
		for ; o != nil; o = o.below {
			if !o.ended {
				spans = append(spans, o.Span)
			}
		}
	}
	return append(spans, t.closed...)
}
