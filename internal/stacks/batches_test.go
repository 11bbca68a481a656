package stacks

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/internal/shares"
	"github.com/gpuprof/gpuprof/tracing"
)

// listOfRequests returns the labels of a batch of n requests of four tenants, whose ids count from the first.
func listOfRequests(first, n int) []tracing.Label {
	var requests []tracing.Share
	for id := first; id < first+n; id++ {
		labels := from("", "request", fmt.Sprintf("%032d", id), "tenant", strconv.Itoa(id%4)).Labels
		requests = append(requests, tracing.Share{Labels: labels, Fraction: 1})
	}
	return shares.Encode(requests).Labels
}

// Whatever the room, batches add up to what their requests would have done by themselves.
func TestBatchesAreDividedInEveryRegion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func(most int) int { return rapid.IntRange(0, most).Draw(t, "number") }
		var together, apart []tracing.Event
		for range 1 + number(30) {
			requests := 1 << number(3)
			o := from(strconv.Itoa(number(1)), "phase", strconv.Itoa(number(1)))
			o.Regions = []string{strconv.Itoa(number(2))}
			o.Labels = append(listOfRequests(number(2), requests), o.Labels...)
			each := int64(1 + number(1000))
			together = append(together, kernel("k", each*int64(requests), o))
			for _, share := range o.Shares() {
				alone := &tracing.Origin{Stack: o.Stack, Regions: o.Regions, Labels: share.Labels}
				apart = append(apart, kernel("k", each, alone))
			}
		}
		want := parse(t, add(New(), apart...), tracing.Stats{})
		got := parse(t, add(New(), together...), tracing.Stats{})
		require.ElementsMatch(t, lines(want, kernelTime), lines(got, kernelTime))

		tight := add(small(1+number(20)), together...)
		got = parse(t, tight, tracing.Stats{})
		require.EqualValues(t, len(together), byLabel(got, kernelCount, "none")[""])
		for key, kept := range tight.keys.kept {
			if kept {
				require.Equal(t, byLabel(want, kernelTime, key), byLabel(got, kernelTime, key), key)
			}
		}
	})
}

func TestAPoolsBlocksAreDividedLater(t *testing.T) {
	const allocSpace, blocks = 1, 2 * maxHeld
	h := NewHeap()
	for address := range blocks + 1 {
		h.PoolAllocate(uint64(address), 8, &tracing.Origin{Labels: listOfRequests(address, 4)})
		h.PoolFree(uint64(address))
		if address == 0 {
			assert.Empty(t, h.allocated.rows, "the caller does not divide")
		}
		require.Less(t, len(h.allocated.batches.work), maxHeld)
	}
	const each = 2 * (blocks + 1)
	p := parseHeap(t, encodeHeap(t, h, tracing.Stats{}))
	assert.Equal(t, map[string]int64{"0": each, "1": each, "2": each, "3": each}, byLabel(p, allocSpace, "tenant"))
}
