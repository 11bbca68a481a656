package session

import (
	"io"
	"sync/atomic"

	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
)

// windowStore is the Store of one window of an estimate. Its recording starts a little before the
// window and stops a little after it, and it adds only the work that is launched in between.
type windowStore struct {
	estimate *stacks.Estimate
	weight   int64
	// from and until bound the window. They are never until they are known, which is before they come.
	from, until atomic.Int64
	// outside has the correlation ids of the launches before and after the window.
	outside map[uint64]bool
	batch   tracing.Batch // kept only for its capacity
}

func newWindowStore(estimate *stacks.Estimate, weight int64) *windowStore {
	estimate.BeginWindow()
	s := &windowStore{estimate: estimate, weight: weight, outside: map[uint64]bool{}}
	s.from.Store(never)
	s.until.Store(never)
	return s
}

func (s *windowStore) add(b *tracing.Batch, _ progress) error {
	from, until := s.from.Load(), s.until.Load()
	for i := range b.Events {
		e := &b.Events[i]
		if e.Flags&tracing.Launch != 0 && (e.Start < from || e.Start >= until) {
			s.outside[e.Correlation] = true
		}
	}
	s.batch.Processes, s.batch.Events = b.Processes, s.batch.Events[:0]
	for i := range b.Events {
		e := &b.Events[i]
		if e.Flags&tracing.Launch == 0 && e.Start >= from && !s.outside[e.Correlation] {
			s.batch.Events = append(s.batch.Events, *e)
		}
	}
	s.estimate.Add(&s.batch, s.weight)
	return nil
}

// snapshot and notices have nothing to give: the Estimate speaks for all its windows together.
func (s *windowStore) snapshot(progress, []tracing.Event) func(io.Writer) error { return nil }
func (s *windowStore) notices() []tracing.Notice                                { return nil }
