package imports_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestTotalsOfRealTraces(t *testing.T) {
	rows := strings.Split(strings.TrimSpace(shared(t, "expected.tsv")), "\n")[1:]
	for row := range strings.Lines(shared(t, "expected-more.tsv")) {
		if strings.HasPrefix(row, "kineto") {
			rows = append(rows, strings.TrimSpace(row))
		}
	}
	require.NotEmpty(t, rows)
	for _, row := range rows {
		name, want, _ := strings.Cut(row, "\t")
		t.Run(name, func(t *testing.T) {
			file := shared(t, name)
			if testing.Short() && len(file) > 400<<10 {
				t.Skip("a large trace")
			}
			trace := read(t, file)
			kernels, total := trace.In(tracing.Kernel), int64(0)
			for _, e := range kernels {
				total += e.End - e.Start
			}
			assert.Equal(t, want, fmt.Sprintf("%d\t%d\t%d", len(kernels), total, len(trace.In(tracing.Copy))))
			assert.True(t, trace.Stats.Lost.Complete(), trace.Stats.Notices)
			assert.NotRegexp(t, "processes|no GPU work", strings.Join(trace.Stats.Notices, " "))
		})
	}
}

func TestRealCounters(t *testing.T) {
	ranges := read(t, shared(t, "kineto_a100_counters.json.gz"))
	require.Len(t, ranges.In(tracing.Sample), 77)
	assert.NotEmpty(t, ranges.In(tracing.Sample)[76].Counters)

	kernels := read(t, shared(t, "rocprofv3_counter_collection.csv")).Events
	require.Len(t, kernels, 4)
	assert.Equal(t, []tracing.CounterValue{{Name: "SQ_WAVES", Value: 16384}}, kernels[3].Counters)
}

func TestRealPCSamples(t *testing.T) {
	samples, lines := read(t, shared(t, "rocprofv3_pcsampling_stochastic.csv")).Events, map[stalls.Place]int{}
	for i := range samples {
		lines[stalls.PlaceOf(&samples[i])]++
	}
	assert.Len(t, samples, 97)
	assert.Equal(t, 23, lines[stalls.Place{File: "/src/example/tests/bin/vector-operations/vector-ops.cpp", Line: 82}])
}
