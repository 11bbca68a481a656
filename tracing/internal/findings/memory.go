package findings

import (
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

const (
	// GrowthPeriods is the length of a Series of a GPU's Growth.
	GrowthPeriods = 3
	// Memory must grow by minGrowth bytes, over minGrowthSteps steps or more.
	minGrowth, minGrowthSteps = 16 << 20, 4
)

// pageableCopies finds the lines whose copies of pageable memory leave the GPU nothing else to do.
func pageableCopies(r *Run, g *GPU) (found []Finding) {
	if !r.isInUse(g) {
		return nil
	}
	for _, group := range grouped(g.Pageable, placeOf) {
		cost, at := total(group).Amounts, group[0].Place
		if !r.matters(cost, minShare) {
			continue
		}
		copies := total(slices.DeleteFunc(slices.Clone(g.Copies), func(t Tally) bool { return t.Place != at }))
		found = append(found, r.finding(PageableCopy, at, cost, fmt.Sprintf(
			"The GPU does nothing else for %s while the host copies %s of pageable memory%s, %s. "+
				"Keep the data on the GPU, or pin that memory and copy it asynchronously on another stream.",
			r.duration(cost), display.Bytes(uint64(copies.mean())), at.phrase(" at "), r.times(copies.Count))))
	}
	return found
}

// memoryGrowth finds memory that grows throughout the steps. That costs no time that a trace shows.
func memoryGrowth(r *Run, g *GPU) []Finding {
	growth := total(g.Growth).Amounts
	if r.Steps < minGrowthSteps || growth.Sum() < minGrowth || slices.Min(growth) < 1 {
		return nil
	}
	at := mainPlace(g.Growth)
	return []Finding{r.finding(MemoryGrowth, at, nil, fmt.Sprintf(
		"The GPU's allocated memory grows throughout the steps, by %s or about %s a step%s. "+
			"Look for what outlives its step, such as a list of tensors. With a caching allocator, as in PyTorch, "+
			"the line that allocates need not be the one that keeps.",
		display.Bytes(uint64(growth.Sum())), display.Bytes(uint64(growth.Sum())/uint64(r.Steps)),
		at.phrase(", most of all at ")))}
}
