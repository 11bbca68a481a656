package analysis_test

import (
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/render"
)

func total(name string, v float64) tracing.CounterValue {
	return tracing.CounterValue{Name: name, Value: v}
}

func rate(name string, v float64) tracing.CounterValue {
	return tracing.CounterValue{Name: name, Value: v, Rate: true}
}

func counted(name string, duration int64, values ...tracing.CounterValue) tracing.Event {
	e := kernel(name, 1, 0, duration)
	e.Flags, e.Counters = e.Flags|tracing.Distorted, values
	return e
}

func sample(process, device uint32, duration int64, values ...tracing.CounterValue) tracing.Event {
	e := kernel("", process, device, duration)
	e.Domain, e.Operation, e.Counters = tracing.Sample, tracing.ReadCounters, values
	return e
}

func build(t *testing.T, by analysis.By, events ...tracing.Event) *analysis.Report {
	b := analysis.NewBuilder(by, "")
	add(t, b, tracing.Batch{Events: events}, tracing.Stats{})
	return b.Report()
}

func table(t *testing.T, r *analysis.Report) string {
	var b strings.Builder
	require.NoError(t, render.ReportTable(&b, r, 0))
	return b.String()
}

func TestCountersOfEveryKindOfRow(t *testing.T) {
	// The first was replayed, and took 100 ns in each pass. The symbols share a name.
	events := []tracing.Event{
		counted("_Z1fv", 9000, total(counters.Duration, 100), total(tracing.DRAMReadBytes, 1000),
			rate(tracing.Occupancy, 10)),
		counted("f()", 300, total(tracing.DRAMReadBytes, 7000), rate(tracing.Occupancy, 50), total(tracing.FLOPs, 600)),
		kernel("f()", 1, 0, 5000),
		sample(1, 0, 1e6, total(tracing.DRAMReadBytes, 1e9)),
	}
	for _, by := range []analysis.By{analysis.ByKernel, analysis.ByRegion, analysis.ByDevice, analysis.ByProcess} {
		r := build(t, by, events...)
		require.Len(t, r.Rows, 1, by)
		row := r.Rows[0]
		assert.Equal(t, map[string]float64{counters.Duration: 100, tracing.DRAMReadBytes: 8000, tracing.Occupancy: 40,
			tracing.FLOPs: 600}, row.Counters, by)
		assert.Equal(t, map[string]float64{tracing.DRAMReadBytes: 20e9, tracing.FLOPs: 2e9}, row.PerSecond, by)
		assert.Equal(t, []uint64{3, 2, 14_300}, []uint64{row.Count, row.Counted, uint64(row.Total)}, by)
		assert.True(t, row.Distorted, by)
		assert.Contains(t, table(t, r), "counters of 2 of 3 kernels: 20.00 GB/s DRAM read, 2.00 GFLOP/s\n", by)
		assert.Equal(t, map[string]uint64{counters.Duration: 1, tracing.FLOPs: 1}, row.CountedFewer, by)
		assert.Contains(t, table(t, r), " 600  of 1 kernel\n", by)
	}
	r := build(t, analysis.ByAPI, events...)
	assert.Equal(t, analysis.Totals{Kernels: 3, KernelTime: 14_300, Events: 4, CountedKernels: 2, DistortedKernels: 2},
		r.Totals)
	assert.Len(t, r.Sampled, 1)
	assert.Contains(t, table(t, r), "--by kernel shows them")
}

func TestAReportDoesNotChangeWithItsBuilder(t *testing.T) {
	b, batch := analysis.NewBuilder(analysis.ByDevice, ""), tracing.Batch{
		Events: []tracing.Event{counted("k", 10, total("n", 1))},
	}
	add(t, b, batch, tracing.Stats{})
	first := b.Report()
	add(t, b, batch, tracing.Stats{})
	assert.Equal(t, build(t, analysis.ByDevice, batch.Events...), first)
	assert.Equal(t, map[string]float64{"n": 2}, b.Report().Rows[0].Counters)
}

func TestSamplesAreSummedUpByDevice(t *testing.T) {
	b := analysis.NewBuilder(analysis.ByKernel, "")
	add(t, b, tracing.Batch{
		Devices: []tracing.Device{
			{Process: 1, Name: "H100", UUID: "x"}, {Process: 2, Ordinal: 1, Name: "H100", UUID: "x"},
			{Process: 2, Name: "idle"},
		},
		Events: []tracing.Event{
			sample(1, 0, 1e6, total("n", 5000), rate("busy", 90)),
			sample(2, 1, 3e6, total("n", 7000), rate("busy", 10)), sample(1, 1, 1e6, total("n", 0)),
		},
	}, tracing.Stats{})
	r := b.Report()
	assert.Equal(t, []analysis.Sampled{
		{
			Name: "GPU (device 1 of pid 1)", Samples: 1, Time: 1e6,
			Counters: map[string]analysis.SampledCounter{"n": {Total: new(0.0)}},
		},
		{Name: "H100 (x)", UUID: "x", Samples: 2, Time: 4e6, Counters: map[string]analysis.SampledCounter{
			"n": {Mean: 3e6, Max: 5e6, Total: new(12_000.0)}, "busy": {Mean: 30, Max: 90},
		}},
	}, r.Sampled)
	assert.Empty(t, r.Rows)
	assert.Equal(t, analysis.Totals{Events: 3}, r.Totals)
}

func TestOddValuesStillGiveAReport(t *testing.T) {
	odd := []tracing.CounterValue{
		total("nan", math.NaN()), rate("inf", math.Inf(1)), total("huge", math.MaxFloat64),
		total(counters.Duration, 1e-320),
		total(tracing.FLOPs, 5), rate("\x1b[2J", -1234.5),
	}
	r := build(t, analysis.ByKernel, counted("k", 0, odd...), counted("k", 0, odd...), sample(1, 0, 0, odd...))
	require.NoError(t, render.ReportJSON(io.Discard, r))
	assert.Equal(t, map[string]float64{counters.Duration: 2e-320, tracing.FLOPs: 10, "\x1b[2J": -1234.5},
		r.Rows[0].Counters)
	assert.Empty(t, r.Rows[0].PerSecond)
	assert.Regexp(t, `\\x1b\[2J +-1,234  mean\n`, table(t, r))
	assert.NotContains(t, table(t, r), "\x1b")
}

func TestTheTableBoundsItsCounters(t *testing.T) {
	var many []tracing.CounterValue
	for i := range 45 {
		many = append(many, total(fmt.Sprint("c", i), 1))
	}
	r := build(t, analysis.ByKernel, counted("k", 1, many...), sample(1, 0, 1, many...))
	assert.Len(t, r.Rows[0].Counters, 45)
	assert.Equal(t, 2, strings.Count(table(t, r), "(5 more: --format json lists them)"))
}

func TestAShortKernelWithCountersStaysInTheTable(t *testing.T) {
	var plain, all []tracing.Event
	for i := range int64(30) {
		plain = append(plain, kernel(fmt.Sprint("k", i), 1, 0, 10+i))
		all = append(all, counted(fmt.Sprint("k", i), 10+i, total("n", 1)))
	}
	assert.Regexp(t, `k6\n.* short\n +counters of 1 kernel\n +n  1\n.*\(6 more`,
		table(t, build(t, analysis.ByKernel, append(plain, counted("short", 1, total("n", 1)))...)))
	assert.Equal(t, 24, strings.Count(table(t, build(t, analysis.ByKernel, all...)), "counters of"))
}
