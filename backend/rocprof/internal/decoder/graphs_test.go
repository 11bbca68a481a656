package decoder

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
)

func TestOnlyOldGraphLaunchesAreForgotten(t *testing.T) {
	var table graphTable
	assert.Zero(t, table.of(1))
	const last = 2*graphGeneration + 1
	for launch := uint64(1); launch <= last; launch++ {
		table.add(wire.Graph{Launch: launch, Graph: launch + 7})
	}
	assert.EqualValues(t, last+7, table.of(last))
	assert.EqualValues(t, last-graphGeneration+7, table.of(last-graphGeneration))
	assert.Zero(t, table.of(1))
}
