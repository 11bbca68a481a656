// Package session moves events from a backend's spool to the user's output,
// in bounded memory, and accounts for each one that does not get there.
package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// Options is a checked configuration.
type Options struct {
	capture.Request
	// At most one of Output, OnBatch and Keeper is set.
	Output  io.Writer
	OnBatch func(*tracing.Batch)
	Keeper  Keeper
	// StopTimeout is how long Stop waits for the GPU.
	StopTimeout time.Duration
	// SaveSpool, if set, is given the raw records, which package replay reads.
	SaveSpool func([]byte)
}

const (
	// The spool holds about 25 ms of the fastest graph replays.
	readPeriod = 4 * time.Millisecond
	lastLooks  = 50
	// batchAge is the longest that events wait for their batch to fill.
	batchAge = 200 * time.Millisecond
	// leastGrace is the least time that the vendor, and then the output, each
	// get to finish once the wait for the GPU is over.
	leastGrace = time.Second
)

var (
	errCallRunning = fmt.Errorf("a callback was still running when the time to stop ran out: %w",
		os.ErrDeadlineExceeded)
	errVendorStuck = fmt.Errorf("the vendor's library had not stopped when the time ran out: %w",
		os.ErrDeadlineExceeded)
)

// Recording is safe for concurrent use.
type Recording struct {
	options Options
	session capture.Session
	guard   *callGuard
	packer  packer
	outbox  *outbox

	// These belong to the reading goroutine until done is closed.
	decoder guardedDecoder
	batch   tracing.Batch
	sent    time.Time
	ledger  ledger
	waiting []look

	looks     chan look
	stopped   atomic.Int64 // when Stop was called, or never
	afterStop sync.Mutex   // guards the Keeper once Stop has returned

	last chan struct{} // closed when the spool will get no more records
	done chan struct{}
	stop func() (tracing.Stats, error)
}

// Start begins a recording on a backend that is open.
func Start(b backend.Backend, o Options) (*Recording, error) {
	r := &Recording{
		options: o, guard: new(callGuard),
		looks: make(chan look), last: make(chan struct{}), done: make(chan struct{}),
	}
	r.stopped.Store(never)
	switch {
	case o.Output != nil:
		r.packer, r.outbox = toFile(o.Output)
	case o.OnBatch != nil:
		r.packer, r.outbox = toFunction(o.OnBatch)
	case o.Keeper != nil:
		r.packer, r.outbox = keeperPacker{r}, newOutbox(functionBacklog, func(*parcel) error { return nil })
	default:
		r.packer, r.outbox = toFunction(func(*tracing.Batch) {})
	}
	err := guarded("starting the collector", func() (err error) {
		r.session, err = b.Start(r.guard.protect(o.Request))
		return err
	})
	if err != nil {
		return nil, err
	}
	r.decoder.try(func() { r.decoder.inner = r.session.Decoder() })
	r.stop = sync.OnceValues(r.finish)
	go r.read()
	return r, nil
}

// read is the reading goroutine. If it fails it stops the recording, so that the
// program pays no longer for records that nobody reads.
func (r *Recording) read() {
	defer close(r.done)
	// In a CPU profile, this work is not that of the request that called Start.
	pprof.SetGoroutineLabels(context.Background())
	r.decoder.fail(guarded("the reader", r.follow))
	if r.decoder.err == nil {
		return
	}
	go r.Stop() //nolint:errcheck // the user's own call gets the same error

	_ = guarded("the reader", r.discard) // the first failure is the one to tell
}

// discard keeps room in the spool, without which the collector would be slow to stop.
func (r *Recording) discard() error {
	for {
		select {
		case <-time.After(readPeriod):
			r.session.Spool().Discard()
		case <-r.last:
			r.session.Spool().Discard()
			return nil
		}
	}
}

// follow decodes the spool until the recording ends or fails.
func (r *Recording) follow() error {
	ticker := time.NewTicker(readPeriod)
	defer ticker.Stop()
	r.emptySpool() // until the header is out, a process that is killed leaves no trace
	for r.decoder.err == nil {
		select {
		case <-ticker.C:
			r.emptySpool()
			r.answerLooks()
		case l := <-r.looks:
			r.waiting = append(r.waiting, l)
		case <-r.last:
			// A thread that was preempted in the middle of a record hides those behind it.
			for range lastLooks {
				r.emptySpool()
				if r.decoder.Ended() || r.decoder.err != nil {
					break
				}
				<-ticker.C
			}
			return r.decoder.err
		}
	}
	return r.decoder.err
}

func (r *Recording) emptySpool() {
	ring := r.session.Spool()
	// What arrives meanwhile waits for the next turn: chasing the writers would
	// only fight them for cache lines.
	for left := ring.Backlog(); r.decoder.err == nil && !r.decoder.Ended(); {
		records := ring.Peek()
		n, _ := r.decoder.Decode(records, &r.batch) // it keeps its error
		if r.options.SaveSpool != nil {
			r.options.SaveSpool(records[:n])
		}
		ring.Release(n)
		if n < len(records) || len(r.batch.Events) >= capture.BatchEvents || hasItems(&r.batch) ||
			time.Since(r.sent) > batchAge {
			r.send(r.outbox.hasRoom())
		}
		if left -= n; left <= 0 || len(records) == 0 {
			return
		}
	}
}

// send passes the batch on. Without room it drops the events; the items have
// backlogs of their own.
func (r *Recording) send(room bool) {
	header, begun := r.decoder.Header()
	if !begun {
		return
	}
	r.sent = time.Now()
	items := tracing.Batch{CodeObjects: r.batch.CodeObjects, ThreadTraces: r.batch.ThreadTraces}
	emptyItems(&r.batch)
	if !room {
		r.ledger.refuse(&r.batch)
		r.batch.Events = r.batch.Events[:0]
	}
	// Processes and devices wait for the next batch, unless an item needs them.
	if room || hasItems(&items) && len(r.batch.Processes)+len(r.batch.Devices) > 0 {
		r.sendEvents(header)
	}
	sendItems(&items, r.outbox, &r.ledger)
}

func (r *Recording) sendEvents(header tracing.Header) {
	p := r.outbox.newParcel()
	p.counts = r.ledger.pass(&r.batch, r.decoder.Stats().Lost)
	if r.outbox.failure() == nil {
		r.failOutput(guarded("storing the events", func() error { return r.packer.pack(p, header, &r.batch) }))
	}
	r.outbox.post(p)
	empty(&r.batch)
}

// failOutput ends the recording after a failure of its packer or Keeper, which is not used again.
func (r *Recording) failOutput(err error) {
	if err != nil {
		r.outbox.fail(err)
		r.decoder.fail(err)
	}
}

// Stop ends the recording. Every call returns the same.
func (r *Recording) Stop() (tracing.Stats, error) { return r.stop() }

func (r *Recording) finish() (tracing.Stats, error) {
	r.stopped.Store(now())
	grace := max(r.options.StopTimeout, leastGrace)
	stuck := r.stopSession(r.options.StopTimeout + grace)

	deadline := time.Now().Add(grace)
	var stats tracing.Stats
	var outputErr error
	failure := guarded("finishing the output", func() error {
		r.decoder.Finish(&r.batch)
		r.send(true)
		_, begun := r.decoder.Header()
		stats, outputErr = closeOutput(r.packer, r.outbox, &r.ledger, r.decoder.Stats(), begun, deadline)
		if r.options.Keeper != nil && outputErr == nil {
			stats.AddNotices(r.options.Keeper.notices()...)
		}
		return nil
	})
	if failure != nil {
		r.failOutput(failure)
		stats = r.decoder.Stats()
	}
	if errors.Is(outputErr, r.decoder.err) {
		outputErr = nil // it is told once
	}
	return stats, errors.Join(stuck, r.decoder.err, outputErr, r.guard.close(deadline))
}

// stopSession stops the collector and the reader. If the vendor blocks, the
// backend stays busy until it returns.
func (r *Recording) stopSession(limit time.Duration) error {
	stopped := make(chan error, 1)
	go func() {
		stopped <- guarded("stopping the collector", func() error {
			r.session.Stop(r.options.StopTimeout)
			return nil
		})
	}()
	select {
	case err := <-stopped:
		close(r.last)
		<-r.done
		r.decoder.fail(err)
		return r.release()
	case <-time.After(limit):
		close(r.last)
		<-r.done
		go func() {
			<-stopped
			_ = r.release() // Stop has returned, so nobody is left to tell
		}()
		return errVendorStuck
	}
}

func (r *Recording) release() error {
	return guarded("releasing the collector", func() error {
		r.session.Release()
		return nil
	})
}
