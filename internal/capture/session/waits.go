package session

import (
	"io"

	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
)

type waitTotals struct{ waits *stacks.Waits }

// NewWaits returns a Store of the time spent waiting, by stack, which it writes as a pprof profile.
func NewWaits() Store { return waitTotals{stacks.NewWaits()} }

func (t waitTotals) add(b *tracing.Batch, _ progress) error {
	t.waits.Add(b)
	return nil
}

func (t waitTotals) snapshot(p progress, _ []tracing.Event) func(io.Writer) error {
	waits := t.waits.Clone()
	return func(w io.Writer) error { return waits.Encode(w, p.header, p.stats) }
}

func (t waitTotals) notices() []tracing.Notice { return t.waits.Notices() }
