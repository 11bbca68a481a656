// Package coverage works out, from a recording's intervals, which time was recorded.
package coverage

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// Span is the time from Start up to End, on the recording's clock.
type Span struct{ Start, End int64 }

// Always is the span of a process that has no intervals.
var Always = Span{math.MinInt64, math.MaxInt64}

// Whole returns the span of a whole recording.
func Whole(h tracing.Header, stats tracing.Stats) Span {
	room := math.MaxInt64 - max(h.Start, 0)
	return Span{h.Start, h.Start + min(max(int64(stats.Duration), 0), room)}
}

// Spans are in order, and neither overlap nor touch.
type Spans []Span

// Union returns the time that any of the given spans covers. It reuses their memory.
func Union(spans []Span) Spans {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	union := spans[:0]
	for _, s := range spans {
		last := len(union) - 1
		switch {
		case s.End <= s.Start:
		case last >= 0 && s.Start <= union[last].End:
			union[last].End = max(union[last].End, s.End)
		default:
			union = append(union, s)
		}
	}
	return union
}

// Around returns the span that holds a moment. If none does, it returns an empty span at that moment.
func (spans Spans) Around(moment int64) Span {
	i := sort.Search(len(spans), func(i int) bool { return spans[i].End >= moment })
	if i < len(spans) && spans[i].Start <= moment {
		return spans[i]
	}
	return Span{moment, moment}
}

// Within returns the parts that lie within bounds.
func (spans Spans) Within(bounds Span) (parts Spans) {
	for _, s := range spans {
		part := Span{max(s.Start, bounds.Start), min(s.End, bounds.End)}
		if part.Start < part.End {
			parts = append(parts, part)
		}
	}
	return parts
}

// Pauses returns the parts of bounds that no span covers.
func (spans Spans) Pauses(bounds Span) (pauses Spans) {
	from := bounds.Start
	for _, s := range spans.Within(bounds) {
		if from < s.Start {
			pauses = append(pauses, Span{from, s.Start})
		}
		from = s.End
	}
	if from < bounds.End {
		pauses = append(pauses, Span{from, bounds.End})
	}
	return pauses
}

// Overlap reports whether any time lies in both.
func (spans Spans) Overlap(others Spans) bool {
	return slices.ContainsFunc(others, func(other Span) bool {
		i := sort.Search(len(spans), func(i int) bool { return spans[i].End > other.Start })
		return i < len(spans) && spans[i].Start < other.End
	})
}

// Length adds up the spans.
func (spans Spans) Length() (length time.Duration) {
	for _, s := range spans {
		length += time.Duration(s.End - s.Start)
	}
	return length
}

// Set collects the intervals of one recording. The zero Set is ready.
type Set struct {
	byProcess map[uint32][]Span
	// ongoing has, for each interval that has not ended, its index in its process's list.
	ongoing map[beginning]int
}

type beginning struct {
	process uint32
	start   int64
}

// Add reports whether the interval is a new one, and not the repeat of one that was ongoing.
func (s *Set) Add(in tracing.Interval) (isNew bool) {
	if s.byProcess == nil {
		s.byProcess, s.ongoing = map[uint32][]Span{}, map[beginning]int{}
	}
	key := beginning{in.Process, in.Start}
	i, repeated := s.ongoing[key]
	if !repeated {
		i = len(s.byProcess[in.Process])
		s.byProcess[in.Process] = append(s.byProcess[in.Process], Span{Start: in.Start})
	}
	s.byProcess[in.Process][i].End = in.End
	if in.End == tracing.Ongoing {
		s.ongoing[key] = i
	} else {
		delete(s.ongoing, key)
	}
	return !repeated
}

// Has reports whether a process has intervals.
func (s *Set) Has(process uint32) bool { return len(s.byProcess[process]) > 0 }

// Of returns the time in which any of the processes was recorded.
func (s *Set) Of(processes ...uint32) Spans {
	var spans []Span
	for _, process := range processes {
		if !s.Has(process) {
			return Spans{Always}
		}
		spans = append(spans, s.byProcess[process]...)
	}
	return Union(spans)
}

// All returns the time that any interval covers. With no intervals, that is Always.
func (s *Set) All() Spans {
	if len(s.byProcess) == 0 {
		return Spans{Always}
	}
	var spans []Span
	for _, ofProcess := range s.byProcess {
		spans = append(spans, ofProcess...)
	}
	return Union(spans)
}
