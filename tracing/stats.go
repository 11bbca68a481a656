package tracing

import "time"

// Stats says what a recording holds and what it lacks.
type Stats struct {
	// Duration is how long the recording ran, from Header.Start.
	Duration time.Duration
	// Events counts the events that were delivered.
	Events uint64
	// Lost is over all domains.
	Lost Loss
	// Domains splits the counts. Records that the vendor dropped without
	// saying what they were count in Lost alone.
	Domains map[Domain]DomainStats
	// Notices are sentences for the user about how the recording went.
	Notices []string
	// NoticeCodes has the code of each of the Notices, in the same order.
	NoticeCodes []NoticeCode
}

// Add adds the counts and the notices of other to s, but not its Duration.
func (s *Stats) Add(other Stats) {
	s.Events += other.Events
	s.Lost.Add(other.Lost)
	for domain, d := range other.Domains {
		s.addToDomain(domain, d)
	}
	s.AddNotices(other.AllNotices()...)
}

// Lose counts dropped and untimed events of a domain. An empty domain counts in Lost alone.
func (s *Stats) Lose(domain Domain, dropped, untimed uint64) {
	s.Lost.Add(Loss{Dropped: dropped, Untimed: untimed})
	if domain != "" && dropped+untimed > 0 {
		s.addToDomain(domain, DomainStats{Dropped: dropped, Untimed: untimed})
	}
}

func (s *Stats) addToDomain(domain Domain, more DomainStats) {
	if s.Domains == nil {
		s.Domains = map[Domain]DomainStats{}
	}
	d := s.Domains[domain]
	s.Domains[domain] = DomainStats{d.Events + more.Events, d.Dropped + more.Dropped, d.Untimed + more.Untimed}
}

// DomainStats is one domain's share of Stats.
type DomainStats struct {
	// Events is as in Stats, and Dropped and Untimed as in Loss.
	Events, Dropped, Untimed uint64
}

// Loss counts what went wrong in a recording. A launch that failed, or was
// only captured into a graph, is no loss.
type Loss struct {
	// Dropped counts events for which a buffer had no room, or which the
	// output did not take. A thread trace or a code object counts as one.
	Dropped uint64
	// Untimed counts work that was launched but whose GPU times never came,
	// such as a kernel still running at the end. It is not among the events.
	Untimed uint64
	// Late counts events that start before an earlier batch's watermark. They
	// are delivered like any other, so nothing is missing.
	Late uint64
	// Unknown says that more may be missing than was counted.
	Unknown bool
}

// Add adds other to l.
func (l *Loss) Add(other Loss) {
	l.Dropped += other.Dropped
	l.Untimed += other.Untimed
	l.Late += other.Late
	l.Unknown = l.Unknown || other.Unknown
}

// Complete reports whether nothing is missing.
func (l Loss) Complete() bool {
	return l.Dropped == 0 && l.Untimed == 0 && !l.Unknown
}
