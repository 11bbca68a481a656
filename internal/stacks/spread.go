package stacks

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
)

// maxShares bounds the samples that spreading adds to a profile, by their weight.
const maxShares = minWeight << 17

// share is what one place has: of a function's PC samples, or of a kernel's time.
type share struct {
	place  uint32
	amount int64
}

// lineSamples is how PC samples fall on the lines of a function.
type lineSamples struct {
	all     int64 // with those that have no line
	byPlace map[uint32]int64
	sorted  []share // most first; made when first needed
}

// spread divides the time of kernels among their lines, so that pprof annotates
// source under the default sample type too.
type spread struct {
	// ofRow has the samples of a row's own launches, and ofFunction all of a function's.
	ofRow      map[key]*lineSamples
	ofFunction map[uint32]*lineSamples
	// most is how many lines a row may have.
	most int
}

func (s *Sum) newSpread() spread {
	p := spread{ofRow: map[key]*lineSamples{}, ofFunction: map[uint32]*lineSamples{}}
	for i := range s.rows {
		r := &s.rows[i]
		if r.samples == 0 || r.leaf == noRoom {
			continue
		}
		at, n := s.place(r.leaf), s.samples.counts[r.samples-1][allSamples]
		if n <= 0 || at.function == noRoom {
			continue
		}
		countIn(p.ofFunction, at.function, r.leaf, at, n)
		if r.kind == samples {
			countIn(p.ofRow, key{r.origin, r.capture, kernels, at.function, r.process}, r.leaf, at, n)
		}
	}
	weight := 0
	for i := range s.rows {
		if r := &s.rows[i]; r.kind == kernels && p.ofFunction[r.leaf] != nil {
			weight += s.rowWeight(&r.key)
		}
	}
	p.most = maxShares / max(weight, 1)
	return p
}

func countIn[K comparable](m map[K]*lineSamples, k K, id uint32, at place, n int64) {
	if m[k] == nil {
		m[k] = &lineSamples{byPlace: map[uint32]int64{}}
	}
	m[k].all += n
	if at.file != "" {
		m[k].byPlace[id] += n
	}
}

// times returns the lines' parts of a row's time. They add up to no more than that.
func (p *spread) times(r *row) (parts []share) {
	if r.kind != kernels || r.time <= 0 {
		return nil
	}
	l := cmp.Or(p.ofRow[r.key], p.ofFunction[r.leaf])
	if l == nil {
		return nil
	}
	if l.sorted == nil {
		for _, id := range slices.Sorted(maps.Keys(l.byPlace)) {
			l.sorted = append(l.sorted, share{id, l.byPlace[id]})
		}
		slices.SortStableFunc(l.sorted, func(a, b share) int { return cmp.Compare(b.amount, a.amount) })
	}
	// Rounding the running total, and not each part, leaves nothing over.
	var seen, given int64
	for _, line := range l.sorted[:min(len(l.sorted), p.most)] {
		seen += line.amount
		if seen <= 0 || seen > l.all { // only a crafted trace overflows
			break
		}
		high, low := bits.Mul64(uint64(r.time), uint64(seen))
		due, _ := bits.Div64(high, low, uint64(l.all))
		if int64(due) > given {
			parts = append(parts, share{line.place, int64(due) - given})
			given = int64(due)
		}
	}
	return parts
}
