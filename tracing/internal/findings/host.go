package findings

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

const (
	// minShortPauses is the share from which pauses of under a millisecond make a finding.
	minShortPauses = 0.1

	// A run is launch-bound from minLaunching on. A wait after each launch looks the same where waits
	// were not recorded, so that needs more.
	minLaunching, minLaunchingWithoutWaits = 0.25, 0.4
	// maxLaunchTime is the longest mean time from one launch to the next at which launches are too many. With
	// more, the host does other work between them.
	maxLaunchTime = float64(150 * time.Microsecond)
)

// hostBound finds the lines on which the host launches nothing while the GPU has no work.
func hostBound(r *Run, g *GPU) (found []Finding) {
	pauses := g.Pauses
	short := total(g.ShortPauses).Amounts
	if r.matters(short, minShortPauses) && short.Sum() > total(g.Launching).Amounts.Sum() &&
		len(launchBound(r, g)) == 0 {
		pauses = slices.Concat(pauses, g.ShortPauses)
	}
	for _, group := range grouped(withoutMinorPlaces(r, g, withSampledPlaces(pauses)), placeOf) {
		cost := g.alone(total(group).Amounts)
		if !r.matters(cost, minShare) {
			continue
		}
		at := group[0].Place
		where := at.phrase(" before the launch at ")
		if isMostOf(only(group, isSampled), group) {
			where = at.phrase(" at ")
		}
		where += mainScope(group)
		found = append(found, r.finding(HostBound, at, cost, fmt.Sprintf(
			"The GPU has no work for %s while the host is busy%s. Unless the host waits for requests there, "+
				"make that faster, or do it ahead in other threads or processes, as a data loader's workers do.",
			r.duration(cost), where)))
	}
	return found
}

// mainScope names the call, operator or range that holds a quarter of some pauses or more, if any does.
func mainScope(pauses []Tally) string {
	for _, group := range grouped(pauses, nameOf) {
		if share := total(group).Amounts.Sum() / total(pauses).Amounts.Sum(); share < 0.25 {
			break
		} else if group[0].Name != "" {
			return fmt.Sprintf(", %.0f%% of it in %s", 100*share, quoted(group[0].Name))
		}
	}
	return ""
}

// launchBound finds a GPU that finishes its work faster than the host launches it.
func launchBound(r *Run, g *GPU) []Finding {
	quick := slices.DeleteFunc(slices.Clone(g.Launching), func(t Tally) bool { return t.mean() > maxLaunchTime })
	cost, short := total(quick).Amounts, total(g.ShortPauses).Amounts
	// Where work starts late, as on a shared GPU, its queue is seldom empty. The host still sets the pace.
	pace := total(g.Pace)
	if excess := pace.Amounts.Minus(g.Busy).Minus(total(g.Waits).Amounts); excess.Sum() > cost.Sum() {
		cost = excess
	}
	least, caveat := minLaunching, ""
	if !r.SawWaits {
		least, caveat = minLaunchingWithoutWaits, " If the host waits for the GPU between launches, remove that first."
	}
	if len(g.Pace) == 0 || pace.mean() > maxLaunchTime || cost.Sum() < short.Sum() {
		return nil
	}
	cost = g.alone(cost.Plus(short))
	if !r.matters(cost, least) {
		return nil
	}
	at := mainPlace(g.Pace)
	return []Finding{r.finding(LaunchBound, at, cost, fmt.Sprintf(
		"The GPU works for %s, and waits %s for launches. The host launches %s, every %s%s. Launch less often: "+
			"capture the work in a graph, fuse kernels as torch.compile does, or use larger batches.%s",
		r.duration(g.Busy), r.duration(cost), r.times(pace.Count), display.Time(time.Duration(pace.mean())),
		at.phrase(", most of all at "), caveat))}
}

// synchronisation finds the waits that keep the host from running ahead of the GPU.
func synchronisation(r *Run, g *GPU) (found []Finding) {
	for _, group := range grouped(g.Waits, placeOf) {
		sum, at := total(group), group[0].Place
		if cost := g.alone(sum.Amounts); r.matters(cost, minShare) {
			found = append(found, r.finding(Synchronisation, at, cost, fmt.Sprintf(
				"The host waits%s until the GPU's queue is empty, %s. The GPU is then idle for %s that queued work "+
					"would have filled. Wait less often: keep values on the GPU, or read them a step later.",
				at.phrase(" at "), r.times(sum.Count), r.duration(cost))))
		}
	}
	return found
}
