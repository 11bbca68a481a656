package metrics

import (
	"slices"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// portableFormulas defines the portable counters for a chip that has the metrics
// for which has reports true.
func portableFormulas(sampling bool, has func(metric string) bool) []counters.Formula {
	// either is the first spelling that the chip has, or else the first, for the error to name.
	either := func(spellings ...string) []counters.Term {
		return []counters.Term{{Name: spellings[max(0, slices.IndexFunc(spellings, has))], Weight: 1}}
	}
	const hits, misses = "lts__t_sectors_lookup_hit.sum", "lts__t_sectors_lookup_miss.sum"
	// Hits over hits and misses stays within 100 even if the passes differ, which
	// CUPTI's own lts__t_sector_hit_rate does not.
	hitRate := counters.Formula{
		Name: tracing.L2HitRate, Rate: true,
		Terms: []counters.Term{{Name: hits, Weight: 100}},
		Per:   []counters.Term{{Name: hits, Weight: 1}, {Name: misses, Weight: 1}},
	}
	occupancy := either("sm__warps_active.avg.pct_of_peak_sustained_active")
	if sampling {
		// Only this variant fits one pass, and some chips have it only within a group.
		const realtime = "lts__average_t_sector_hit_rate_realtime.pct"
		hitRate.Terms, hitRate.Per = either(realtime, "LTS.TriageCompute."+realtime), nil
		// Over elapsed cycles, so that an idle device reads zero.
		occupancy = either("sm__warps_active_realtime.avg.pct_of_peak_sustained_elapsed",
			"sm__warps_active.avg.pct_of_peak_sustained_elapsed")
	}
	return []counters.Formula{
		{Name: tracing.DRAMReadBytes, Terms: either("dram__bytes_read.sum", "dram__bytes_op_read.sum")},
		{Name: tracing.DRAMWriteBytes, Terms: either("dram__bytes_write.sum", "dram__bytes_op_write.sum")},
		hitRate,
		{Name: tracing.Occupancy, Terms: occupancy, Rate: true},
		{Name: tracing.FLOPs, Terms: flopTerms()},
	}
}

// tensorSources are the tensor cores' floating-point operations, by operand type.
// Chips group the types differently, and none has two of these that overlap.
var tensorSources = []string{
	"fp64", "tf32_dst_fp32", "bf16_dst_fp32",
	"fp16", "fp16_dst_fp16", "fp16_dst_fp32", "fp16_bf16_tf32_dst_fp32",
	"fp8", "fp8_dst_fp16", "fp8_dst_fp32",
	"fp4_dst_fp32", "fp4_fp6_dst_fp16", "fp4_fp6_dst_fp32", "fp4_fp6_fp8_dst_fp16", "fp4_fp6_fp8_dst_fp32",
}

func flopTerms() (terms []counters.Term) {
	// An instruction on halves works on a pair of them, as do Blackwell's packed ones on floats.
	for _, i := range []struct {
		opcode     string
		operations float64
		optional   bool
	}{
		{"hadd", 2, false}, {"hmul", 2, false}, {"hfma", 4, false},
		{"fadd", 1, false}, {"fmul", 1, false}, {"ffma", 2, false},
		{"fadd2", 2, true}, {"fmul2", 2, true}, {"ffma2", 4, true},
		{"dadd", 1, false}, {"dmul", 1, false}, {"dfma", 2, false},
	} {
		name := "smsp__sass_thread_inst_executed_op_" + i.opcode + "_pred_on.sum"
		terms = append(terms, counters.Term{Name: name, Weight: i.operations, Optional: i.optional})
	}
	for _, source := range tensorSources {
		terms = append(terms, counters.Term{
			Name: "sm__ops_path_tensor_src_" + source + ".sum", Weight: 1, Optional: true,
		})
	}
	return terms
}

// withDuration collects the time of one pass, which takes no pass of its own, and
// shows it among the values if they become rates.
func withDuration(s counters.Set) counters.Set {
	if slices.ContainsFunc(s.Formulas, func(f counters.Formula) bool {
		return f.Name == tracing.DRAMReadBytes || f.Name == tracing.DRAMWriteBytes || f.Name == tracing.FLOPs
	}) {
		s.Formulas = append(s.Formulas, counters.Formula{
			Name: counters.Duration, Terms: []counters.Term{{Name: release.PassDuration, Weight: 1}},
		})
	}
	if len(s.Native) > 0 && !slices.Contains(s.Native, release.PassDuration) {
		s.Native = append(s.Native, release.PassDuration)
	}
	return s
}
