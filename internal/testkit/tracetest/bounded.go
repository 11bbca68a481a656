package tracetest

import (
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// Bounded returns counted kernels of a GPU whose peaks are 3 TB/s and 800 TFLOP/s: "matmul" is bound by compute,
// "softmax" by memory, and "scan" by latency. As on NVIDIA, one launch of each has the DRAM's counters other
// than reads, and two have the rest.
func Bounded() (events []tracing.Event) {
	var now int64
	for _, k := range []struct {
		name                         string
		took                         time.Duration
		compute, memory, dram, flops float64 // the shares in percent
	}{
		{"matmul", 3 * time.Millisecond, 90, 70, 20, 720e12},
		{"softmax", 2 * time.Millisecond, 30, 90, 90, 2.7e12},
		{"scan", time.Millisecond, 10, 20, 5, 0.03e12},
	} {
		half := k.dram / 100 * 3e12 * k.took.Seconds() / 2
		apart := []tracing.CounterValue{
			{Name: tracing.DRAMWriteBytes, Value: half}, {Name: "gpu__dram_throughput", Value: k.dram, Rate: true},
		}
		rest := []tracing.CounterValue{
			{Name: tracing.DRAMReadBytes, Value: half}, {Name: tracing.FLOPs, Value: k.flops * k.took.Seconds()},
			{Name: "sm__throughput.avg.pct_of_peak_sustained_elapsed", Value: k.compute, Rate: true},
			{Name: "gpu__compute_memory_throughput", Value: k.memory, Rate: true},
		}
		for _, counters := range [][]tracing.CounterValue{rest, apart, rest} {
			events = append(events, tracing.Event{
				Domain: tracing.Kernel, Operation: tracing.Execute, Name: k.name, Start: now, End: now + int64(k.took),
				Flags: tracing.HasDevice | tracing.Distorted, Counters: counters,
			})
			now += int64(k.took)
		}
	}
	return events
}
