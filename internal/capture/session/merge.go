package session

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// longestLag is the most that a process which has gone silent holds the watermark back.
	longestLag    = int64(6 * time.Second)
	mergedNotices = 64
)

// Merger writes the recordings of several processes as one trace. It is safe for
// concurrent use.
type Merger struct {
	header tracing.Header
	packer packer
	outbox *outbox

	mu        sync.Mutex
	ledger    ledger
	sources   []*Source
	described map[any]bool  // processes and devices, which each recording repeats
	ended     tracing.Stats // the losses of the recordings that have ended
	notices   []notice
	// intervals wait for the next batch that is written.
	intervals []tracing.Interval
}

// notice is a sentence about the first of some processes, or about none.
type notice struct {
	text, first string
	others      int
}

// Source is one process's way into a Merger.
type Source struct {
	merger    *Merger
	name      string
	watermark int64
	lost      tracing.Loss
	told      []string
}

// NewMerger begins the trace.
func NewMerger(w io.Writer, h tracing.Header) *Merger {
	m := &Merger{
		header: h, described: map[any]bool{}, ended: tracing.Stats{Domains: map[tracing.Domain]tracing.DomainStats{}},
	}
	m.packer, m.outbox = toFile(w)
	m.post(new(tracing.Batch))
	return m
}

// NewSource takes the name by which notices speak of a process.
func (m *Merger) NewSource(name string) *Source {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &Source{merger: m, name: name, watermark: m.ledger.watermark}
	m.sources = append(m.sources, s)
	return s
}

func addLoss(sum *tracing.Loss, l tracing.Loss) {
	sum.Dropped += l.Dropped
	sum.Untimed += l.Untimed
	sum.Unknown = sum.Unknown || l.Unknown
}

func (m *Merger) lost() tracing.Loss {
	lost := m.ended.Lost
	for _, s := range m.sources {
		addLoss(&lost, s.lost)
	}
	return lost
}

func (m *Merger) post(b *tracing.Batch) {
	b.Intervals, m.intervals = append(b.Intervals[:0], m.intervals...), m.intervals[:0]
	p := m.outbox.newParcel()
	p.counts = m.ledger.pass(b, m.lost())
	if err := m.packer.pack(p, m.header, b); err != nil {
		m.outbox.fail(err)
	}
	m.outbox.post(p)
}

func undescribed[T comparable](m *Merger, list []T) []T {
	return slices.DeleteFunc(list, func(item T) bool {
		known := m.described[item]
		m.described[item] = true
		return known
	})
}

// Send passes on and empties a batch of the current recording, whose decoder has
// the given stats. Events for which the output has no room are dropped and counted.
func (s *Source) Send(b *tracing.Batch, stats tracing.Stats) {
	m := s.merger
	m.mu.Lock()
	defer m.mu.Unlock()
	s.watermark, s.lost = max(s.watermark, b.Watermark), stats.Lost
	for _, text := range stats.Notices {
		s.note(text)
	}
	b.Watermark = s.watermark
	for _, other := range m.sources {
		b.Watermark = min(b.Watermark, max(other.watermark, s.watermark-longestLag))
	}
	b.Watermark = max(b.Watermark, m.ledger.watermark)
	b.Processes, b.Devices = undescribed(m, b.Processes), undescribed(m, b.Devices)

	items := tracing.Batch{CodeObjects: b.CodeObjects, ThreadTraces: b.ThreadTraces}
	emptyItems(b)
	if m.outbox.hasRoom() {
		m.intervals = append(m.intervals, b.Intervals...)
	} else {
		m.ledger.refuse(b)
		b.Events = b.Events[:0]
		m.holdIntervals(b.Intervals)
	}
	lost := m.lost()
	lost.Dropped, lost.Late = lost.Dropped+m.ledger.refused, m.ledger.late
	news := lost != m.ledger.lost || len(m.intervals) > 0
	if len(b.Events)+len(b.Processes)+len(b.Devices) > 0 || news && m.outbox.hasRoom() {
		m.post(b)
	}
	sendItems(&items, m.outbox, &m.ledger)
	empty(b)
}

// holdIntervals keeps intervals until the output has room. One that ends before its
// beginning was written is forgotten, since all its events were dropped.
func (m *Merger) holdIntervals(intervals []tracing.Interval) {
	for _, in := range intervals {
		beginning := in
		beginning.End = tracing.Ongoing
		if i := slices.Index(m.intervals, beginning); i >= 0 && in.End != tracing.Ongoing {
			m.intervals = slices.Delete(m.intervals, i, i+1)
		} else {
			m.intervals = append(m.intervals, in)
		}
	}
}

// Conclude is Send for a recording's last batch.
func (s *Source) Conclude(b *tracing.Batch, stats tracing.Stats) {
	s.Send(b, stats)
	m := s.merger
	m.mu.Lock()
	defer m.mu.Unlock()
	s.lost = tracing.Loss{}
	addLoss(&m.ended.Lost, stats.Lost)
	for domain, d := range stats.Domains {
		sum := m.ended.Domains[domain]
		sum.Dropped += d.Dropped
		sum.Untimed += d.Untimed
		m.ended.Domains[domain] = sum
	}
}

// Report adds a notice about the process, and a loss.
func (s *Source) Report(text string, lost tracing.Loss) {
	s.merger.mu.Lock()
	defer s.merger.mu.Unlock()
	addLoss(&s.merger.ended.Lost, lost)
	s.note(text)
}

func (s *Source) note(text string) {
	m := s.merger
	if slices.Contains(s.told, text) || len(s.told) == mergedNotices {
		return
	}
	s.told = append(s.told, text)
	if i := slices.IndexFunc(m.notices, func(n notice) bool { return n.text == text }); i >= 0 {
		m.notices[i].others++
	} else if len(m.notices) < mergedNotices {
		m.notices = append(m.notices, notice{text: text, first: s.name})
	}
}

// Close lets the watermark go on without the process.
func (s *Source) Close() {
	s.merger.mu.Lock()
	defer s.merger.mu.Unlock()
	s.merger.sources = slices.DeleteFunc(s.merger.sources, func(other *Source) bool { return other == s })
}

// Progress returns the events and losses so far, and the error for which the
// output was given up, if it was.
func (m *Merger) Progress() (stats tracing.Stats, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, n := range m.ledger.decoded {
		stats.Events += n
	}
	stats.Events -= min(m.ledger.refused, stats.Events)
	stats.Lost = m.lost()
	stats.Lost.Dropped += m.ledger.refused
	return stats, m.outbox.failure()
}

// Close ends the trace, after every Source. It gives the output up at the deadline.
func (m *Merger) Close(duration time.Duration, notices []string, deadline time.Time) (tracing.Stats, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.intervals) > 0 {
		m.post(&tracing.Batch{Watermark: m.ledger.watermark})
	}
	m.ended.Duration, m.ended.Notices = duration, notices
	for _, n := range m.notices {
		if n.others > 0 {
			n.first += fmt.Sprintf(" and %d more", n.others)
		}
		m.ended.Notices = append(m.ended.Notices, n.first+": "+n.text)
	}
	return closeOutput(m.packer, m.outbox, &m.ledger, m.ended, true, deadline)
}
