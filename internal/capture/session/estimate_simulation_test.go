package session

import (
	"math/rand/v2"
	"sort"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// launch is one simulated kernel.
type launch struct {
	at, start, end int64
	origin         *tracing.Origin
}

// program makes the launches of one stream, on a clock of its own.
type program struct {
	random         *rand.Rand
	launches       []launch
	now, busyUntil int64
}

var (
	tenantA = &tracing.Origin{Labels: []tracing.Label{{Key: "tenant", Value: "a"}}}
	tenantB = &tracing.Origin{Labels: []tracing.Label{{Key: "tenant", Value: "b"}}}
)

func (p *program) launch(origin *tracing.Origin, d time.Duration) {
	start := max(p.now, p.busyUntil)
	p.busyUntil = start + int64(d)
	p.launches = append(p.launches, launch{p.now, start, p.busyUntil, origin})
	p.now += int64(5 * time.Microsecond)
}

func (p *program) synchronize()          { p.now = max(p.now, p.busyUntil) }
func (p *program) sleep(d time.Duration) { p.now += int64(d) }

// about returns an exponentially distributed time with the given mean.
func (p *program) about(mean time.Duration) time.Duration {
	return time.Duration(p.random.ExpFloat64() * float64(mean))
}

// simulation is a estimateHost on a clock of its own. As on a GPU, Stop waits for the recorded work.
type simulation struct {
	launches   []launch
	clock, end int64
	// startWaits says that Start waits for the GPU to finish what is queued.
	startWaits  bool
	stopTimeout time.Duration
	// Another recording runs between these two moments.
	busyFrom, busyUntil int64

	// recorded is the time from each Start to the return of its Stop.
	recorded time.Duration
}

func (s *simulation) now() int64 { return s.clock }
func (s *simulation) stop()      {}

func (s *simulation) stoppedAt() int64 {
	if s.clock < s.end {
		return never
	}
	return s.end
}

func (s *simulation) sleepUntil(moment int64) bool {
	const oversleep = 300 * time.Microsecond
	s.clock = max(s.clock, min(moment+int64(oversleep), s.end))
	return s.clock < s.end
}

// before counts the launches before a moment.
func (s *simulation) before(moment int64) int {
	return sort.Search(len(s.launches), func(i int) bool { return s.launches[i].at >= moment })
}

func (s *simulation) record(k Store) (stopFunc, error) {
	called := s.clock
	if called >= s.busyFrom && called < s.busyUntil {
		return nil, capture.ErrBusy
	}
	if earlier := s.before(called); s.startWaits && earlier > 0 {
		s.clock = max(s.clock, s.launches[earlier-1].end)
	} else {
		s.clock += int64(500 * time.Microsecond)
	}
	opened := s.clock
	return sync.OnceValues(func() (tracing.Stats, error) {
		stats := tracing.Stats{Duration: time.Duration(s.clock - opened)}
		deadline := s.clock + int64(s.stopTimeout)
		var b tracing.Batch
		for i, l := range s.launches[s.before(opened):s.before(s.clock)] {
			id := uint64(i + 1)
			call := tracing.Event{Domain: tracing.Driver, Flags: tracing.Launch, Start: l.at, Correlation: id}
			b.Events = append(b.Events, call)
			s.clock = max(s.clock, min(l.end, deadline))
			if l.end > deadline {
				stats.Lost.Untimed++
				continue
			}
			work := kernel(l.start, l.end)
			work.Name, work.Correlation, work.Origin = "k", id, l.origin
			b.Events = append(b.Events, work)
		}
		s.clock += int64(2 * time.Millisecond)
		s.recorded += time.Duration(s.clock - called)
		return stats, k.add(&b, progress{})
	}), nil
}

// truth is what a full recording would give, for one origin or with nil for all.
func (s *simulation) truth(from int64, origin *tracing.Origin) (sum float64) {
	for _, l := range s.launches[s.before(from):s.before(s.end)] {
		if origin == nil || l.origin == origin {
			sum += float64(l.end - l.start)
		}
	}
	return sum
}
