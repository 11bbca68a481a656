package shares_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/internal/shares"
	"github.com/gpuprof/gpuprof/tracing"
)

func share(weight float64, pairs ...string) tracing.Share {
	s := tracing.Share{Fraction: weight}
	for i := 0; i < len(pairs); i += 2 {
		s.Labels = append(s.Labels, tracing.Label{Key: pairs[i], Value: pairs[i+1]})
	}
	return s
}

func read(list shares.List) []tracing.Share { return (&tracing.Origin{Labels: list.Labels}).Shares() }

func TestAnOriginReadsWhatWasEncoded(t *testing.T) {
	const awkward = "a b&c=d\n%\xff"
	list := shares.Encode([]tracing.Share{
		share(1, "phase", "theirs", "tenant", awkward), share(2), share(1, "phase", "theirs", "tenant", awkward),
	})
	assert.Empty(t, list.Dropped)
	o := tracing.Origin{Labels: append(list.Labels, tracing.Label{Key: "phase", Value: "own"})}
	assert.Equal(t, []tracing.Share{share(0.5, "phase", "own", "tenant", awkward), share(0.5, "phase", "own")},
		o.Shares())
}

func TestAHugeBatchGivesUpItsIDs(t *testing.T) {
	var requests []tracing.Share
	for i := range 4000 {
		requests = append(requests, share(1, "request", fmt.Sprint(i), "tenant", fmt.Sprint(min(i%4, 1))))
	}
	list := shares.Encode(requests[:1000])
	assert.Empty(t, list.Dropped)
	assert.Len(t, read(list), 1000)
	list = shares.Encode(requests)
	assert.Equal(t, []string{"request"}, list.Dropped)
	assert.Equal(t, []tracing.Share{share(0.25, "tenant", "0"), share(0.75, "tenant", "1")}, read(list))
}

func TestALongLabelCostsNoOtherLabel(t *testing.T) {
	long := strings.Repeat("中", 500)
	for name, c := range map[string]struct{ labels, want []string }{
		"a value":    {[]string{"title", long}, []string{"title", strings.Repeat("中", 449) + "…"}},
		"a key":      {[]string{long, "x"}, nil},
		"two values": {[]string{"text", long + long, "title", long}, []string{"title", strings.Repeat("中", 449) + "…"}},
	} {
		t.Run(name, func(t *testing.T) {
			first := []string{"request", "long", "tenant", "c"}
			requests := []tracing.Share{share(1, slices.Concat(first, c.labels)...)}
			want := []tracing.Share{share(1.0/256, slices.Concat(first, c.want)...)}
			for i := range 255 {
				id := fmt.Sprintf("req-%06d", i)
				requests = append(requests, share(1, "request", id))
				want = append(want, share(1.0/256, "request", id))
			}
			list := shares.Encode(requests)
			assert.Empty(t, list.Dropped)
			assert.True(t, list.Cut)
			assert.Equal(t, want, read(list))
		})
	}
}

func TestAnyLabelsFitInATrace(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		part := rapid.SampledFrom([]string{"a", " ", "&", "中", "\xff"}).Draw(t, "part")
		return strings.Repeat(part, rapid.IntRange(0, 5000).Draw(t, "length"))
	})
	rapid.Check(t, func(t *rapid.T) {
		var requests []tracing.Share
		for range rapid.IntRange(1, 12).Draw(t, "requests") {
			pairs := 2 * rapid.IntRange(0, 3).Draw(t, "labels")
			requests = append(requests, share(1.23456789e-100, rapid.SliceOfN(text, pairs, pairs).Draw(t, "texts")...))
		}
		list := shares.Encode(requests)
		require.LessOrEqual(t, len(list.Labels), 8)
		for _, l := range list.Labels {
			require.LessOrEqual(t, len(l.Value), 4<<10)
		}
	})
}

func TestADamagedListIsNoBatchOfRequests(t *testing.T) {
	o := tracing.Origin{Labels: []tracing.Label{{Key: tracing.BatchKey, Value: "NaN a=b\n-1\n+Inf a=c\nx"}}}
	assert.Equal(t, []tracing.Share{{Labels: []tracing.Label{}, Fraction: 1}}, o.Shares())
}

func TestPartsAddUpExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var requests []tracing.Share
		for i, weight := range rapid.SliceOfN(rapid.Float64Range(1e-9, 1e9), 1, 20).Draw(t, "weights") {
			requests = append(requests, share(weight, "request", fmt.Sprint(i)))
		}
		all := read(shares.Encode(requests))
		total, sum := rapid.Int64Range(0, 1<<50).Draw(t, "total"), int64(0)
		for i, part := range shares.Parts(all, rapid.Uint64().Draw(t, "turn")) {
			require.InDelta(t, all[i].Fraction*float64(total), part.Of(total), 4)
			require.GreaterOrEqual(t, part.Of(total), int64(0))
			sum += part.Of(total)
		}
		require.Equal(t, total, sum)
	})
}

func TestSingleEventsAreDividedFairly(t *testing.T) {
	all := []tracing.Share{share(0.01), share(0.09), share(0.9)}
	counts := make([]int64, len(all))
	for turn := range uint64(1000) {
		for i, part := range shares.Parts(all, 3*turn) {
			counts[i] += part.Of(1)
		}
	}
	assert.InDeltaSlice(t, []int64{10, 90, 900}, counts, 3)
}

func TestOriginsWithTheSameLabelsAreOneBatch(t *testing.T) {
	in := func(region, phase, lastRequest string) *tracing.Origin {
		return &tracing.Origin{Regions: []string{region}, Labels: []tracing.Label{
			{Key: tracing.BatchKey + ".1", Value: "1 request=a"},
			{Key: tracing.BatchKey + ".2", Value: "1 request=" + lastRequest},
			{Key: "phase", Value: phase},
		}}
	}
	var batches shares.Batches
	first := in("one", "decode", "b")
	for _, o := range []*tracing.Origin{first, in("one", "prefill", "b"), in("one", "decode", "c"), {}, nil} {
		assert.Same(t, o, batches.First(o))
	}
	assert.Same(t, first, batches.First(in("two", "decode", "b")))
}
