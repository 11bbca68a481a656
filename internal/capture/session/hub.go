// Package session takes events from a collector's spool to any number of recordings, in bounded
// memory, and accounts for each one that does not get there.
//
// A Reader decodes a spool. In the library its consumer is the Hub, which gives each Recording
// its share. Under gpuprof record there is a Reader for each process, and a Merger joins them.
// Under gpuprof serve each process has a Hub, and a Group gives each of its recordings a Merger.
package session

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

var (
	errVendorStuck = fmt.Errorf("the vendor's library had not stopped when the time ran out: %w",
		os.ErrDeadlineExceeded)
	errStillStuck = capture.Errorf(capture.ErrBusy,
		"profiler: the vendor's library is stuck in a call for an earlier recording")
)

// longestCall is longer than the collector should take to start or to change its plan.
const longestCall = 10 * time.Second

// Hub shares a collector among subscribers, each with its own filter, start, stop, output and
// losses. The collector runs the union of their requests, from the first one's start to the last
// one's stop. A Hub is safe for concurrent use.
type Hub struct {
	collector capture.Collector
	// untrusted is as in Reader.
	untrusted bool

	// mu guards all below, and the state of every subscriber that has not ended. It is held
	// while the spool is read, and never across a call that can block in the vendor's library.
	mu sync.Mutex
	// changed is signalled after each reading of the spool, and when control is given back.
	changed sync.Cond
	// controlled says that some goroutine has the right to call the collector. If it has not given
	// that back by controlDeadline, the vendor's library is taken to be stuck.
	controlled      bool
	controlDeadline time.Time

	reader *Reader
	// reading says that the goroutine that reads the spool is running.
	reading bool
	// batches keeps, while that goroutine runs, the requests of the batches that it has yet to read.
	batches region.Hold
	// watch is the subscription that lasts as long as the process. It takes no events: reading
	// the spool is what keeps the decoders' history. It is zero if the collector ignores it.
	watch capture.Watch
	// run is nil while the collector is not recording.
	run *run
	// closed says that the collector's process has left its group.
	closed bool

	// heap has its own locks.
	heap heapSlot
}

var hubs sync.Map // by collector

// HubOf returns the one hub of a collector, whose backend must be open.
func HubOf(c capture.Collector) *Hub {
	hub, _ := hubs.LoadOrStore(c, newHub(c))
	return hub.(*Hub)
}

func newHub(c capture.Collector) *Hub {
	h := &Hub{collector: c}
	h.changed.L = &h.mu
	return h
}

// Watch adds to what the collector notes for as long as the process lives.
func (h *Hub) Watch(more capture.Watch) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.takeControl(); err != nil {
		return err
	}
	defer h.giveControl()
	before := h.watch
	watch := capture.Watch{Captures: before.Captures || more.Captures, Modules: before.Modules || more.Modules}
	if watch == before {
		return nil
	}
	if h.run != nil && h.run.isExclusive() {
		return errExclusive
	}
	var matters bool
	err := h.call("watching", func() (err error) {
		if _, err := h.collector.Check(capture.Request{Watch: watch}); err != nil {
			return err
		}
		matters, err = h.collector.Watch(watch)
		return err
	})
	if err != nil || !matters {
		return err
	}
	h.watch = watch
	if h.run != nil {
		if err := h.update(true); err != nil {
			h.watch = before
			return err
		}
	}
	h.startReading()
	return nil
}

// Start begins a recording.
func (h *Hub) Start(o Options) (*Recording, error) {
	r := newRecording(h, o)
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.takeControl(); err != nil {
		return nil, err
	}
	defer h.giveControl()
	if h.closed {
		return nil, ErrEnded
	}
	h.adjust() // a run that has failed may not have been stopped yet
	if h.run != nil && h.Heap() != nil && r.request.UsesHardware() {
		return nil, errHeapRuns
	}
	if h.run != nil && (h.run.isExclusive() || r.request.UsesHardware()) {
		return nil, errExclusive
	}
	err := h.check(r)
	if err != nil {
		return nil, err
	}
	if h.run != nil && h.run.ended {
		h.adjust() // it failed during the check
	}
	if h.run == nil {
		err = h.begin(r)
	} else {
		err = h.join(r)
	}
	if err != nil {
		r.guard.closed.Store(true) // the collector may still have its listeners
		return nil, err
	}
	return r, nil
}

// check gives a recording its filter, unless the collector refuses its request. It needs mu and control.
func (h *Hub) check(r *Recording) error {
	return h.call("starting the collector", func() error {
		view, err := h.collector.Check(r.request)
		r.filter = newEventFilter(view, r.options.Stacks)
		return err
	})
}

// WhileNotReading runs f while the spool and the decoder are left alone.
func (h *Hub) WhileNotReading(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

// takeControl waits for the right to call the collector. It needs mu, as do the methods below that do not lock it.
func (h *Hub) takeControl() error {
	for h.controlled {
		if time.Now().After(h.controlDeadline) {
			return errStillStuck
		}
		h.waitUntil(h.controlDeadline)
	}
	h.controlled, h.controlDeadline = true, time.Now().Add(longestCall)
	return nil
}

func (h *Hub) giveControl() {
	h.controlled = false
	h.changed.Broadcast()
}

// waitUntil waits for a change, or for the deadline. Between runs, there is no reader to signal regularly.
func (h *Hub) waitUntil(deadline time.Time) {
	timer := time.AfterFunc(time.Until(deadline), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.changed.Broadcast()
	})
	defer timer.Stop()
	h.changed.Wait()
}

// call runs f without mu, so that the spool is read meanwhile. It needs control.
func (h *Hub) call(what string, f func() error) error {
	h.mu.Unlock()
	defer h.mu.Lock()
	return Guard(what, f)
}

// begin starts a run for its first subscribers.
func (h *Hub) begin(first ...*Recording) error {
	h.read() // this makes room for the first records
	run := &run{subscribers: first, starting: true, domainNotices: map[tracing.Domain]tracing.Notice{}}
	h.run = run
	run.request = run.union(h.watch)
	err := h.call("starting the collector", func() error { return h.collector.Start(run.request) })
	if err != nil {
		// The collector may have written the first records of a run that has no last one.
		h.run = nil
		h.read()
		h.reader.Finish(nil)
		return err
	}
	run.starting = false
	for _, r := range first {
		r.started, r.shared = true, len(first) > 1
	}
	run.keepRegions()
	h.reader.SaveSpool = first[0].options.SaveSpool
	h.startReading()
	return nil
}

// join adds a subscriber to the run.
func (h *Hub) join(r *Recording) error {
	run := h.run
	if err := run.admits(r); err != nil {
		return err
	}
	for _, s := range run.subscribers {
		s.beginSharing(h.reader.Decoder())
	}
	r.shared = true
	run.subscribers = append(run.subscribers, r)
	r.guard.joinLate()
	if err := h.update(len(r.request.Listeners) > 0); err != nil {
		run.remove(r)
		_ = h.update(true) // the first failure is the one to tell
		return err
	}
	if run.ended {
		return cmp.Or(r.failure, errStillStuck)
	}
	r.startWithin(run, h.reader.Decoder())
	h.reader.Flush()
	if r.filter.describesObjects() {
		// The subscriber has begun either way, and would only lack the objects that are older.
		run.describe = true
		_ = h.update(true)
		run.describe = false
	}
	return nil
}

// update has the collector run the union of the subscribers' requests. Unless forced, it does
// nothing if that looks like the last one, and the collector took that.
func (h *Hub) update(force bool) error {
	run := h.run
	request := run.union(h.watch)
	if force || run.updateFailed || !isSamePlan(request, run.request) {
		run.request = request
		clear(run.domainNotices) // the decoder gives them anew for each plan
		err := h.call("changing the plan", func() error { return h.collector.Update(request) })
		run.updateFailed = err != nil
		if err != nil {
			return err
		}
	}
	run.keepRegions()
	return nil
}
