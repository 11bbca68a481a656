package counters

import (
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// Duration is the counter that tells how long a replayed kernel took in one pass,
// in nanoseconds. Where a kernel has it, rates are over it and not the event's time.
const Duration = "duration_ns"

var portable = map[string]tracing.Counter{
	tracing.DRAMReadBytes:  {Unit: "byte", Description: "Bytes read from the GPU's memory"},
	tracing.DRAMWriteBytes: {Unit: "byte", Description: "Bytes written to the GPU's memory"},
	tracing.L2HitRate:      {Unit: "percent", Description: "Share of accesses that the L2 cache served"},
	tracing.Occupancy:      {Unit: "percent", Description: "Resident warps or waves, as a share of the most that fit"},
	tracing.FLOPs: {
		Unit: "operation", Description: "Floating-point operations, with a fused multiply-add as two",
	},
}

// ListPortable describes the portable counters that the chip can give, each with its formula.
func (c Chip) ListPortable() (list []tracing.Counter) {
	for _, f := range c.Portable {
		counter, listed := portable[f.Name]
		if f, err := c.formula(f.Name); err == nil && listed {
			counter.Name, counter.Block = f.Name, "portable"
			counter.Description += ": " + formatTerms(f.Terms)
			if len(f.Per) > 0 {
				counter.Description += ", over " + formatTerms(f.Per)
			}
			list = append(list, counter)
		}
	}
	return list
}

func formatTerms(terms []Term) string {
	texts := make([]string, len(terms))
	for i, t := range terms {
		texts[i] = t.Name
		if t.Weight != 1 {
			texts[i] = fmt.Sprintf("%g * %s", t.Weight, t.Name)
		}
	}
	return strings.Join(texts, " + ")
}
