package collector_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// ranking has its keys with the most samples first.
type ranking struct {
	keys    []string
	samples map[string]uint64
}

// ranked leaves out the samples whose key is empty.
func ranked(trace *tracetest.Trace, operation tracing.Operation,
	key func(e *tracing.Event, reason string) string) ranking {
	samples := map[string]uint64{}
	for _, e := range trace.In(tracing.PCSample) {
		for _, c := range e.Counters {
			if k := key(&e, c.Name); k != "" && e.Operation == operation {
				samples[k] += stalls.Count(c)
			}
		}
	}
	return ranking{
		slices.SortedFunc(maps.Keys(samples), func(a, b string) int { return cmp.Compare(samples[b], samples[a]) }),
		samples,
	}
}

func byReason(_ *tracing.Event, reason string) string { return reason }

// The spool is from an NVIDIA H100, with its kernels serialized.
func TestRealPCSamples(t *testing.T) {
	trace := convert(t, savedRecords(t, "pcs"))
	assert.Equal(t, tracing.Loss{}, trace.Stats.Lost, "the samples add up to CUPTI's totals")
	checkPlantedLines(t, trace)
	launched := map[uint64]string{}
	for _, k := range trace.In(tracing.Kernel) {
		launched[k.Correlation] = k.Name
	}
	for _, e := range trace.In(tracing.PCSample) {
		require.Equal(t, launched[e.Correlation], e.Name)
		require.Equal(t, gputest.CubinSource, stalls.PlaceOf(&e).File)
	}
	all, idle := ranked(trace, tracing.Sampled, byReason), ranked(trace, tracing.NotIssued, byReason)
	require.NotEmpty(t, idle.keys)
	for reason, n := range idle.samples {
		assert.LessOrEqual(t, n, all.samples[reason], reason)
	}
}

// checkPlantedLines takes a real GPU's samples of the kernels of gputest.Cubin.
func checkPlantedLines(t *testing.T, trace *tracetest.Trace) {
	line := func(comment string) string { return fmt.Sprint(gputest.CubinLine(t, comment)) }
	lines := ranked(trace, tracing.Sampled, func(e *tracing.Event, _ string) string {
		if e.Name != "planted" {
			return ""
		}
		return fmt.Sprint(stalls.PlaceOf(e).Line)
	})
	t.Log("samples by line:", lines.samples)
	require.NotEmpty(t, lines.keys)
	assert.Equal(t, line("hot"), lines.keys[0])
	assert.Subset(t, lines.keys, []string{line("warm"), line("inlined"), line("called")})
	assert.InEpsilon(t, 8*lines.samples[line("warm")], lines.samples[line("hot")], 0.3)

	reasons := ranked(trace, tracing.Sampled, func(e *tracing.Event, reason string) string {
		if fmt.Sprint(stalls.PlaceOf(e).Line) != line("memory") {
			return ""
		}
		return reason
	})
	t.Log("stalls of the load:", reasons.samples)
	require.NotEmpty(t, reasons.keys)
	assert.Equal(t, "long_scoreboard", reasons.keys[0])
}
