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

// Complete reports whether nothing is missing.
func (l Loss) Complete() bool {
	return l.Dropped == 0 && l.Untimed == 0 && !l.Unknown
}
