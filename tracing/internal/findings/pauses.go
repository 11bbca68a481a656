package findings

import (
	"math/bits"
	"slices"
	"time"
)

// Samples are about 10 ms apart, so they miss many a pause. One of missedPause or more may be like sampled
// ones that are much longer.
const missedPause = float64(5 * time.Millisecond)

func isSampled(t Tally) bool { return t.Sampled }
func nextOf(t Tally) Place   { return t.Next }

func only(tallies []Tally, keep func(Tally) bool) []Tally {
	return slices.DeleteFunc(slices.Clone(tallies), func(t Tally) bool { return !keep(t) })
}

func isMostOf(some, all []Tally) bool { return 2*total(some).Amounts.Sum() > total(all).Amounts.Sum() }

// withSampledPlaces shares the pauses that have no samples among the places of like ones that have some.
func withSampledPlaces(pauses []Tally) (placed []Tally) {
	for _, group := range grouped(pauses, nextOf) {
		sampled := only(group, isSampled)
		placed = append(placed, sampled...)
		missed := only(group, func(t Tally) bool { return !t.Sampled })
		for _, alike := range grouped(missed, roughLength) {
			placed = append(placed, shareOut(alike, likePauses(total(alike), sampled))...)
		}
	}
	return placed
}

// roughLength is the same for pauses whose means are between the same powers of two.
func roughLength(t Tally) int { return bits.Len64(uint64(t.mean())) }

// likePauses returns the sampled pauses that are not much longer than a missed one.
func likePauses(missed Tally, sampled []Tally) []Tally {
	like := only(sampled, func(t Tally) bool { return t.mean() <= 2*missed.mean() })
	if len(like) == 0 && missed.mean() >= missedPause {
		return sampled
	}
	return like
}

// shareOut gives missed pauses the places of sampled ones, in proportion. A stray sample does not speak for
// other pauses, nor do a few lines of a pause that has many.
func shareOut(missed, sampled []Tally) []Tally {
	places := only(sampled, Tally.recurs)
	if !isMostOf(places, sampled) {
		return missed
	}
	amounts, whole := total(missed).Amounts, total(places).Amounts.Sum()
	for i, t := range places {
		places[i].Amounts, places[i].Count = Series(nil).plusTimes(amounts, t.Amounts.Sum()/whole), 0
	}
	return places
}

// withoutMinorPlaces puts the time of each sampled place that is no finding by itself before the next launch.
// A pause that is spread over many lines is thus still found.
func withoutMinorPlaces(r *Run, g *GPU, pauses []Tally) []Tally {
	isMinor := map[Place]bool{}
	for _, group := range grouped(only(pauses, isSampled), placeOf) {
		isMinor[group[0].Place] = !r.matters(g.alone(total(group).Amounts), minShare)
	}
	placed := only(pauses, func(t Tally) bool { return !t.Sampled || !isMinor[t.Place] })
	unplaced := only(pauses, func(t Tally) bool { return !t.Sampled || isMinor[t.Place] })
	for _, group := range grouped(unplaced, nextOf) {
		// A long pause in a few steps is no part of the short one that every step has.
		limit := 2 * total(group).Amounts.median()
		minor := total(only(group, isSampled)).Amounts.atMost(limit)
		if minor.Sum() > 0 {
			placed = append(placed, Tally{Place: group[0].Next, Next: group[0].Next, Amounts: minor})
		}
	}
	return placed
}
