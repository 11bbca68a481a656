package analysis

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
	"github.com/gpuprof/gpuprof/tracing/internal/idle"
	"github.com/gpuprof/gpuprof/tracing/internal/ledger"
)

// interval is a time from start up to end, on the recording's clock.
type interval struct {
	start, end int64
	// label is its name, and caller the line that it was launched from or spent on, if that is known.
	label, caller uint32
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
	limits    limits
	labels    *[]label
	gpus      []*gpu // those that did work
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

	marked     stepRanges
	repetition repetition
	hosts      idle.Hosts
	accounts   accounts
	// onIdle, if not nil, takes the place of the accounts.
	onIdle func(*idle.Part)
	// queuedSince is kept for its capacity.
	queuedSince []int64

	gaps  longestGaps
	waits rowSet
	// droppedCalls says that gaps were explained without the shortest calls.
	droppedCalls bool
}

// gpuWork is the work of one GPU.
type gpuWork struct {
	processes []*process
	// pending lies within room. A flush takes from its start, and does not move the rest.
	pending, room []idle.Work
	unsorted      bool
	// number is its index among the sweep line's.
	number uint32
	// run is the last stretch of unbroken work, and last what ended it.
	run     interval
	last    idle.Work
	started bool
	// idle is what the host did from the end of run to the horizon.
	idle     activities
	exposure exposure
	causes   idle.GPU
	// worked is the account of its busyTime.
	worked *ledger.Account

	busy, span  time.Duration
	approximate bool
}

func (t *sweepLine) addWork(d *device, work *idle.Work) {
	g := d.gpu
	if !d.worked {
		if len(g.processes) == 0 {
			g.number, g.worked = uint32(len(t.gpus)), t.accounts.of(g, accountKey{topic: busyTime})
			g.causes.Add = func(p *idle.Part) { t.addIdle(g, p) }
			g.exposure = newExposure()
			t.gpus = append(t.gpus, g)
		}
		g.processes = append(g.processes, d.process)
		g.version = 0
		d.worked, d.process.worked = true, true
		d.process.overlap.gpus++
	}
	if work.Start < work.End {
		g.insert(work)
		t.arrived++
	}
}

// insert keeps pending sorted while that is cheap: work mostly comes nearly in order.
func (g *gpuWork) insert(work *idle.Work) {
	const reach = 64
	last := len(g.pending)
	if last == cap(g.pending) {
		g.makeRoom()
	}
	g.pending = g.pending[:last+1]
	i := last
	if !g.unsorted {
		for stop := max(i-reach, 0); i > stop && g.pending[i-1].Start > work.Start; {
			i--
		}
		g.unsorted = i > 0 && g.pending[i-1].Start > work.Start
	}
	if i < last {
		copy(g.pending[i+1:], g.pending[i:])
	}
	g.pending[i] = *work
}

// makeRoom moves pending to the start of room, with space for a third as much again.
func (g *gpuWork) makeRoom() {
	if needed := len(g.pending)*4/3 + 1; len(g.room) < needed || len(g.room) > 4*needed {
		g.room = make([]idle.Work, needed+needed/8)
	}
	g.pending = g.room[:copy(g.room, g.pending)]
}

// advance is called after each batch. It flushes once enough has arrived.
func (t *sweepLine) advance(watermark int64) {
	if t.arrived < t.limits.step {
		return
	}
	t.flush(t.watermark)
	t.arrived, t.watermark = 0, watermark
	work, host := t.held()
	if max(work, host) > t.limits.held {
		t.flush(watermark)
		work, host = t.held()
	}
	// The watermark lags too far, or the reader has none.
	if work > t.limits.held {
		t.flush(t.medianStart(work) + 1)
		_, host = t.held()
	}
	if host > t.limits.held {
		t.dropShortCalls()
	}
}

func (t *sweepLine) held() (work, host int) {
	for _, g := range t.gpus {
		work += len(g.pending)
	}
	for _, p := range t.processes {
		work += len(p.waits.pending)
		host += len(p.host)
	}
	return work, host
}

// medianStart takes the number of pieces of work and waits that are held.
func (t *sweepLine) medianStart(held int) int64 {
	starts := make([]int64, 0, held)
	for _, g := range t.gpus {
		for i := range g.pending {
			starts = append(starts, g.pending[i].Start)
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
	t.droppedCalls = true
}

func median(values []int64) int64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// flush adds up all that starts before horizon.
func (t *sweepLine) flush(horizon int64) {
	horizon = max(horizon, t.horizon)
	t.marked.sort()
	for _, p := range t.processes {
		t.examineStarts(p)
		p.recent.Sort()
	}
	for _, g := range t.gpus {
		t.sweepGPU(g, horizon)
	}
	for _, g := range t.gaps {
		if g.open {
			g.host.add(g.gpu.processes, g.start, max(g.start, t.horizon), g.end)
			g.open = false
		}
	}
	for _, g := range t.gpus {
		if g.started && horizon != math.MaxInt64 {
			g.idle.add(g.processes, g.run.end, max(g.run.end, t.horizon), horizon)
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
		t.flushWaits(&p.waits, horizon)
		p.overlap.flush(&t.accounts.ledger, horizon)
		p.recent.Forget(horizon)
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

// sweepGPU adds to a GPU's busy time the work that starts before horizon.
func (t *sweepLine) sweepGPU(g *gpu, horizon int64) {
	if g.unsorted {
		slices.SortFunc(g.pending, func(a, b idle.Work) int { return cmp.Compare(a.Start, b.Start) })
		g.unsorted = false
	}
	ready := sort.Search(len(g.pending), func(i int) bool { return g.pending[i].Start >= horizon })
	if ready > 0 {
		t.cover(g)
		t.queuedSince = idle.QueuedSince(t.queuedSince[:0], g.pending[:min(ready+lookAhead, len(g.pending))])
	}
	last := &g.last
	for i := range ready {
		next := &g.pending[i]
		work := interval{next.Start, next.End, next.Name, next.Line}
		if t.onIdle == nil {
			t.addExposure(g, next)
			t.addPace(g, next)
		}
		if t.marked.count > 0 {
			t.marked.addWork(next)
		}
		if next.Traits&idle.Followed != 0 {
			t.repetition.add(*t.labels, next)
		}
		switch {
		case g.started && work.start < g.run.start:
			g.approximate = true
			t.gaps.forget(g, work)
		case !g.started || work.start > g.run.end:
			if t.idleBefore(g, work) {
				t.addGap(g, work)
				g.causes.Explain(last, g.pending[i:], t.queuedSince[i])
			}
			g.run.start, g.run.end, g.started = work.start, work.start, true
		}
		busy := ledger.Entry{Start: g.run.end, End: g.run.end, Count: 1}
		if more := time.Duration(work.end - g.run.end); more > 0 {
			g.busy += more
			g.span += more
			g.run.end, g.run.label, g.idle, last = work.end, work.label, nil, next
			busy.End, busy.Amount = work.end, int64(more)
		}
		if t.onIdle == nil {
			t.accounts.ledger.Add(g.worked, busy)
			g.noteBusy(busy)
		}
	}
	g.last = *last
	t.expose(g, horizon)
	used := len(g.pending)
	g.pending = g.pending[ready:]
	if len(g.room) > 8*(used+1) {
		g.makeRoom()
	}
}

// addGap counts the idle time from a GPU's last work until work.
func (t *sweepLine) addGap(g *gpu, work interval) {
	length := work.start - g.run.end
	g.span += time.Duration(length)
	if t.gaps.admits(length) {
		t.gaps.insert(&gap{
			gpu: g, open: true, start: g.run.end, end: work.start,
			after: g.run.label, before: work.label, launcher: work.caller, host: g.idle,
		})
	}
}
