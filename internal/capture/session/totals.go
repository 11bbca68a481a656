package session

import (
	"io"

	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
)

type totals struct{ sum *stacks.Sum }

// NewTotals returns a Store of sums by stack, which it writes as a pprof profile.
func NewTotals() Store { return totals{stacks.New()} }

func (t totals) add(b *tracing.Batch, _ progress) error {
	t.sum.Add(b)
	return nil
}

func (t totals) snapshot(p progress, _ []tracing.Event) func(io.Writer) error {
	sum := t.sum.Clone()
	return func(w io.Writer) error { return sum.Encode(w, p.header, p.stats) }
}

func (t totals) notices() []tracing.Notice { return t.sum.Notices() }
