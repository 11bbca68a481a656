package findings

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing/internal/callers"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

const (
	// minShare is the least part of a run that a finding costs.
	minShare = 0.02
	// MuchIdle is the share from which idle time that no rule explains is worth a note.
	MuchIdle = 0.25
)

// Run is the steady part of a recording, in periods that each have about as many steps.
type Run struct {
	// Periods has their lengths.
	Periods Series
	// Steps counts those in all periods. If it is zero, each period has about as much work instead.
	Steps int
	GPUs  []*GPU
	// SawAllWork says that copies were recorded as well as kernels, and SawWaits that waits were.
	SawAllWork, SawWaits bool

	// busiest is the longest Busy of a GPU, once that has been needed.
	busiest float64
}

// GPU is what one GPU did in a Run.
type GPU struct {
	Name string
	// Busy is the time in which it worked, and Siblings that in which only other GPUs of its processes did.
	Busy, Siblings Series
	// The idle times: in the host's long pauses, and in the short ones of a framework; in launching;
	// and as a result of waits. The last also has some of the time of the others.
	Pauses, ShortPauses, Launching, Waits []Tally
	// Pace has the times from one launch to the next, while the host launched without a pause and was hardly ahead.
	Pace []Tally
	// Queued is the idle time in which launched work had yet to start, and Unknown that with no known cause.
	Queued, Unknown Series
	// Pageable and Exposed are the times in which it did nothing but pageable copies, or collectives.
	Pageable, Exposed []Tally
	// Copies and Collectives count those, and have their bytes.
	Copies, Collectives []Tally
	// Growth has by how many bytes its memory grew in each third of the time from the first step to the last.
	Growth []Tally
}

// Series has an amount for each period. Nil stands for zeros.
type Series []float64

// Sum adds up the periods.
func (s Series) Sum() (sum float64) {
	for _, amount := range s {
		sum += amount
	}
	return sum
}

// Plus returns a new series.
func (s Series) Plus(other Series) Series { return s.plusTimes(other, 1) }

// Minus returns a new series.
func (s Series) Minus(other Series) Series { return s.plusTimes(other, -1) }

func (s Series) plusTimes(other Series, factor float64) Series {
	sum := make(Series, max(len(s), len(other)))
	copy(sum, s)
	for i, amount := range other {
		sum[i] += factor * amount
	}
	return sum
}

// median is that of the periods, and zero for nil.
func (s Series) median() float64 {
	if len(s) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(s))[len(s)/2]
}

// atMost returns a new series, in which no period has more than limit.
func (s Series) atMost(limit float64) Series {
	cut := make(Series, len(s))
	for i, amount := range s {
		cut[i] = min(amount, limit)
	}
	return cut
}

// Place is a line of code. It is zero if that is unknown.
type Place struct {
	File string
	Line int
}

// phrase returns the place after some words such as " at ", or nothing.
func (p Place) phrase(words string) string {
	if p.File == "" {
		return ""
	}
	return words + callers.Place(quoted(path.Base(p.File)), p.Line)
}

// Tally is the occurrences of something at one place.
type Tally struct {
	Place
	Amounts Series
	Count   float64
	// Name is a collective's kernel, or the call, operator or range that a pause was in.
	Name string
	// Next is the launch that ended a pause. Place is the same, unless the pause was Sampled there.
	Next    Place
	Sampled bool
}

func (t *Tally) add(other Tally) {
	t.Amounts = t.Amounts.Plus(other.Amounts)
	t.Count += other.Count
}

// mean is the amount of one occurrence.
func (t *Tally) mean() float64 { return t.Amounts.Sum() / max(t.Count, 1) }

// recurs reports whether it occurred in three periods or more.
func (t Tally) recurs() bool {
	periods := 0
	for _, amount := range t.Amounts {
		if amount > 0 {
			periods++
		}
	}
	return periods >= 3
}

func total(tallies []Tally) (sum Tally) {
	for _, t := range tallies {
		sum.add(t)
	}
	return sum
}

// grouped returns the tallies that share a key, the largest group first.
func grouped[K comparable](tallies []Tally, key func(Tally) K) [][]Tally {
	type group struct {
		tallies []Tally
		sum     float64
	}
	var groups []group
	index := map[K]int{}
	for _, t := range tallies {
		i, known := index[key(t)]
		if !known {
			i, index[key(t)] = len(groups), len(groups)
			groups = append(groups, group{})
		}
		groups[i] = group{append(groups[i].tallies, t), groups[i].sum + t.Amounts.Sum()}
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(b.sum, a.sum) })
	lists := make([][]Tally, len(groups))
	for i, g := range groups {
		lists[i] = g.tallies
	}
	return lists
}

func placeOf(t Tally) Place { return t.Place }
func nameOf(t Tally) string { return t.Name }

// mainPlace returns the place with the largest amount.
func mainPlace(tallies []Tally) Place { return grouped(tallies, placeOf)[0][0].Place }

func (r *Run) share(s Series) float64 { return s.Sum() / r.Periods.Sum() }

// matters reports whether a cost is at least some share of the run, and recurs. It must reach half of that
// share in a fifth of the periods or in five, or in three quarters of them if they are no steps. One or two steps
// show too little of what recurs, so there only a large cost matters.
func (r *Run) matters(cost Series, least float64) bool {
	const fewSteps, largeShare = 2, 0.1
	periods, needed := 0, min(max((len(r.Periods)+4)/5, 2), 5)
	switch {
	case r.Steps == 0:
		needed = (3*len(r.Periods) + 3) / 4
	case r.Steps <= fewSteps:
		needed, least = r.Steps, max(least, largeShare)
	}
	for i, amount := range cost {
		if amount >= least/2*r.Periods[i] {
			periods++
		}
	}
	return r.share(cost) >= least && periods >= needed
}

// isInUse reports whether a GPU works at least a quarter as long as the busiest. A program may touch others.
func (r *Run) isInUse(g *GPU) bool {
	if r.busiest == 0 {
		for _, other := range r.GPUs {
			r.busiest = max(r.busiest, other.Busy.Sum())
		}
	}
	return 4*g.Busy.Sum() >= r.busiest
}

// alone returns the part of a GPU's idle time in which its processes' other GPUs cannot have worked either.
// In the rest, the host may have been feeding those.
func (g *GPU) alone(idle Series) Series { return idle.Minus(g.Siblings) }

// duration describes a time: for each step, if there are steps.
func (r *Run) duration(s Series) string {
	if r.Steps == 0 {
		return display.Time(time.Duration(s.Sum()))
	}
	return display.Time(time.Duration(s.Sum()/float64(r.Steps))) + " a step"
}

// times says how often something happened.
func (r *Run) times(count float64) string {
	unit := ""
	if r.Steps > 0 {
		count, unit = count/float64(r.Steps), " a step"
	}
	switch {
	case count < 0.75:
		return "now and then"
	case count < 1.5:
		return "once" + unit
	case count < 2.5:
		return "twice" + unit
	}
	return fmt.Sprintf("%.0f times%s", count, unit)
}
