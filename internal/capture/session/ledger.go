package session

import (
	"maps"
	"unsafe"

	"github.com/gpuprof/gpuprof/tracing"
)

// counts is a number of events per domain.
type counts map[tracing.Domain]uint64

// count also counts the events that start before watermark, since reading a batch
// twice would cost as much again.
func count(events []tracing.Event, watermark int64) (c counts, late uint64) {
	c = counts{}
	for i := 0; i < len(events); { // events come in long runs of one domain
		first, domain := i, events[i].Domain
		for ; i < len(events) && same(events[i].Domain, domain); i++ {
			if events[i].Start < watermark {
				late++
			}
		}
		c[domain] += uint64(i - first)
	}
	return c, late
}

// same may be false of equal names, which only makes a run shorter.
func same(a, b tracing.Domain) bool {
	return len(a) == len(b) && unsafe.StringData(string(a)) == unsafe.StringData(string(b))
}

func (c counts) add(other counts) {
	for domain, n := range other {
		c[domain] += n
	}
}

// ledger accounts for every decoded event and item: it is delivered, or it is
// dropped.
type ledger struct {
	decoded   counts
	items     itemCounts
	refused   uint64 // events and items
	late      uint64
	watermark int64        // of the last batch that was passed on
	lost      tracing.Loss // likewise
}

// refuse books a batch for which the output had no room.
func (l *ledger) refuse(b *tracing.Batch) {
	l.book(b)
	l.refused += uint64(len(b.Events))
}

// pass books a batch that goes to the output, and completes its Lost.
func (l *ledger) pass(b *tracing.Batch, upstream tracing.Loss) counts {
	c, late := l.book(b)
	l.late += late
	l.watermark = b.Watermark
	b.Lost = upstream
	b.Lost.Dropped += l.refused
	b.Lost.Late = l.late
	l.lost = b.Lost
	return c
}

func (l *ledger) book(b *tracing.Batch) (c counts, late uint64) {
	if l.decoded == nil {
		l.decoded = counts{}
	}
	c, late = count(b.Events, l.watermark)
	l.decoded.add(c)
	return c, late
}

// close adds to the decoder's stats what became of its events.
func (l *ledger) close(stats tracing.Stats, delivered counts) tracing.Stats {
	domains := map[tracing.Domain]tracing.DomainStats{}
	maps.Copy(domains, stats.Domains)
	for domain, decoded := range l.decoded {
		d := domains[domain]
		d.Events = delivered[domain]
		d.Dropped += decoded - d.Events
		domains[domain] = d
		stats.Events += d.Events
		stats.Lost.Dropped += decoded - d.Events
	}
	stats.Domains, stats.Lost.Late = domains, l.late
	return stats
}

// empty readies a batch that was passed on for the next events.
func empty(b *tracing.Batch) {
	b.Events, b.Processes, b.Devices = b.Events[:0], b.Processes[:0], b.Devices[:0]
	b.Intervals = b.Intervals[:0]
	emptyItems(b)
}
