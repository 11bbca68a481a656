package session

import (
	"fmt"
	"io"
	"maps"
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

// Merger writes the runs of several processes as one trace. It is safe for concurrent use.
type Merger struct {
	header tracing.Header
	// sendsAll says that the output gets a batch even if that has no news, as it does from a hub.
	sendsAll bool

	mu      sync.Mutex
	output  *output
	sources []*Source
	// described has the processes and devices so far, which each run repeats.
	described map[any]bool
	// unsent has the processes, devices, intervals and exits that wait for room in the output.
	unsent tracing.Batch
	// ended has the losses of the runs that have ended.
	ended   tracing.Stats
	notices []sharedNotice
	closed  bool
}

// sharedNotice is a notice about the first of some processes.
type sharedNotice struct {
	tracing.Notice
	first  string
	others int
}

// Source is one process's way into a Merger.
type Source struct {
	merger    *Merger
	name      string
	watermark int64
	// lost and domains are of the current run, and told has the notices of all.
	lost    tracing.Loss
	domains map[tracing.Domain]tracing.DomainStats
	told    tracing.Stats
}

// NewMerger begins the trace.
func NewMerger(w io.Writer, h tracing.Header) *Merger {
	m := newMerger(toFile(w), h)
	m.send(tracing.Batch{}, true)
	return m
}

func newMerger(o *output, h tracing.Header) *Merger {
	return &Merger{header: h, output: o, described: map[any]bool{}}
}

// NewSource takes the name by which notices speak of a process.
func (m *Merger) NewSource(name string) *Source {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &Source{merger: m, name: name, watermark: m.output.tally.watermark}
	m.sources = append(m.sources, s)
	return s
}

func (m *Merger) lost() tracing.Loss {
	lost := m.ended.Lost
	for _, s := range m.sources {
		lost.Add(s.lost)
	}
	return lost
}

// losses is lost, with the share of each domain.
func (m *Merger) losses() (all tracing.Stats) {
	all.Add(tracing.Stats{Lost: m.ended.Lost, Domains: m.ended.Domains})
	for _, s := range m.sources {
		all.Add(tracing.Stats{Lost: s.lost, Domains: s.domains})
	}
	return all
}

// send gives the output a batch, with all that is unsent.
func (m *Merger) send(b tracing.Batch, force bool) {
	b.Processes, b.Devices, b.Intervals = m.unsent.Processes, m.unsent.Devices, m.unsent.Intervals
	b.Exits = m.unsent.Exits
	_ = m.output.send(m.header, &b, m.lost(), force) // Progress and Close report the failure
	m.unsent = tracing.Batch{Processes: b.Processes, Devices: b.Devices, Intervals: b.Intervals, Exits: b.Exits}
}

func undescribed[T comparable](m *Merger, list []T) []T {
	return slices.DeleteFunc(list, func(item T) bool {
		known := m.described[item]
		m.described[item] = true
		return known
	})
}

// Send passes on a batch of the current run, whose decoder has the given stats. Events for
// which the output has no room are dropped and counted.
func (s *Source) Send(b *tracing.Batch, stats tracing.Stats) {
	m := s.merger
	m.mu.Lock()
	defer m.mu.Unlock()
	s.watermark, s.lost = max(s.watermark, b.Watermark), stats.Lost
	s.domains = maps.Clone(stats.Domains)
	for _, n := range stats.AllNotices() {
		s.note(n)
	}

	b.Watermark = s.watermark
	for _, other := range m.sources {
		b.Watermark = min(b.Watermark, max(other.watermark, s.watermark-longestLag))
	}
	b.Watermark = max(b.Watermark, m.output.tally.watermark)

	m.unsent.Processes = append(m.unsent.Processes, undescribed(m, b.Processes)...)
	m.unsent.Devices = append(m.unsent.Devices, undescribed(m, b.Devices)...)
	if m.output.queue.hasRoom() {
		m.unsent.Intervals = append(m.unsent.Intervals, b.Intervals...)
	} else {
		m.holdIntervals(b.Intervals)
	}
	hasNews := m.hasUnsent() || m.output.tally.withOwn(m.lost()) != m.output.tally.lost
	if m.sendsAll || hasNews || len(b.Events) > 0 || hasItems(b) {
		m.send(*b, false)
	}
}

func (m *Merger) hasUnsent() bool {
	return len(m.unsent.Processes)+len(m.unsent.Devices)+len(m.unsent.Intervals)+len(m.unsent.Exits) > 0
}

// holdIntervals keeps intervals until the output has room. One that ends before its
// beginning was written is forgotten, since all its events were dropped.
func (m *Merger) holdIntervals(intervals []tracing.Interval) {
	for _, in := range intervals {
		beginning := in
		beginning.End = tracing.Ongoing
		if i := slices.Index(m.unsent.Intervals, beginning); i >= 0 && in.End != tracing.Ongoing {
			m.unsent.Intervals = slices.Delete(m.unsent.Intervals, i, i+1)
		} else {
			m.unsent.Intervals = append(m.unsent.Intervals, in)
		}
	}
}

// Conclude is Send for a run's last batch.
func (s *Source) Conclude(b *tracing.Batch, stats tracing.Stats) {
	s.Send(b, stats)
	s.merger.mu.Lock()
	defer s.merger.mu.Unlock()
	s.lost, s.domains = tracing.Loss{}, nil
	s.merger.ended.Add(tracing.Stats{Lost: stats.Lost, Domains: stats.Domains})
}

// SendExit passes on the exit of the process, after its last batch.
func (s *Source) SendExit(exit tracing.ProcessExit) {
	m := s.merger
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.unsent.Exits = append(m.unsent.Exits, exit)
		m.send(tracing.Batch{Watermark: m.output.tally.watermark}, false)
	}
}

// Report adds a notice about the process, and a loss.
func (s *Source) Report(text string, lost tracing.Loss) {
	code := tracing.NoticeNotRecorded
	switch {
	case lost.Unknown:
		code = tracing.NoticeIncomplete
	case lost.Dropped > 0:
		code = tracing.NoticeDropped
	}
	s.merger.mu.Lock()
	defer s.merger.mu.Unlock()
	s.merger.ended.Lost.Add(lost)
	s.note(tracing.Notice{Code: code, Text: text})
}

// Note adds a notice about the process.
func (s *Source) Note(n tracing.Notice) {
	s.merger.mu.Lock()
	defer s.merger.mu.Unlock()
	s.note(n)
}

func (s *Source) note(n tracing.Notice) {
	m := s.merger
	told := len(s.told.Notices)
	s.told.AddNotices(n)
	if len(s.told.Notices) == told {
		return
	}
	if i := slices.IndexFunc(m.notices, func(known sharedNotice) bool { return known.Notice == n }); i >= 0 {
		m.notices[i].others++
	} else if len(m.notices) < mergedNotices {
		m.notices = append(m.notices, sharedNotice{Notice: n, first: s.name})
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
	t := &m.output.tally
	for _, n := range t.decoded {
		stats.Events += n
	}
	stats.Events -= min(t.refused, stats.Events)
	stats.Lost = t.withOwn(m.lost())
	return stats, m.output.queue.failure()
}

// Close ends the trace, after every Source. The notices say why nothing was recorded, if
// that is so. It gives the output up at the deadline.
func (m *Merger) Close(duration time.Duration, notices []string, deadline time.Time) (tracing.Stats, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hasUnsent() {
		m.send(tracing.Batch{Watermark: m.output.tally.watermark}, true)
	}
	m.ended.Duration, m.closed = duration, true
	m.addNotices(&m.ended, notices)
	return m.output.close(m.ended, deadline)
}

// addNotices adds those that say why nothing was recorded, and then those about the processes.
func (m *Merger) addNotices(stats *tracing.Stats, whyEmpty []string) {
	for _, text := range whyEmpty {
		stats.AddNotice(tracing.NoticeNotRecorded, text)
	}
	for _, n := range m.notices {
		if n.others > 0 {
			n.first += fmt.Sprintf(" and %d more", n.others)
		}
		stats.AddNotice(n.Code, n.first+": "+n.Text)
	}
}
