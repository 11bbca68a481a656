package session

import (
	"io"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// Store holds a recording in memory, in place of an output. It is filled as the spool is
// read, so it never waits and nothing is dropped on the way to it.
type Store interface {
	add(*tracing.Batch, progress) error
	// snapshot returns what writes all that is held now, whatever is added afterwards.
	// The open ranges and the unfinished work are in no batch yet.
	snapshot(p progress, open []tracing.Event) (write func(io.Writer) error)
	// notices says what detail it has given up.
	notices() []tracing.Notice
}

// progress is how far a recording has come. Times are on its clock.
type progress struct {
	header tracing.Header
	// stats is from the start. It is valid only during a call of add.
	stats tracing.Stats
	now   int64
	// settled, if not zero, is the moment after which the vendor may still hold finished work.
	settled int64
	// wanted is the earliest moment whose past somebody is waiting for, or never.
	wanted int64
	// last, if not zero, is how much of that past a snapshot of a window is to have.
	last time.Duration
	// stopped says that a snapshot is of a recording that has ended.
	stopped bool
}

// heldBack completes "Records may be missing: ".
const heldBack = "the latest had not come within StopTimeout. " +
	"Work that is still running can hold back that of finished work"

// store gives the Store a batch.
func (r *Recording) store(b *tracing.Batch, stats tracing.Stats) error {
	r.stored.pass(b, stats.Lost)
	if r.storeFailure != nil {
		return nil
	}
	p := progress{header: r.header, stats: stats, now: now(), wanted: r.closedAt}
	for _, moment := range r.waiting {
		p.wanted = min(p.wanted, moment)
	}
	r.storeFailure = Guard("storing the events", func() error { return r.options.Store.add(b, p) })
	return r.storeFailure
}

// WriteTo writes what the Store holds, once that includes the work that has finished by now.
// After Stop it writes what was held at the end.
func (r *Recording) WriteTo(w io.Writer) (int64, error) { return r.WriteLast(w, 0) }

// WriteLast is WriteTo for the end of a flight window. Zero means all of it.
func (r *Recording) WriteLast(w io.Writer, last time.Duration) (int64, error) {
	write := r.snapshotRunning(last)
	if write == nil {
		write = r.snapshotStopped(last)
	}
	return writeCounted(w, write)
}

// snapshotRunning returns nil if the recording ends first.
func (r *Recording) snapshotRunning(last time.Duration) (write func(io.Writer) error) {
	r.settle(func(p progress, open []tracing.Event) {
		p.last = last
		write = r.snapshot(p, open)
	})
	return write
}

// settle waits until the Store has the work that has finished by now. Then it calls visit with the
// open ranges, and with the hub's mu held. It does not if the recording ends first.
func (r *Recording) settle(visit func(p progress, open []tracing.Event)) {
	h := r.hub
	moment, deadline := now(), time.Now().Add(r.options.StopTimeout)
	h.mu.Lock()
	defer h.mu.Unlock()
	r.waiting = append(r.waiting, moment)
	defer func() {
		i := slices.Index(r.waiting, moment)
		r.waiting = slices.Delete(r.waiting, i, i+1)
	}()
	if !r.ended {
		h.read()
	}
	for ; !r.ended && r.failure == nil; h.changed.Wait() {
		d := h.reader.Decoder()
		p := progress{settled: d.Settled(), wanted: moment}
		if p.settled < moment && time.Now().Before(deadline) {
			continue
		}
		h.reader.Flush()
		p.header, p.now = r.header, now()
		open := slices.DeleteFunc(d.Unfinished(p.now), func(e tracing.Event) bool {
			return !isRange(&e) && e.Domain != tracing.UnfinishedWork
		})
		p.stats = r.stored.close(r.lossesOf(d.Stats()), r.stored.decoded)
		p.stats.Duration = time.Duration(p.now - r.header.Start)
		if p.settled < moment {
			markIncomplete(&p.stats, heldBack)
		}
		if h.reader.decoder.err == nil && r.failure == nil { // otherwise the recording is about to end
			visit(p, r.filter.pick(nil, open, &r.span))
			return
		}
	}
}

func (r *Recording) snapshotStopped(last time.Duration) func(io.Writer) error {
	stats, _ := r.Stop() // its caller gets the error
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	end := r.header.Start + int64(stats.Duration)
	return r.snapshot(progress{header: r.header, stats: stats, now: end, wanted: never, last: last, stopped: true}, nil)
}

// snapshot is the Store's, unless that has failed. Then what it returns gives the error.
func (r *Recording) snapshot(p progress, open []tracing.Event) (write func(io.Writer) error) {
	if r.storeFailure == nil {
		r.storeFailure = Guard("taking a snapshot", func() error {
			write = r.options.Store.snapshot(p, open)
			return nil
		})
		r.fail(r.storeFailure)
	}
	if err := r.storeFailure; err != nil {
		return func(io.Writer) error { return err }
	}
	return write
}

// writeCounted returns how many bytes write gave to w.
func writeCounted(w io.Writer, write func(io.Writer) error) (int64, error) {
	counter := countingWriter{w: w}
	err := Guard("WriteTo", func() error { return write(&counter) })
	return counter.n, err
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(data []byte) (int, error) {
	n, err := c.w.Write(data)
	c.n += int64(n)
	if err == nil && n < len(data) {
		err = io.ErrShortWrite
	}
	return n, err
}
