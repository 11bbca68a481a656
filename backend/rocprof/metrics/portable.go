package metrics

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// Device is what sampled occupancy must know of a GPU.
type Device struct{ ComputeUnits, Dies uint32 }

// flopParts divide flops by operand width. The whole takes 13 or more of the SQ
// block's counters, and a chip has 8.
var flopParts = []struct {
	name, vector string
	// Not every chip has the matrix types after the first.
	matrix []string
}{
	{"flops_fp16", "F16", []string{"F16", "BF16", "F8", "F6F4"}},
	{"flops_fp32", "F32", []string{"F32", "XF32"}},
	{"flops_fp64", "F64", []string{"F64"}},
}

// FLOPParts names the counters that add up to flops.
func FLOPParts() (names []string) {
	for _, part := range flopParts {
		names = append(names, part.name)
	}
	return names
}

func flopFormulas() []counters.Formula {
	const lanes, matrixUnit = 64, 512
	formulas := []counters.Formula{{Name: tracing.FLOPs}}
	for _, part := range flopParts {
		terms := []counters.Term{
			{Name: "SQ_INSTS_VALU_ADD_" + part.vector, Weight: lanes},
			{Name: "SQ_INSTS_VALU_MUL_" + part.vector, Weight: lanes},
			{Name: "SQ_INSTS_VALU_FMA_" + part.vector, Weight: 2 * lanes},
		}
		for i, operand := range part.matrix {
			terms = append(terms, counters.Term{
				Name: "SQ_INSTS_VALU_MFMA_MOPS_" + operand, Weight: matrixUnit, Optional: i > 0,
			})
		}
		formulas[0].Terms = append(formulas[0].Terms, terms...)
		formulas = append(formulas, counters.Formula{Name: part.name, Terms: terms})
	}
	return formulas
}

// formulas builds on AMD's derived counters, which follow each chip's sizes of request.
func (c *Catalogue) formulas(sampled *Device) []counters.Formula {
	term := func(weight float64, name string) []counters.Term {
		return []counters.Term{{Name: name, Weight: weight}}
	}
	cache, cyclesPerCount := "GL2C", 1.0
	if strings.HasPrefix(c.chip, "gfx9") {
		cache, cyclesPerCount = "TCC", 4
	}
	occupancy := counters.Formula{Name: tracing.Occupancy, Rate: true, Terms: term(1, "OccupancyPercent")}
	if _, defined := c.definitions["OccupancyPercent"]; defined && sampled != nil {
		// The same from counts that add up, and over all cycles, so that an idle device
		// reads zero. Each die counts the cycles.
		const wavesPerUnit = 32
		occupancy.Terms = term(100*cyclesPerCount*float64(max(sampled.Dies, 1)), "SQ_WAVE_CYCLES")
		occupancy.Per = term(wavesPerUnit*float64(sampled.ComputeUnits), "GRBM_COUNT")
	}
	return append([]counters.Formula{
		{Name: tracing.DRAMReadBytes, Terms: term(1024, "FETCH_SIZE")},
		{Name: tracing.DRAMWriteBytes, Terms: term(1024, "WRITE_SIZE")},
		{
			Name: tracing.L2HitRate, Rate: true, Terms: term(100, cache+"_HIT"),
			Per: append(term(1, cache+"_HIT"), term(1, cache+"_MISS")...),
		},
		occupancy,
	}, flopFormulas()...)
}

func (c *Catalogue) vocabulary(sampled *Device) counters.Chip {
	return counters.Chip{Name: c.chip, Portable: c.formulas(sampled), Known: c.names,
		Lookup: func(name string) (string, bool, bool) {
			_, defined := c.definitions[name]
			return name, c.Rate(name), defined
		}}
}

func (c *Catalogue) listPortable() []tracing.Counter {
	chip := c.vocabulary(nil)
	list := chip.ListPortable()
	if i := slices.IndexFunc(list, func(c tracing.Counter) bool { return c.Name == tracing.FLOPs }); i >= 0 {
		list[i].Description += ". That is more than one run can count: name some of " + strings.Join(FLOPParts(), ", ")
	}
	for _, part := range flopParts {
		if _, err := chip.Resolve([]string{part.name}); err == nil {
			description := fmt.Sprintf("The part of flops in vector instructions on %s, "+
				"and in matrix instructions on %s", part.vector, strings.Join(part.matrix, ", "))
			list = append(list, tracing.Counter{
				Name: part.name, Unit: "operation", Block: "SQ", Description: description,
			})
		}
	}
	return list
}

// Resolve turns names into the set that a kernel counts, or a device if sampled is not nil. If the
// names include parts of flops, the set also gives their sum as flops, and the notice says so.
func (c *Catalogue) Resolve(names []string, sampled *Device) (s counters.Set, notice string, err error) {
	s, err = c.vocabulary(sampled).Resolve(names)
	if err != nil || slices.Contains(names, tracing.FLOPs) {
		return s, "", err
	}
	var parts []string
	sum := counters.Formula{Name: tracing.FLOPs}
	for _, f := range s.Formulas {
		if slices.Contains(FLOPParts(), f.Name) {
			parts = append(parts, f.Name)
			sum.Terms = append(sum.Terms, f.Terms...)
		}
	}
	if len(parts) > 0 {
		s.Formulas = append(s.Formulas, sum)
		notice = "On " + c.chip + ", flops is only " + strings.Join(parts, " + ") +
			": operations of other widths were not counted."
	}
	return s, notice, nil
}
