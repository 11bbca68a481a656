package allocators

import (
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
)

// stopping allows for the time between the end of a recording in an exit handler and the end of the process.
const stopping = int64(100 * time.Millisecond)

// Paused reports whether allocations or frees may be missing between the recorded ones, up to the time end.
// That is so if a process had allocated, and then went unrecorded while the recording went on, or until its
// exit. The time before its first allocation does not count, nor the moments in which a recording stops.
func (s *Set) Paused(intervals *coverage.Set, end int64) bool {
	var starts []int64
	for id := range s.processes {
		for _, span := range intervals.Of(id) {
			starts = append(starts, span.Start)
		}
	}
	slices.Sort(starts)

	for id, p := range s.processes {
		stopped := recordedUntil(intervals.Of(id), p.firstAllocation)
		until := end
		if p.exit != nil {
			until = min(until, p.exit.Time)
		}
		if stopped >= until {
			continue
		}
		next, _ := slices.BinarySearch(starts, stopped)
		resumed := next < len(starts) && starts[next] < until
		othersWentOn := min(s.lastChange, until)-stopped > together
		ranOn := p.exit != nil && until-stopped > stopping
		if resumed || othersWentOn || ranOn {
			return true
		}
	}
	return false
}

// recordedUntil returns when a process's recording first stopped, from the moment of one of its events on.
func recordedUntil(spans coverage.Spans, moment int64) int64 {
	if len(spans) > 0 {
		moment = max(moment, spans[0].Start) // an event can come while the collector is still starting
	}
	return spans.Around(moment).End
}
