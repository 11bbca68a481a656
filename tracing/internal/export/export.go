// Package export has what the writers of other tools' formats share.
package export

import (
	"fmt"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
	"github.com/gpuprof/gpuprof/tracing/internal/quota"
)

// State is how far a writer has come.
type State struct {
	// Format begins its errors.
	Format string
	// Err is the writer's first error.
	Err error

	closed    bool
	quota     quota.Counter
	intervals coverage.Set
}

// Admit returns the error for which a batch must not be written, or else notes its intervals.
func (s *State) Admit(b *tracing.Batch) error {
	if s.Err != nil {
		return s.Err
	}
	if s.closed {
		return fmt.Errorf("%s: write after Close", s.Format)
	}
	if err := s.quota.Add(b); err != nil {
		s.Err = fmt.Errorf("%s: %w", s.Format, err)
		return s.Err
	}
	for _, in := range b.Intervals {
		s.intervals.Add(in)
	}
	return nil
}

// Close reports whether the output is yet to be finished.
func (s *State) Close() bool {
	open := !s.closed && s.Err == nil
	s.closed = true
	return open
}

// Pauses returns the times in which no process was recorded.
func (s *State) Pauses(h tracing.Header, stats tracing.Stats) coverage.Spans {
	return s.intervals.All().Pauses(coverage.Whole(h, stats))
}
