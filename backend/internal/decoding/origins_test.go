package decoding

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/tracing"
)

func rawOrigin(value string, stack ...uintptr) []byte {
	return origin.Append(nil, stack, func(visit func(key, value string) bool) { visit("key", value) })
}

func TestOriginsAreSharedAndBounded(t *testing.T) {
	var k Common
	first := k.Origin(rawOrigin("0", 0x1234), ";a;b")
	assert.Equal(t, &tracing.Origin{Regions: []string{"a", "b"}, Labels: []tracing.Label{{Key: "key", Value: "0"}}},
		first, "another process's stack has no names")
	assert.Same(t, first, k.Origin(rawOrigin("0", 0x1234), ";a;b"))
	for i := range 50_000 {
		require.Equal(t, fmt.Sprint(i), k.Origin(rawOrigin(fmt.Sprint(i)), "").Labels[0].Value)
	}
	assert.Less(t, len(k.Origins.origins.known), 20_000)
	assert.Empty(t, k.Stats().Notices)
	k.Origin(rawOrigin(strings.Repeat("long", 1000)), "")
	assert.Len(t, k.Stats().Notices, 1)
}

func TestAnyBytesGiveAnOriginOrNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		raw := rapid.SliceOf(rapid.SampledFrom([]byte{0, 0, 0, 1, 2, 255})).Draw(t, "raw")
		origins := Origins{Local: true}
		if o := origins.Of(raw, ""); o != nil {
			assert.NotZero(t, len(o.Stack)+len(o.Labels))
		}
		assert.Equal(t, []string{"range"}, origins.Code(raw, ";range").Regions)
	})
}

func TestLateWorkFindsItsLaunch(t *testing.T) {
	var k Common
	slow, graph, other := new(tracing.Origin), new(tracing.Origin), new(tracing.Origin)
	k.Launched(1, 0, slow, false)
	k.Launched(2, 0, graph, true)
	assert.Same(t, graph, k.OriginOf(2))
	id := uint64(3)
	for ; id < 10*launchSlots; id++ {
		k.Launched(id, 0, other, false)
		k.OriginOf(id)
	}
	assert.Same(t, slow, k.OriginOf(1))
	assert.Same(t, graph, k.OriginOf(2))
	assert.Nil(t, k.OriginOf(id))
	assert.Empty(t, k.Stats().Notices)

	for range launchSlots + 2*maxWaiting {
		id++
		k.Launched(id, 0, other, false)
	}
	assert.Nil(t, k.OriginOf(1))
	assert.Len(t, k.Stats().Notices, 1)
}

func TestTheRegionsOfABatchPayForItsListOnce(t *testing.T) {
	long := strings.Repeat("x", 32<<10)
	firstOriginAfter := func(list func() string) *tracing.Origin {
		var k Common
		for id := range uint64(2 * maxBatchBytes / len(long)) {
			k.Launched(1+id, 0, &tracing.Origin{Labels: []tracing.Label{{Key: tracing.BatchKey, Value: list()}}}, false)
		}
		return k.OriginOf(1)
	}
	assert.NotNil(t, firstOriginAfter(func() string { return long }))
	assert.Nil(t, firstOriginAfter(func() string { return strings.Clone(long) }))
}
