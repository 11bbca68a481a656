package main

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// sampleTraces returns the files that scripts can ask for, by name.
func sampleTraces(t *testing.T) map[string][]byte {
	const process = 4242
	header := tracing.Header{Host: "gpu-7", Start: 1000, Filter: "copy,kernel,memset"}
	work := func(domain tracing.Domain, op tracing.Operation, name string, start, duration int64,
		bytes uint64) tracing.Event {
		return tracing.Event{
			Domain: domain, Operation: op, Name: name, Start: start, End: start + duration, Bytes: bytes,
			Process: process, Flags: tracing.HasDevice, Stream: 7,
		}
	}
	kernel := func(name string, start, duration int64) tracing.Event {
		return work(tracing.Kernel, tracing.Execute, name, start, duration, 0)
	}
	first := tracing.Batch{
		Processes: []tracing.Process{{ID: process, Name: "server"}},
		Devices:   []tracing.Device{{Process: process, Name: "NVIDIA H100", PCIAddress: "0000:3b:00.0"}},
		Events: []tracing.Event{
			{
				Domain: tracing.Runtime, Operation: "cudaLaunchKernel", Start: 2000, End: 7000,
				Process: process, Thread: process,
			},
			kernel("_Z5saxpyifPfS_", 10_000, 52_000),
			kernel("_Z5saxpyifPfS_", 70_000, 48_000),
		},
	}
	second := tracing.Batch{Events: []tracing.Event{
		kernel("_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_",
			200_000, 1_900_000),
		work(tracing.Copy, tracing.HostToDevice, "", 3_000_000, 2_500_000, 64<<20),
		work(tracing.Memset, tracing.Fill, "", 6_000_000, 900, 4096),
	}}
	hostile := tracing.Batch{Events: []tracing.Event{
		kernel("\x1b[2Jclear\nline\xff", 1000, 20),
		kernel(strings.Repeat("long", 16<<10)+"end", 2000, 10),
	}}

	serve := &tracing.Origin{
		Stack:   []tracing.Frame{{Function: "main.serve", File: "/src/main.go", Line: 31}},
		Regions: []string{"serve", "decode"}, Labels: []tracing.Label{{Key: "tenant", Value: "acme"}},
	}
	first.Events[1].Origin, second.Events[0].Origin = serve, serve
	second.Events[0].Capture = &tracing.Origin{Regions: []string{"attention"}}
	hostile.Events[0].Origin = &tracing.Origin{Regions: []string{hostile.Events[0].Name}}

	counted := first
	counted.Events = slices.Concat(first.Events, second.Events[:1])
	counted.Events[1].Flags |= tracing.Distorted
	counted.Events[1].Counters = []tracing.CounterValue{
		{Name: tracing.DRAMReadBytes, Value: 1 << 26}, {Name: tracing.DRAMWriteBytes, Value: 1 << 25},
		{Name: tracing.FLOPs, Value: 1 << 24},
		{Name: tracing.L2HitRate, Value: 33.25, Rate: true}, {Name: counters.Duration, Value: 40_000},
	}
	for i := range int64(2) {
		sample := work(tracing.Sample, tracing.ReadCounters, "", 1000+i*1e6, 1e6, 0)
		sample.Counters = []tracing.CounterValue{
			{Name: tracing.DRAMReadBytes, Value: float64(1e9 + i*5e8)}, {
				Name: tracing.Occupancy, Value: float64(40 + 30*i), Rate: true,
			},
		}
		counted.Events = append(counted.Events, sample)
	}

	pcs := func(op tracing.Operation, offset uint64, place []tracing.Field,
		counts ...tracing.CounterValue) tracing.Event {
		e := work(tracing.PCSample, op, "_Z5saxpyifPfS_", 120_000, 0, 0)
		e.Address, e.Fields, e.Counters = offset, place, counts
		return e
	}
	line := func(n int64) []tracing.Field {
		return []tracing.Field{{Name: stalls.FileField, Text: "saxpy.cu"}, {Name: stalls.LineField, Value: n}}
	}
	count := func(reason string, n float64) tracing.CounterValue {
		return tracing.CounterValue{Name: reason, Value: n}
	}
	sampled := first
	sampled.Events = append(slices.Clone(first.Events),
		pcs(tracing.Sampled, 0x10, line(2), count("wait", 90), count("selected", 60)),
		pcs(tracing.Sampled, 0x70, line(3), count("long_scoreboard", 700), count("selected", 20)),
		pcs(tracing.Sampled, 0x80, line(3), count("lg_throttle", 70), count("wait", 10)),
		pcs(tracing.NotIssued, 0x70, line(3), count("long_scoreboard", 640)),
		pcs(tracing.Sampled, 0xa0,
			[]tracing.Field{{Name: stalls.NoLineField, Text: stalls.NoLineTable}}, count("drain", 50)))

	stats := tracing.Stats{Duration: 8 * time.Millisecond}
	lossy := tracing.Stats{
		Duration: stats.Duration, Lost: tracing.Loss{Dropped: 12, Untimed: 1},
		Notices: []string{"The output was slow."},
	}
	whole, firstOnly := tracetest.Encode(t, header, stats, first, second), tracetest.Encode(t, header, stats, first)
	traces := map[string][]byte{
		"run.gpuprof":     whole,
		"cut.gpuprof":     whole[:len(firstOnly)], // inside the second batch
		"stub.gpuprof":    whole[:20],
		"twice.gpuprof":   slices.Concat(whole, whole),
		"idle.gpuprof":    tracetest.Encode(t, header, stats),
		"counted.gpuprof": tracetest.Encode(t, header, stats, counted),
		"sampled.gpuprof": tracetest.Encode(t, header, stats, sampled),
		"lossy.gpuprof":   tracetest.Encode(t, header, lossy, first),
		"hostile.gpuprof": tracetest.Encode(t, header, tracing.Stats{Notices: []string{"\x1b]0;title\a\n"}}, hostile),
	}
	maps.Copy(traces, threadTraceSamples(t))
	return traces
}
