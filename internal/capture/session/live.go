package session

import (
	"io"
	"math"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// Keeper holds a recording in memory, in place of an output. It runs on the
// reading goroutine, so it never waits and nothing is dropped on the way to it.
type Keeper interface {
	keep(*tracing.Batch, progress) error
	// freeze returns what writes all that is kept, whatever is kept afterwards.
	// The open regions are in no batch yet.
	freeze(p progress, open []tracing.Event) (write func(io.Writer) error)
	// notices says what detail it has given up.
	notices() []tracing.Notice
}

// progress is how far a recording has come. Times are on its clock.
type progress struct {
	header tracing.Header
	// stats is from the start. In keep it is the decoder's, and only lent.
	stats tracing.Stats
	now   int64
	// settled, if not zero, is the moment after which the vendor may still hold finished work.
	settled int64
	// wanted is the earliest moment whose past somebody is waiting for, or never.
	wanted int64
}

const never = math.MaxInt64

// look is a call of WriteTo that waits for the reader.
type look struct {
	moment   int64
	deadline time.Time
	answer   chan func(io.Writer) error // has room for it
}

type keeperPacker struct{ r *Recording }

func (k keeperPacker) pack(_ *parcel, h tracing.Header, b *tracing.Batch) error {
	p := progress{header: h, stats: k.r.decoder.Stats(), now: now(), wanted: k.r.stopped.Load()}
	for _, l := range k.r.waiting {
		p.wanted = min(p.wanted, l.moment)
	}
	return k.r.options.Keeper.keep(b, p)
}

func (keeperPacker) seal(*parcel, tracing.Stats) (bool, error) { return false, nil }

// WriteTo writes what the Keeper holds, once that includes the work that has
// finished by now. After Stop it writes what was held at the end.
func (r *Recording) WriteTo(w io.Writer) (int64, error) {
	l := look{now(), time.Now().Add(r.options.StopTimeout), make(chan func(io.Writer) error, 1)}
	var write func(io.Writer) error
	for looks := r.looks; write == nil; {
		select {
		case looks <- l:
			looks = nil
		case write = <-l.answer:
		case <-r.done:
			write = r.freezeStopped()
		}
	}
	return writeCounted(w, write)
}

// writeCounted returns how many bytes write gave to w.
func writeCounted(w io.Writer, write func(io.Writer) error) (int64, error) {
	counter := countingWriter{w: w}
	err := guarded("WriteTo", func() error { return write(&counter) })
	return counter.n, err
}

// answerLooks answers those that need wait no longer.
func (r *Recording) answerLooks() {
	header, begun := r.decoder.Header()
	for i := len(r.waiting) - 1; i >= 0; i-- {
		l := r.waiting[i]
		settled := begun && r.decoder.Settled() >= l.moment
		if !settled && time.Now().Before(l.deadline) {
			continue
		}
		r.send(r.outbox.hasRoom())
		if r.decoder.err != nil {
			return // the recording is about to stop, and WriteTo then answers itself
		}
		end := now()
		open := r.decoder.OpenRegions(end)
		stats := r.ledger.close(r.decoder.Stats(), r.ledger.decoded)
		p := progress{header: header, stats: stats, now: end, settled: r.decoder.Settled(), wanted: l.moment}
		p.stats.Duration, p.stats.Notices = time.Duration(p.now-header.Start), slices.Clone(p.stats.Notices)
		if !settled {
			markIncomplete(&p.stats, "the latest had not come within StopTimeout. "+
				"Work that is still running can hold back that of finished work")
		}
		l.answer <- r.freeze(p, open)
		r.waiting = slices.Delete(r.waiting, i, i+1)
	}
}

func (r *Recording) freezeStopped() func(io.Writer) error {
	stats, _ := r.Stop() // its caller gets the error
	r.afterStop.Lock()
	defer r.afterStop.Unlock()
	header, _ := r.decoder.Header()
	end := header.Start + int64(stats.Duration)
	return r.freeze(progress{header: header, stats: stats, now: end, wanted: never}, nil)
}

// freeze is the Keeper's, unless that has failed. Then what it returns gives the error.
func (r *Recording) freeze(p progress, open []tracing.Event) (write func(io.Writer) error) {
	err := r.outbox.failure()
	if err == nil {
		err = guarded("taking a snapshot", func() error {
			write = r.options.Keeper.freeze(p, open)
			return nil
		})
		r.failOutput(err)
	}
	if err != nil {
		return func(io.Writer) error { return err }
	}
	return write
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(data []byte) (int, error) {
	n, err := c.w.Write(data)
	if c.n += int64(n); err == nil && n < len(data) {
		err = io.ErrShortWrite
	}
	return n, err
}
