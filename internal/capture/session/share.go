package session

import (
	"maps"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// settleTime is how long the records of finished work may take to come, since a collector that goes on
// running flushes them only about ten times a second. It is less than leastGrace.
const settleTime = int64(250 * time.Millisecond)

// share holds the counts that tell a recording's losses from those of the others in its run.
//
// Work that is never timed has a launch, and so an owner. A dropped record has neither, so it
// counts for every recording that was running and wanted its domain.
type share struct {
	// before holds the run's losses from before the recording began to share it.
	before tracing.Stats
	// owned holds the losses that are surely the recording's: all those of the time when it was
	// alone, and since then its records that came without times.
	owned tracing.Stats
	// aboutFilter holds the notices about the domains that its filter names.
	aboutFilter tracing.Stats
	// dueKernels and dueCopies count the records of its work that have yet to come.
	dueKernels, dueCopies int64
	// lastReturn is when the last of its launch calls returned.
	lastReturn int64
}

func (s *share) countFrom(run tracing.Stats) {
	s.before = tracing.Stats{Lost: run.Lost, Domains: maps.Clone(run.Domains)}
}

// beginSharing is for a recording that may have had the run to itself. The losses that it has reported stay.
func (r *Recording) beginSharing(d capture.Decoder) {
	if r.shared {
		return
	}
	r.shared = true
	r.countFrom(d.Stats())
	r.owned = tracing.Stats{}
	r.owned.Add(r.before)
}

func (s *share) noteReturns(events []tracing.Event) {
	for i := range events {
		if e := &events[i]; e.Flags&(tracing.Launch|tracing.Unfinished) == tracing.Launch {
			s.lastReturn = max(s.lastReturn, e.End)
		}
	}
}

func (r *Recording) isOwnLaunch(e tracing.Event) bool {
	return e.Flags&tracing.Launch != 0 && r.span.has(e.Start) && r.filter.ruleOf(&e).Launches
}

func (r *Recording) expect(id uint64, domain tracing.Domain, change int) {
	switch {
	case !r.span.hasWork(id, r.span.from.time):
	case domain == tracing.Kernel:
		r.dueKernels += int64(change)
	default:
		r.dueCopies += int64(change)
	}
}

func (r *Recording) noteUntimed(id uint64, domain tracing.Domain) {
	if r.filter.domains[domain] && (id == 0 || r.span.hasWork(id, r.span.from.time)) {
		r.owned.Lose(domain, 0, 1)
	}
}

func (r *Recording) noteDomain(domain tracing.Domain, n tracing.Notice) {
	if _, named := itemsOf(r.options.Trace)[domain]; named {
		r.aboutFilter.Lost.Add(tracing.Loss{Unknown: n.Code == tracing.NoticeIncomplete})
		r.aboutFilter.AddNotices(n)
	}
}

// lossesOf returns the recording's part of the run's losses so far, with the notices that concern it.
func (r *Recording) lossesOf(run tracing.Stats) tracing.Stats {
	run.Add(r.aboutFilter) // this changes only the copy, since aboutFilter has no domains
	if !r.shared {
		return run
	}
	own := tracing.Stats{Lost: tracing.Loss{Unknown: run.Lost.Unknown}}
	own.Add(r.owned)
	ofNoDomain := run.Lost.Dropped - r.before.Lost.Dropped
	for domain, d := range run.Domains {
		dropped := d.Dropped - r.before.Domains[domain].Dropped
		ofNoDomain -= dropped
		if r.filter.domains[domain] {
			own.Lose(domain, dropped, 0)
		}
	}
	own.Lose("", ofNoDomain, 0)
	for _, n := range run.AllNotices() {
		ofOthers := n.Code == tracing.NoticeDropped && own.Lost.Dropped == 0 ||
			n.Code == tracing.NoticeUntimed && own.Lost.Untimed == 0
		if !ofOthers {
			own.AddNotices(n)
		}
	}
	return own
}

// missing returns how many records of a domain's work are due, and cannot have been dropped.
func (r *Recording) missing(own tracing.Stats, domain tracing.Domain, due int64) uint64 {
	if !r.filter.domains[domain] {
		return 0
	}
	dropped := own.Lost.Dropped
	for other, d := range own.Domains {
		if other != domain {
			dropped -= d.Dropped
		}
	}
	return uint64(max(due-int64(dropped), 0))
}

// isSettled reports whether the vendor holds no finished work of a recording that has been closed.
func (r *Recording) isSettled(d capture.Decoder) bool {
	// If none of its events pass through the vendor's buffers, it waits only for the last exits of calls.
	if (len(r.filter.domains) == 0 || r.filter.view.Unbuffered) && r.hasHadSettleTime() {
		return true
	}
	return d.Settled() >= max(r.span.until.time, r.lastReturn)
}

func (r *Recording) hasHadSettleTime() bool { return now()-r.closedAt > settleTime }

// isOverdue reports whether a recording that has been closed must end without the rest of its work.
// Its deadline is for work that is still running: finished work gets the time that it needs to come.
func (r *Recording) isOverdue(d capture.Decoder) bool {
	return time.Now().After(r.deadline) && (r.isSettled(d) || r.hasHadSettleTime())
}

func (r *Recording) hasAllWork(d capture.Decoder) bool {
	if !r.isSettled(d) {
		return false
	}
	own := r.lossesOf(d.Stats())
	return r.missing(own, tracing.Kernel, r.dueKernels)+r.missing(own, tracing.Copy, r.dueCopies) == 0
}

// finalLosses is lossesOf for a recording that waits no longer for its work.
func (r *Recording) finalLosses(run tracing.Stats) tracing.Stats {
	own := r.lossesOf(run)
	if !r.shared {
		own.Domains = maps.Clone(own.Domains)
		return own
	}
	r.owned.Lose(tracing.Kernel, 0, r.missing(own, tracing.Kernel, r.dueKernels))
	r.owned.Lose(tracing.Copy, 0, r.missing(own, tracing.Copy, r.dueCopies))
	return r.lossesOf(run)
}
