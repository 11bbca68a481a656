package analysis

import (
	"cmp"

	"github.com/gpuprof/gpuprof/tracing"
)

// These are NVIDIA's shares of a peak, in percent, which Nsight Compute calls the speed of light. The chip
// measures each against its own clocks and for the units that the kernel uses, which no table of peaks could.
const (
	computeThroughput = "sm__throughput"
	memoryThroughput  = "gpu__compute_memory_throughput" // of the busiest cache, or the DRAM
	dramThroughput    = "gpu__dram_throughput"
	percentOfPeak     = ".avg.pct_of_peak_sustained_elapsed"
)

// boundShare is the share of its peak from which a unit is taken to limit a kernel.
const boundShare = 0.6

// Bounds says what limits some kernels, as far as their counters tell. Shares run from 0 to 1.
type Bounds struct {
	// BoundBy is "memory", "compute", "latency" or empty.
	BoundBy string `json:"bound_by,omitempty"`
	// These are shares of the GPU's peaks.
	Compute *float64 `json:"compute_share,omitempty"`
	Memory  *float64 `json:"memory_share,omitempty"`
	DRAM    *float64 `json:"dram_share,omitempty"`
	// Intensity is in floating-point operations for each byte of DRAM.
	Intensity *float64 `json:"flops_per_byte,omitempty"`
}

// deriveBounds is for after deriveCounters.
func (r *Row) deriveBounds() {
	b := &r.Bounds
	b.Compute, b.Memory, b.DRAM = r.peakShare(computeThroughput), r.peakShare(memoryThroughput),
		r.peakShare(dramThroughput)
	// Totals may cover different numbers of kernels, so this divides rates.
	if flops, counted := r.PerSecond[tracing.FLOPs]; counted && r.DRAMPerSecond() >= 1 {
		b.Intensity = new(flops / r.DRAMPerSecond())
	}
	memory := cmp.Or(b.Memory, b.DRAM)
	switch {
	case b.Compute == nil || memory == nil:
	case *memory >= boundShare && *memory >= *b.Compute:
		b.BoundBy = "memory"
	case b.Memory == nil: // A cache may be busier than either.
	case *b.Compute >= boundShare:
		b.BoundBy = "compute"
	default:
		b.BoundBy = "latency"
	}
}

func (r *Row) peakShare(counter string) *float64 {
	for _, name := range []string{counter, counter + percentOfPeak} {
		if percent, counted := r.Counters[name]; counted && r.IsRate(name) {
			return new(percent / 100)
		}
	}
	return nil
}

// DRAMPerSecond returns the bytes that were read and written, or zero unless both were counted.
func (r *Row) DRAMPerSecond() float64 {
	read, hasRead := r.PerSecond[tracing.DRAMReadBytes]
	written, hasWritten := r.PerSecond[tracing.DRAMWriteBytes]
	if !hasRead || !hasWritten {
		return 0
	}
	return read + written
}
