package session

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// GroupRecording is a Recording of all the members of a group, and of those that join while it runs.
// A member's failure costs only that member's events. It is safe for concurrent use.
type GroupRecording struct {
	group   *Group
	options Options
	merger  *Merger
	stop    func() (tracing.Stats, error)

	// The group's mu guards these two.
	parts map[*Member]*part
	// hasStarted says that Start will not give the recording up.
	hasStarted bool

	// The merger's mu guards all below.

	// firstStart is the earliest time from which a member was recorded, or never.
	firstStart int64
	// waiting has the moments whose past a call of WriteLast or Stop waits for.
	waiting []int64
}

// Start begins a recording without listeners or hardware. It fails if the group has members, and
// none of them can be recorded. Then it has written nothing.
func (g *Group) Start(o Options) (*GroupRecording, error) {
	r := &GroupRecording{group: g, options: o, parts: map[*Member]*part{}, firstStart: never}
	r.stop = sync.OnceValues(r.finish)
	r.merger = newMerger(r.newOutput(), tracing.Header{Start: now(), Wall: time.Now(), Filter: o.Trace.String()})
	r.merger.sendsAll = o.Output == nil

	g.mu.Lock()
	g.recordings = append(g.recordings, r)
	var parts []*part
	for _, m := range g.members {
		parts = append(parts, r.addPart(m, false))
	}
	g.mu.Unlock()
	eachPart(parts, (*part).begin)

	if err := r.refusal(parts); err != nil {
		return nil, err
	}
	g.mu.Lock()
	r.hasStarted = true
	g.mu.Unlock()

	r.merger.mu.Lock()
	defer r.merger.mu.Unlock()
	r.merger.send(tracing.Batch{Watermark: r.merger.output.tally.watermark}, true)
	return r, nil
}

// refusal gives the recording up, and says why, if every member has refused it.
func (r *GroupRecording) refusal(first []*part) error {
	var refusal error
	for _, p := range first {
		if p.refusal == nil {
			return nil
		}
		if !errors.Is(p.refusal, ErrEnded) {
			refusal = cmp.Or(refusal, p.refusal)
		}
	}
	g := r.group
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range r.parts {
		if p.isInitial {
			return nil // a process has joined meanwhile
		}
	}
	if refusal != nil {
		r.unlist()
	}
	return refusal
}

// unlist needs the group's mu.
func (r *GroupRecording) unlist() {
	r.group.recordings = slices.DeleteFunc(r.group.recordings, func(other *GroupRecording) bool { return other == r })
}

func (r *GroupRecording) newOutput() *output {
	switch o := r.options; {
	case o.Output != nil:
		return toFile(o.Output)
	case o.OnBatch != nil:
		return toFunction(o.OnBatch)
	}
	return &output{encoder: storeEncoder{r}, queue: newQueue(fileBacklog, func(*message) error { return nil })}
}

// storeEncoder gives each batch to the recording's Store, and leaves the message empty.
type storeEncoder struct{ r *GroupRecording }

func (e storeEncoder) encode(_ *message, h tracing.Header, b *tracing.Batch) error {
	p := progress{header: h, stats: e.r.merger.losses(), now: now(), wanted: never}
	for _, moment := range e.r.waiting {
		p.wanted = min(p.wanted, moment)
	}
	return e.r.options.Store.add(b, p)
}

func (storeEncoder) end(*message, tracing.Stats) (bool, error) { return false, nil }

// forgetter is a Store that keeps something of each process.
type forgetter interface {
	// forget says that a process has ended by this time.
	forget(process uint32, now int64)
}

// forget bounds the memory of a recording that outlasts any number of processes. A trace file
// is not for that long, and must not describe a process twice.
func (r *GroupRecording) forget(process uint32) {
	if r.options.Output != nil {
		return
	}
	m := r.merger
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.described, func(item any, _ bool) bool {
		if d, isDevice := item.(tracing.Device); isDevice {
			return d.Process == process
		}
		return item.(tracing.Process).ID == process
	})
	if store, ok := r.options.Store.(forgetter); ok {
		store.forget(process, now())
	}
}

// currentParts locks the group's mu.
func (r *GroupRecording) currentParts() []*part {
	r.group.mu.Lock()
	defer r.group.mu.Unlock()
	return slices.Collect(maps.Values(r.parts))
}

// eachPart runs f for all the parts at once.
func eachPart(parts []*part, f func(*part)) {
	var all sync.WaitGroup
	for _, p := range parts {
		all.Go(func() { f(p) })
	}
	all.Wait()
}

// hold keeps the past of this moment in a window, until release is called.
func (r *GroupRecording) hold() (moment int64, release func()) {
	moment = now()
	r.merger.mu.Lock()
	defer r.merger.mu.Unlock()
	r.waiting = append(r.waiting, moment)
	return moment, func() {
		r.merger.mu.Lock()
		defer r.merger.mu.Unlock()
		i := slices.Index(r.waiting, moment)
		r.waiting = slices.Delete(r.waiting, i, i+1)
	}
}

// Stop ends the recording. Every call returns the same.
func (r *GroupRecording) Stop() (tracing.Stats, error) { return r.stop() }

func (r *GroupRecording) finish() (tracing.Stats, error) {
	end, _ := r.hold() // for good
	r.group.mu.Lock()
	r.unlist()
	parts := slices.Collect(maps.Values(r.parts))
	r.group.mu.Unlock()
	eachPart(parts, func(p *part) { p.finish() })

	m := r.merger
	m.mu.Lock()
	notices := r.explainEmpty()
	m.mu.Unlock()
	deadline := time.Now().Add(max(r.options.StopTimeout, leastGrace))
	return m.Close(time.Duration(end-m.header.Start), notices, deadline)
}

// explainEmpty needs the merger's mu.
func (r *GroupRecording) explainEmpty() []string {
	if r.firstStart != never || len(r.merger.notices) > 0 {
		return nil
	}
	return []string{"Nothing was recorded, as no running process had initialised CUDA or HIP."}
}

// WriteTo is as for a Recording.
func (r *GroupRecording) WriteTo(w io.Writer) (int64, error) { return r.WriteLast(w, 0) }

// WriteLast is as for a Recording.
func (r *GroupRecording) WriteLast(w io.Writer, last time.Duration) (int64, error) {
	var write func(io.Writer) error
	err := Guard("taking a snapshot", func() error {
		write = r.snapshot(last)
		return r.merger.output.queue.failure()
	})
	if err != nil {
		return 0, err
	}
	return writeCounted(w, write)
}

func (r *GroupRecording) snapshot(last time.Duration) func(io.Writer) error {
	moment, release := r.hold()
	defer release()
	settled, open := r.settle()

	m := r.merger
	m.mu.Lock()
	defer m.mu.Unlock()
	p := progress{header: m.header, now: now(), settled: settled, wanted: moment, last: last, stopped: m.closed}
	p.stats = m.output.tally.close(m.losses(), m.output.tally.decoded)
	if m.closed {
		p.now, p.settled = m.header.Start+int64(m.ended.Duration), 0
	} else if settled < moment {
		markIncomplete(&p.stats, heldBack)
	}
	m.addNotices(&p.stats, r.explainEmpty())
	// The time that the agents took to start is no part of a profile.
	if r.firstStart < p.now {
		p.header.Start, p.header.Wall = r.firstStart, p.header.Wall.Add(time.Duration(r.firstStart-p.header.Start))
	}
	p.stats.Duration = time.Duration(p.now - p.header.Start)
	return r.options.Store.snapshot(p, open)
}

// settle waits for the work that the members have finished by now. It returns up to when they have
// all reported theirs, and their open ranges.
func (r *GroupRecording) settle() (settled int64, open []tracing.Event) {
	var mu sync.Mutex
	settled = never
	eachPart(r.currentParts(), func(p *part) {
		p.settle(func(itsSettled int64, itsOpen []tracing.Event) {
			mu.Lock()
			defer mu.Unlock()
			settled, open = min(settled, itsSettled), append(open, itsOpen...)
		})
	})
	return settled, open
}

func (r *GroupRecording) hasFailed() bool { return r.merger.output.queue.failure() != nil }

// cameLate reports whether some member was at work before the recording began.
func (r *GroupRecording) cameLate() bool {
	return slices.ContainsFunc(r.currentParts(), func(p *part) bool { return !p.isInitial })
}
