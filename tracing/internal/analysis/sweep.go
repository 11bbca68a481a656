package analysis

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
)

// interval is a time from start up to end, on the recording's clock.
type interval struct {
	start, end int64
	label      uint32
}

func byStart(a, b interval) int { return cmp.Compare(a.start, b.start) }

// limits bound the intervals that a sweep line holds.
type limits struct {
	// step is how many intervals arrive between one flush and the next.
	step int
	// held bounds what stays after a flush: the work and waits together, and also the calls and
	// ranges.
	held int
}

var defaultLimits = limits{step: 1 << 15, held: 1 << 19}

// sweepLine puts a recording's intervals in time order. It holds them until the watermark has passed
// them, and then flushes them: it adds them to the busy times, the gaps and the blocked time.
type sweepLine struct {
	sum       *Builder
	origin    int64 // the header's Start
	lanes     []*lane
	laneOf    map[*gpu]*lane
	processes []*process
	// arrived counts intervals since the last flush.
	arrived int
	// horizon is the time up to which all has been flushed. It trails the watermark by one flush, so
	// that most late events still come in time.
	horizon, watermark int64

	intervals coverage.Set
	// version counts the changes to intervals, from 1.
	version int
	// queueWaits has how long each stream's first work waited, where that was long.
	queueWaits map[firstWork]int64
}

// lane is the work of one GPU in one recording.
type lane struct {
	gpu       *gpu
	processes []*process
	pending   []interval
	unsorted  bool
	// run is the last stretch of unbroken work, with the label of what ended it.
	run     interval
	started bool
	// idle is what the host did from the end of run to the horizon.
	idle activities
	laneCoverage
}

func (t *sweepLine) addWork(d *device, work interval) {
	if d.lane == nil {
		d.lane = t.laneOf[d.gpu]
		if d.lane == nil {
			d.lane = &lane{gpu: d.gpu}
			t.laneOf[d.gpu] = d.lane
			t.lanes = append(t.lanes, d.lane)
		}
		d.lane.processes = append(d.lane.processes, d.process)
		d.lane.version = 0
		d.gpu.worked, d.process.worked = true, true
	}
	if work.start < work.end {
		d.lane.insert(work)
		t.arrived++
	}
}

// insert keeps pending sorted while that is cheap: work mostly comes nearly in order.
func (l *lane) insert(work interval) {
	const reach = 64
	l.pending = append(l.pending, work)
	if l.unsorted {
		return
	}
	i := len(l.pending) - 1
	for stop := max(i-reach, 0); i > stop && l.pending[i-1].start > work.start; i-- {
		l.pending[i] = l.pending[i-1]
	}
	l.pending[i] = work
	l.unsorted = i > 0 && l.pending[i-1].start > work.start
}

// advance is called after each batch. It flushes once enough has arrived.
func (t *sweepLine) advance(watermark int64) {
	limits := t.sum.limits
	if t.arrived < limits.step {
		return
	}
	t.flush(t.watermark)
	t.arrived, t.watermark = 0, watermark
	work, host := t.held()
	if max(work, host) > limits.held {
		t.flush(watermark)
		work, host = t.held()
	}
	// The watermark lags too far, or the reader has none.
	if work > limits.held {
		t.flush(t.medianStart() + 1)
		_, host = t.held()
	}
	if host > limits.held {
		t.dropShortCalls()
	}
}

func (t *sweepLine) held() (work, host int) {
	for _, l := range t.lanes {
		work += len(l.pending)
	}
	for _, p := range t.processes {
		work += len(p.waits.pending)
		host += len(p.host)
	}
	return work, host
}

func (t *sweepLine) medianStart() int64 {
	var starts []int64
	for _, l := range t.lanes {
		for _, work := range l.pending {
			starts = append(starts, work.start)
		}
	}
	for _, p := range t.processes {
		for _, w := range p.waits.pending {
			starts = append(starts, w.due())
		}
	}
	return median(starts)
}

// dropShortCalls forgets the shorter half of the calls and ranges, which explain
// long gaps least.
func (t *sweepLine) dropShortCalls() {
	var lengths []int64
	for _, p := range t.processes {
		for _, call := range p.host {
			lengths = append(lengths, call.end-call.start)
		}
	}
	short := median(lengths)
	for _, p := range t.processes {
		p.host = slices.DeleteFunc(p.host, func(call interval) bool { return call.end-call.start <= short })
	}
	t.sum.droppedCalls = true
}

func median(values []int64) int64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// flush adds up all that starts before horizon.
func (t *sweepLine) flush(horizon int64) {
	horizon = max(horizon, t.horizon)
	for _, p := range t.processes {
		t.examineStarts(p)
	}
	for _, l := range t.lanes {
		t.sweepLane(l, horizon)
	}
	for _, g := range t.sum.gaps {
		if g.lane != nil {
			g.host.add(g.lane.processes, max(g.start, t.horizon), g.end)
			g.lane = nil
		}
	}
	for _, l := range t.lanes {
		if l.started && horizon != math.MaxInt64 {
			l.idle.add(l.processes, max(l.run.end, t.horizon), horizon)
		}
	}
	for _, p := range t.processes {
		kept := p.host[:0]
		for _, call := range p.host {
			if call.end > horizon {
				kept = append(kept, call)
			}
		}
		p.host = shrink(kept, len(p.host))
		p.waits.flush(horizon, t.sum)
	}
	t.horizon = horizon
}

// shrink frees the memory of a queue that is mostly unused. used is how many items it last held.
func shrink[T any](queue []T, used int) []T {
	if cap(queue) > 4*used {
		return append([]T(nil), queue...)
	}
	return queue
}

// sweepLane adds to a GPU's busy time the work that starts before horizon.
func (t *sweepLine) sweepLane(l *lane, horizon int64) {
	if l.unsorted {
		slices.SortFunc(l.pending, byStart)
		l.unsorted = false
	}
	ready := sort.Search(len(l.pending), func(i int) bool { return l.pending[i].start >= horizon })
	if ready > 0 {
		t.cover(l)
	}
	for _, work := range l.pending[:ready] {
		switch {
		case l.started && work.start < l.run.start:
			l.gpu.approximate = true
			t.sum.gaps.forget(l.gpu, work)
		case !l.started || work.start > l.run.end:
			if t.idleBefore(l, work) {
				t.addGap(l, work)
			}
			l.run.start, l.run.end, l.started = work.start, work.start, true
		}
		if more := time.Duration(work.end - l.run.end); more > 0 {
			l.gpu.busy += more
			l.gpu.span += more
			l.run.end, l.run.label, l.idle = work.end, work.label, nil
		}
	}
	l.pending = shrink(l.pending[:copy(l.pending, l.pending[ready:])], len(l.pending))
}

// addGap counts the idle time from a GPU's last work until work.
func (t *sweepLine) addGap(l *lane, work interval) {
	length := work.start - l.run.end
	l.gpu.span += time.Duration(length)
	if t.sum.gaps.admits(length) {
		t.sum.gaps.insert(&gap{
			gpu: l.gpu, lane: l, origin: t.origin, start: l.run.end, end: work.start,
			after: l.run.label, before: work.label, host: l.idle,
		})
	}
}
