package render

import (
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

// StepNotes describes steps that were found: their spread, the warm-up, any outliers, and any guess.
func StepNotes(s analysis.Steps) []string {
	notes := []string{fmt.Sprintf("%d timed, from %s to %s", s.Timed, display.Time(s.Min), display.Time(s.Max))}
	if s.OutlierCount > 0 {
		notes[0] += fmt.Sprintf(" but for %s, of up to %s at %s", plural(uint64(s.OutlierCount), "outlier"),
			display.Time(s.Outliers[0].Duration), display.Time(s.Outliers[0].Start))
	}
	if *s.WarmUp > 0 {
		warmUp := "after a warm-up of " + display.Time(*s.WarmUp)
		if s.WarmUpSteps > 0 {
			warmUp += " with " + plural(uint64(s.WarmUpSteps), "slow step")
		}
		notes = append(notes, warmUp)
	}
	if s.From == analysis.FromRepetition {
		notes = append(notes, fmt.Sprintf("a step is taken to be the %d kernels that repeat: "+
			"--step names a region instead", s.Kernels))
	}
	return notes
}

func stepSummary(s analysis.Steps) string {
	if s.Count == nil {
		return ""
	}
	return fmt.Sprintf("Steps:    %d with a median of %s\n          %s\n", *s.Count, display.Time(*s.Median),
		strings.Join(StepNotes(s), "\n          "))
}
