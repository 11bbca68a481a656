package session

import (
	"slices"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

var errExclusive = capture.Errorf(capture.ErrBusy, "profiler: this process is recording already, and a recording "+
	"with counters, PC sampling or thread trace must be the only one: stop the other first")

// run is the time from a start of the collector to its stop. The hub's mu guards it.
type run struct {
	// subscribers are those that have not ended.
	subscribers []*Recording
	// request is what the collector was last told, and updateFailed says that it did not take all of it.
	request      capture.Request
	updateFailed bool

	// describe says that a subscriber has just joined that wants the objects that exist.
	describe bool

	// starting and stopping say that the collector is doing so. At the deadline it gives up waiting for the GPU.
	starting, stopping bool
	deadline           time.Time
	// ended says that the decoder has finished, or failed.
	ended bool

	// These are kept for the subscribers that join later.
	processes []tracing.Process
	devices   []tracing.Device
	newestID  uint64
	// domainNotices has the decoder's notices about the domains of the current plan.
	domainNotices map[tracing.Domain]tracing.Notice

	// regions is nil while no subscriber wants ranges.
	regions *region.Timeline
}

func (run *run) isExclusive() bool { return run.request.UsesHardware() }

// admits returns an error if a subscriber would change what the others get.
func (run *run) admits(r *Recording) error {
	mine := r.filter.view.KernelMode
	for _, other := range run.subscribers {
		theirs := other.filter.view.KernelMode
		if mine != "" && theirs != "" && mine != theirs {
			return capture.Errorf(capture.ErrBusy, "profiler: this process is recording already, with kernels timed "+
				"through %s, and cannot also time them through %s: stop the other recording first", theirs, mine)
		}
	}
	return nil
}

func (run *run) remove(r *Recording) {
	run.subscribers = slices.DeleteFunc(run.subscribers, func(s *Recording) bool { return s == r })
}

// keepRegions has profiler.Do report its regions for as long as some subscriber wants them.
func (run *run) keepRegions() {
	wanted := slices.ContainsFunc(run.subscribers, func(s *Recording) bool { return s.filter.wantsRanges() })
	switch {
	case wanted && run.regions == nil:
		run.regions = region.Record(now)
	case !wanted && run.regions != nil:
		run.regions.Stop()
		run.regions = nil
	}
}

// send gives each subscriber its share of a batch.
func (run *run) send(b *tracing.Batch, d capture.Decoder) {
	run.processes = append(run.processes, b.Processes...)
	run.devices = append(run.devices, b.Devices...)
	header, begun := d.Header()
	if !begun {
		return
	}
	stats := d.Stats()
	if len(run.subscribers) == 1 {
		run.subscribers[0].take(b, run, header, stats, false)
		return
	}
	// Encoding is the costly part, and a spool that waited for several in turn could overflow.
	var group sync.WaitGroup
	for _, s := range run.subscribers {
		group.Go(func() { s.take(b, run, header, stats, false) })
	}
	group.Wait()
}

// endFinished ends the subscribers that have been stopped, and have no more to wait for.
func (run *run) endFinished(reader *Reader) {
	for _, s := range slices.Clone(run.subscribers) {
		if !s.closed || !s.shared {
			continue
		}
		// The collector's own stop gets more out of the vendor's library than waiting does.
		if run.stopping && !s.deadline.Before(run.deadline) {
			continue
		}
		overdue := s.isOverdue(reader.Decoder())
		if !overdue && !s.hasAllWork(reader.Decoder()) {
			continue
		}
		// Only a batch tells the subscriber when its last launch returned, so the check is repeated after this.
		reader.Flush()
		d := reader.Decoder()
		open := tracing.Batch{Events: d.Unfinished(s.span.until.time), Watermark: s.watermark}
		launching := slices.ContainsFunc(open.Events, s.isOwnLaunch)
		if !overdue && (launching || !s.hasAllWork(d)) {
			continue
		}
		run.sendLast(s, &open, d)
		run.remove(s)
		if launching {
			markIncomplete(&s.stats, "a launch call had not returned when the recording ended")
		}
		if !s.isSettled(d) {
			markIncomplete(&s.stats, heldBack)
		}
	}
}

// sendLast ends a subscriber with its last events.
func (run *run) sendLast(s *Recording, b *tracing.Batch, d capture.Decoder) {
	header, begun := d.Header()
	stats := d.Stats()
	if begun {
		s.take(b, run, header, stats, true)
	}
	s.end(stats)
}
