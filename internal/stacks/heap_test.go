package stacks

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

// allocate adds blocks from as many different lines, each of as many bytes as its address says.
func allocate(h *Heap, first, last uint64) {
	var b tracing.Batch
	for address := first; address <= last; address++ {
		b.Events = append(b.Events, tracing.Event{
			Domain: tracing.Memory, Operation: tracing.Allocate, Address: address, Bytes: address, End: 1,
			Flags: tracing.HasDevice, Origin: &tracing.Origin{Stack: []tracing.Frame{{Function: fmt.Sprint(address)}}},
		})
	}
	h.Add(&b)
}

func encodeHeap(t *testing.T, h *Heap, stats tracing.Stats) []byte {
	var file bytes.Buffer
	require.NoError(t, h.Snapshot().Encode(&file, tracing.Header{}, stats))
	return file.Bytes()
}

func parseHeap(t *testing.T, data []byte) *profile.Profile {
	p, err := profile.ParseData(data)
	require.NoError(t, err)
	return p
}

func TestALostFreeIsNoSilentLeak(t *testing.T) {
	h := NewHeap()
	allocate(h, 1, 2)
	var stats tracing.Stats
	stats.Lose(tracing.Kernel, 5, 5)
	before := encodeHeap(t, h, stats)
	assert.NotContains(t, parseHeap(t, before).String(), "INCOMPLETE", "lost kernels do not matter")

	for _, domain := range []tracing.Domain{tracing.Memory, ""} {
		var stats tracing.Stats
		stats.Lose(domain, 1, 0)
		h := NewHeap()
		allocate(h, 1, 3)
		after := encodeHeap(t, h, stats)
		grown, err := Subtract(after, before)
		require.NoError(t, err)
		assert.Len(t, parseHeap(t, grown).Sample, 1)
		for _, p := range []*profile.Profile{parseHeap(t, after), parseHeap(t, grown)} {
			assert.Equal(t, "INCOMPLETE: 1 event dropped. "+heapLoss, p.Comments[0])
			for _, s := range p.Sample {
				assert.Equal(t, incompleteRoot, nameOf(s.Location[len(s.Location)-1]))
			}
		}
	}
}

func TestAHeapFitsWithExactTotals(t *testing.T) {
	h, limits := NewHeap(), pyroscope
	limits.samples = 100
	allocate(h, 1, 1000)
	fitted, err := fit(encodeHeap(t, h, tracing.Stats{}), limits)
	require.NoError(t, err)
	p := parseHeap(t, fitted)
	assert.LessOrEqual(t, len(p.Sample), 100)
	totals := make([]int64, 4)
	for _, s := range p.Sample {
		addEach(totals, s.Value)
	}
	assert.Equal(t, []int64{1000, 500500, 1000, 500500}, totals)
	assert.Contains(t, commentsOf(p), "of the memory in use is under (other)")
}
