package session

import (
	"unsafe"

	"github.com/gpuprof/gpuprof/tracing"
)

// counts is a number of events per domain.
type counts map[tracing.Domain]uint64

// count counts events by domain, and those that start before watermark. It does both at once
// because a second pass over the batch would cost as much again.
func count(events []tracing.Event, watermark int64) (c counts, late uint64) {
	c = counts{}
	// Calls and their work often alternate, and the map is slow. So the last two domains are counted outside it.
	var last, before struct {
		domain tracing.Domain
		events uint64
	}
	for i := range events {
		e := &events[i]
		if e.Start < watermark {
			late++
		}
		if !same(e.Domain, last.domain) {
			last, before = before, last
		}
		if !same(e.Domain, last.domain) {
			c.addTo(last.domain, last.events)
			last.domain, last.events = e.Domain, 0
		}
		last.events++
	}
	c.addTo(last.domain, last.events)
	c.addTo(before.domain, before.events)
	return c, late
}

// same compares addresses, which is fast. It may be false of equal names, which only costs time.
func same(a, b tracing.Domain) bool {
	return len(a) == len(b) && unsafe.StringData(string(a)) == unsafe.StringData(string(b))
}

func (c counts) addTo(domain tracing.Domain, events uint64) {
	if events > 0 {
		c[domain] += events
	}
}

func (c counts) add(other counts) {
	for domain, n := range other {
		c[domain] += n
	}
}

// tally accounts for every decoded event and item: it is delivered, or it is dropped.
type tally struct {
	decoded counts
	items   itemCounts
	// refused counts the events and items for which the output had no room.
	refused uint64
	late    uint64
	// These are of the last batch that was passed on.
	watermark int64
	lost      tracing.Loss
}

// refuse counts a batch for which the output had no room.
func (t *tally) refuse(b *tracing.Batch) {
	t.count(b)
	t.refused += uint64(len(b.Events))
}

// pass counts a batch that goes to the output, and sets its Lost.
func (t *tally) pass(b *tracing.Batch, upstream tracing.Loss) counts {
	c, late := t.count(b)
	t.late += late
	t.watermark, t.lost = b.Watermark, t.withOwn(upstream)
	b.Lost = t.lost
	return c
}

// withOwn adds the output's losses so far to those before it.
func (t *tally) withOwn(upstream tracing.Loss) tracing.Loss {
	upstream.Add(tracing.Loss{Dropped: t.refused, Late: t.late})
	return upstream
}

func (t *tally) count(b *tracing.Batch) (c counts, late uint64) {
	if t.decoded == nil {
		t.decoded = counts{}
	}
	c, late = count(b.Events, t.watermark)
	t.decoded.add(c)
	return c, late
}

// close adds to the decoder's stats what became of its events.
func (t *tally) close(upstream tracing.Stats, delivered counts) tracing.Stats {
	stats := tracing.Stats{Duration: upstream.Duration, Domains: map[tracing.Domain]tracing.DomainStats{}}
	for domain, decoded := range t.decoded {
		stats.Events += delivered[domain]
		stats.Domains[domain] = tracing.DomainStats{Events: delivered[domain]}
		stats.Lose(domain, decoded-delivered[domain], 0)
	}
	stats.Add(upstream)
	stats.Lost.Late = t.late
	return stats
}
