package decoder

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestDestroyedGraphsMakeRoom(t *testing.T) {
	var table graphTable
	kept, passing := new(tracing.Origin), new(tracing.Origin)
	table.make(1<<32|5, contents{capture: kept})
	graph := uint64(2)
	for ; graph < 2*maxNodes/1000; graph++ {
		table.make(graph<<32|999, contents{capture: passing})
		table.destroy(uint32(graph))
	}
	assert.Same(t, kept, table.capture(1<<32|5, 0))
	assert.Same(t, passing, table.capture((graph-1)<<32|999, 0), "its work may still report")
	assert.Nil(t, table.capture(2<<32|999, 0))
	assert.False(t, table.overflowed)

	for ; !table.overflowed; graph++ {
		table.make(graph<<32|999, contents{capture: passing})
	}
	table.make(graph<<32|1<<31, contents{capture: passing})
	assert.LessOrEqual(t, table.nodes, maxNodes)
}

func TestAReplayHasTheNodeOfItsTime(t *testing.T) {
	var table graphTable
	versions := make([]tracing.Origin, 100)
	for i := range versions {
		table.set(7, contents{capture: &versions[i]}, int64(10*i))
	}
	assert.Same(t, &versions[99], table.capture(7, 5000))
	assert.Same(t, &versions[95], table.capture(7, 955))
	assert.Same(t, &versions[99-maxVersions], table.capture(7, 5))
}

func TestAKernelThatIsPutIntoANodeUnheardKeepsItsName(t *testing.T) {
	var table graphTable
	table.make(7, contents{symbol: "captured"})
	assert.Equal(t, "captured", table.kernelName(7, 0, "stale"))
	assert.Equal(t, "replacement", table.kernelName(7, 0, "replacement"))
	assert.Equal(t, "captured", table.kernelName(7, 0, "stale"))
}

func TestRangesTooDeepToKeep(t *testing.T) {
	var s rangeStacks
	for number := range uint32(1000) {
		s.push(1, number, []byte("x"))
	}
	for number := uint32(999); number >= 3; number-- {
		s.pop(1, number)
	}
	assert.EqualValues(t, strings.Repeat(";x", 3), s.of(1))
	assert.Empty(t, s.of(2))
}
