package stacks

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

func counted(name string, values ...tracing.CounterValue) tracing.Event {
	e := kernel(name, 100, nil)
	e.Flags, e.Counters = tracing.Distorted, values
	return e
}

func TestAdditiveCountersAreSampleTypes(t *testing.T) {
	read := tracing.CounterValue{Name: tracing.DRAMReadBytes, Value: 4096}
	s := add(New(), kernel("plain", 5, nil),
		counted("a", read, tracing.CounterValue{Name: tracing.Occupancy, Value: 50, Rate: true}),
		counted("b", tracing.CounterValue{Name: "lost", Value: 1.6}, read),
		counted("a", read, tracing.CounterValue{Name: "nan", Value: math.NaN()}),
		tracing.Event{
			Domain: tracing.Sample, Operation: tracing.ReadCounters, End: 1000, Counters: []tracing.CounterValue{read},
		})
	clone := s.Clone()
	add(s, counted("a", read, tracing.CounterValue{Name: "later"}))

	p := parse(t, clone, tracing.Stats{})
	var types []string
	for _, st := range p.SampleType[len(sampleTypes):] {
		types = append(types, st.Type+"/"+st.Unit)
	}
	require.Equal(t, []string{"dram_read_bytes/bytes", "counter_lost/count"}, types)
	assert.Equal(t, "kernel_time", p.DefaultSampleType)
	assert.Equal(t, []string{"plain map[] 5", "a map[] 200", "b map[] 100"}, lines(p, gpuTime))
	assert.Equal(t, []string{"a map[] 8192", "b map[] 4096"}, lines(p, len(sampleTypes)))
	assert.Equal(t, []string{"b map[] 2"}, lines(p, len(sampleTypes)+1))
	assert.Equal(t, []string{"Times are distorted: 3 of the 4 kernels ran alone or were replayed for counters.",
		"Counters cover 3 of the 4 kernels."}, p.Comments)
}

func TestCountersAreBounded(t *testing.T) {
	s := New()
	for i := range 2 * maxCounters {
		add(s, counted("k", tracing.CounterValue{Name: fmt.Sprint("c", i), Value: math.MaxFloat64}))
	}
	p := parse(t, s, tracing.Stats{Lost: tracing.Loss{Dropped: 1}})
	assert.Len(t, p.SampleType, len(sampleTypes)+maxCounters)
	assert.EqualValues(t, 1<<62, p.Sample[0].Value[len(sampleTypes)])
	assert.Contains(t, p.Comments, "Some counters were left out: a profile takes the first 32.")
}
