package session

import (
	"io"

	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
)

type totals struct{ sum *stacks.Sum }

// NewTotals returns a Keeper of sums by stack, which it writes as a pprof profile.
func NewTotals() Keeper { return totals{stacks.New()} }

func (t totals) keep(b *tracing.Batch, _ progress) error {
	t.sum.Add(b)
	return nil
}

func (t totals) freeze(p progress, _ []tracing.Event) func(io.Writer) error {
	sum := t.sum.Clone()
	return func(w io.Writer) error { return sum.Encode(w, p.header, p.stats) }
}

func (t totals) notices() []tracing.Notice { return t.sum.Notices() }
