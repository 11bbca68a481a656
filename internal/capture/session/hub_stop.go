package session

import (
	"slices"
	"time"
)

// adjust stops the collector if no subscriber takes launches any more. Otherwise it takes out of
// the plan what only ended subscribers asked for. It needs control.
func (h *Hub) adjust() {
	switch {
	case h.run == nil:
	case slices.ContainsFunc(h.run.subscribers, (*Recording).takesLaunches):
		_ = h.update(false) // a collector that records too much harms no result
	default:
		h.stop()
	}
}

// lastReads is how often the spool is read for a run's last record. A thread that was
// preempted in the middle of a record hides those behind it.
const lastReads = 50

// stop ends the run, and with it every subscriber that is left.
func (h *Hub) stop() {
	run := h.run
	run.stopping, run.deadline = true, time.Now()
	for _, s := range run.subscribers {
		if s.deadline.After(run.deadline) {
			run.deadline = s.deadline
		}
	}
	if run.regions != nil {
		run.regions.Stop()
	}
	h.controlDeadline = run.deadline.Add(leastGrace)
	last := slices.Clone(run.subscribers)
	err := h.call("stopping the collector", func() error {
		h.collector.Stop(max(time.Until(run.deadline), 0))
		return nil
	})
	for _, s := range last {
		s.fail(err)
	}
	h.read()
	for i := 0; i < lastReads && !run.ended; i++ {
		h.changed.Wait()
	}
	if !run.ended {
		h.reader.Finish(nil)
	}
	h.read()
	h.run, h.reader.SaveSpool = nil, nil
}

// leave closes a subscriber to new launches. It returns when that has ended and the collector has been
// adjusted, or at the latest when the grace after the subscriber's deadline is over.
func (h *Hub) leave(r *Recording, grace time.Duration) error {
	// The collector is called on another goroutine, because it may never return.
	closed, adjusted := make(chan struct{}), false
	go func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		// A run's only subscriber needs no boundary of its own, if the collector can be stopped at once.
		r.close(r.shared || h.controlled, h.reader.Decoder())
		close(closed)
		h.adjustWhenFree()
		for !r.ended {
			h.changed.Wait()
		}
		h.adjustWhenFree()
		adjusted = true
		h.changed.Broadcast()
	}()
	<-closed

	h.mu.Lock()
	defer h.mu.Unlock()
	limit := r.deadline.Add(grace)
	for !adjusted {
		if r.ended && h.run != nil && h.run.stopping && len(h.run.subscribers) > 0 {
			return nil // the collector is waiting for the work of others, who may be more patient
		}
		if time.Now().After(limit) {
			return h.abandon(r)
		}
		h.waitUntil(limit)
	}
	return nil
}

// adjustWhenFree waits for control, however long that takes, and adjusts the collector.
func (h *Hub) adjustWhenFree() {
	for h.controlled {
		h.changed.Wait()
	}
	_ = h.takeControl() // it is free
	defer h.giveControl()
	h.adjust()
}

// abandon is for a subscriber whose Stop has run out of time. Unless that has ended by
// itself, the collector is stuck, and the run ends with what has come so far.
func (h *Hub) abandon(r *Recording) error {
	if r.ended {
		return nil
	}
	defer h.changed.Broadcast()
	h.read()
	if r.ended {
		return nil
	}
	h.reader.Finish(nil)
	return errVendorStuck
}
