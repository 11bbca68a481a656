package session

import (
	"context"
	"runtime/pprof"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

func (h *Hub) startReading() {
	if h.reading {
		return
	}
	h.reading = true
	h.batches.KeepFrom(region.Ended())
	go func() {
		// In a CPU profile, this work is not that of the request that started it.
		pprof.SetGoroutineLabels(context.Background())
		for period := h.readOnce(); period > 0; period = h.readOnce() {
			time.Sleep(period)
		}
	}()
}

// readOnce reads the spool once. It returns the time until the next reading, or zero if none is needed.
func (h *Hub) readOnce() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.changed.Broadcast()
	switch {
	case h.run != nil:
		// Until Start has returned, it is not known whether its records are anyone's.
		if !h.run.starting {
			h.read()
		}
		return BusyPeriod
	case h.watch != capture.Watch{}:
		h.read()
		return IdlePeriod
	}
	h.reading = false
	h.batches.Release()
	return 0
}

// read empties the spool, and ends the subscribers whose work has all come.
func (h *Hub) read() {
	if h.reader == nil {
		h.reader = NewReader(func(failure error) capture.Decoder {
			return h.collector.NewDecoder(dispatcher{h}, failure)
		}, dispatcher{h})
		h.reader.Untrusted = h.untrusted
	}
	if h.reading {
		// The launches of the batches that have ended by now are in the spool, and so are about to be read.
		ended := region.Ended()
		defer h.batches.KeepFrom(ended)
	}
	err := Guard("the reader", func() error {
		if err := h.reader.Drain(h.collector.Spool()); err != nil || h.run == nil {
			return err
		}
		h.run.endFinished(h.reader)
		return nil
	})
	if err == nil {
		return
	}
	_ = Guard("the reader", func() error { // the first failure is the one to tell
		h.reader.Finish(err)
		// The next decoder passes over the rest of this run, and need not see what broke this one.
		h.collector.Spool().Discard()
		return nil
	})
}

// dispatcher is the hub as the reader and the decoder see it. The hub's mu is held in all its methods.
type dispatcher struct{ hub *Hub }

// current returns the run that the decoder's records are of, or nil.
func (p dispatcher) current() *run {
	if run := p.hub.run; run != nil && !run.starting && !run.ended {
		return run
	}
	return nil
}

// Send is part of Consumer.
func (p dispatcher) Send(b *tracing.Batch, d capture.Decoder) {
	if run := p.current(); run != nil {
		run.send(b, d)
	}
}

// End is part of Consumer.
func (p dispatcher) End(b *tracing.Batch, d capture.Decoder, failure error) {
	run := p.current()
	if run == nil {
		return
	}
	run.ended = true
	run.processes = append(run.processes, b.Processes...)
	run.devices = append(run.devices, b.Devices...)
	for _, s := range run.subscribers {
		run.sendLast(s, b, d)
		s.fail(failure)
	}
	run.subscribers = nil
	run.keepRegions()
}

// each visits the subscribers that have begun.
func (p dispatcher) each(visit func(*Recording)) {
	if run := p.current(); run != nil {
		for _, s := range run.subscribers {
			if s.started {
				visit(s)
			}
		}
	}
}

// Launched is part of capture.Observer.
func (p dispatcher) Launched(id uint64, time int64) {
	if run := p.current(); run != nil {
		run.newestID = max(run.newestID, id)
	}
	p.each(func(s *Recording) { s.span.note(id, time) })
}

// Expect is part of capture.Observer.
func (p dispatcher) Expect(id uint64, domain tracing.Domain, change int) {
	p.each(func(s *Recording) { s.expect(id, domain, change) })
}

// Untimed is part of capture.Observer.
func (p dispatcher) Untimed(id uint64, domain tracing.Domain) {
	p.each(func(s *Recording) { s.noteUntimed(id, domain) })
}

// DomainNotice is part of capture.Observer.
func (p dispatcher) DomainNotice(domain tracing.Domain, n tracing.Notice) {
	if run := p.current(); run != nil {
		run.domainNotices[domain] = n
	}
	p.each(func(s *Recording) { s.noteDomain(domain, n) })
}

// Regions is part of capture.Observer.
func (p dispatcher) Regions() *region.Timeline {
	if run := p.current(); run != nil {
		return run.regions
	}
	return nil
}
