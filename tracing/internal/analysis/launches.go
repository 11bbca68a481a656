package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// Launch is a kernel's configuration. Zeros in Grid or Block mean that the trace does not tell.
type Launch struct {
	Grid         [3]uint32 `json:"grid"`
	Block        [3]uint32 `json:"block"`
	SharedMemory uint32    `json:"shared_memory_bytes"`
}

type launchKey struct {
	name uint32
	Launch
}

// launchRow returns a kernel's row ByLaunch.
func (b *Builder) launchRow(e *tracing.Event, s *symbol) *Row {
	key := launchKey{s.label, Launch{e.Grid, e.Block, e.SharedMemory}}
	row := b.launchRows[key]
	if row != nil {
		return row
	}
	if s.label == b.kernelNames.other || len(b.launchRows) >= maxNames {
		return &b.byLaunch.others
	}
	name := names.Demangle(e.Name)
	row = b.byLaunch.keyed(fmt.Sprint(key.Launch, name), name)
	row.Launch, b.launchRows[key] = new(key.Launch), row
	return row
}

func (l *Launch) order(other *Launch) int {
	if l == nil || other == nil {
		return 0
	}
	return cmp.Or(slices.Compare(l.Grid[:], other.Grid[:]), slices.Compare(l.Block[:], other.Block[:]),
		cmp.Compare(l.SharedMemory, other.SharedMemory))
}
