package analysis

import "slices"

const (
	// maxGapNames is how many names are added up for one gap.
	maxGapNames = 4096
	// minGapSamples is how many samples of a line a gap needs for them to count. One shows only a moment.
	minGapSamples = 2
)

// activities is what the host did in a gap, by label. It is nil while it is empty.
type activities map[uint32]activity

type activity struct {
	// measured leaves out samples, and all does not.
	measured, all union
	samples       int
	// longest is the longest interval, unclipped.
	longest int64
}

// covered is how much of the gap the activity took.
func (a activity) covered() int64 {
	if a.samples < minGapSamples {
		return a.measured.length
	}
	return a.all.length
}

// union adds up intervals that come in the order of their starts.
type union struct{ length, until int64 }

func (u *union) add(part interval) {
	if u.length == 0 {
		u.until = part.start
	}
	u.length += max(part.end-max(part.start, u.until), 0)
	u.until = max(u.until, part.end)
}

// add adds what processes did between two times, which follow those of earlier calls. The gap began at start.
func (as *activities) add(processes []*process, start, from, to int64) {
	if from >= to {
		return
	}
	var during []interval
	for _, p := range processes {
		for _, call := range p.host {
			if call.start < to && call.end > from {
				during = append(during, call)
			}
		}
	}
	slices.SortFunc(during, byStart)
	for _, call := range during {
		part := interval{start: max(call.start, from), end: min(call.end, to)}
		isSample := call.label == 0 // a sample has a line, but no name
		if isSample && call.end > to {
			continue // its stack was read later, and perhaps after the gap
		}
		if isSample {
			part.start = max(call.start, start)
		}
		as.cover(call.label, part, call.end-call.start, isSample)
		as.cover(call.caller, part, call.end-call.start, isSample)
	}
}

// cover adds the part of an interval of some length to a label's activity.
func (as *activities) cover(label uint32, part interval, length int64, isSample bool) {
	a, known := (*as)[label]
	if label == 0 || !known && len(*as) >= maxGapNames {
		return
	}
	if *as == nil {
		*as = activities{}
	}
	if isSample {
		a.samples++
	} else {
		a.measured.add(part)
	}
	a.all.add(part)
	a.longest = max(a.longest, length)
	(*as)[label] = a
}
