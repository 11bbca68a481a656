package gpuprom

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestBusyTimeCountsEachMomentOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var busy busyTime
		covered := map[int64]bool{}
		for _, start := range rapid.SliceOf(rapid.Int64Range(0, 200)).Draw(t, "starts") {
			end := start + rapid.Int64Range(0, 30).Draw(t, "length")
			busy.add(start, end)
			for moment := start; moment < end; moment++ {
				covered[moment] = true
			}
			if rapid.Bool().Draw(t, "merge") {
				busy.merge()
			}
		}
		busy.merge()
		require.EqualValues(t, len(covered), busy.total)
	})
}

func TestBusyTimeIsBounded(t *testing.T) {
	var busy busyTime
	for i := range int64(3 * keptSpans) {
		busy.add(2*i, 2*i+1)
		busy.merge()
	}
	assert.EqualValues(t, 3*keptSpans, busy.total)
	assert.Less(t, len(busy.spans), 2*keptSpans)
}

func TestLabelSetsAreBoundedAndTotalsExact(t *testing.T) {
	all := newTotals(Options{Labels: []string{"tenant"}, MaxLabelSets: 3})
	for i := range 100 {
		value := fmt.Sprint(i, "\xff", strings.Repeat("é", 200))
		all.add(&tracing.Batch{Events: []tracing.Event{{
			Domain: tracing.Kernel, Name: "sgemm", End: 10,
			Origin: &tracing.Origin{
				Labels: []tracing.Label{{Key: "request", Value: "r"}, {Key: "tenant", Value: value}},
			},
		}}})
	}
	assert.Len(t, all.kernels, 4)
	assert.Equal(t, sum{count: 97, time: 970}, all.kernels[kernelKey{kind: "matrix product"}])
	assert.Equal(t, []string{otherValue}, all.labels.values[0])
	assert.Regexp(t, "^0\uFFFDé{50,64}\\D?$", all.labels.values[1][0])
}

func TestBadOptions(t *testing.T) {
	for cause, o := range map[string]Options{
		"no name for Prometheus": {Labels: []string{"user-id"}},
		"have already":           {Labels: []string{"kind"}},
		"twice":                  {Labels: []string{"a", "a"}},
		"negative":               {MaxLabelSets: -1},
	} {
		_, err := Start(nil, o)
		assert.ErrorIs(t, err, profiler.ErrInvalidConfig)
		assert.ErrorContains(t, err, cause)
	}
}
