package stacks

import (
	"math"
	"slices"
)

// relabelling is what the table of labels becomes without some keys.
type relabelling struct {
	dropped []string
	labels  table
	// ids has the new number of each set of labels, by its old one.
	ids []uint32
}

// without works out a relabelling, and changes nothing.
func (s *Sum) without(keys []string) *relabelling {
	change := &relabelling{dropped: keys, ids: make([]uint32, 1+len(s.labels.entries))}
	var kept []byte
	for i, e := range s.labels.entries {
		kept = kept[:0]
		parts := 0
		for r := reader(e.data); len(r) > 0; {
			key, value := r.text(), r.text()
			if !slices.Contains(keys, key) {
				kept = appendText(appendText(kept, key), value)
				parts++
			}
		}
		change.ids[i+1] = change.labels.id(kept, parts, math.MaxInt)
	}
	return change
}

func (c *relabelling) of(k key) key {
	k.origin.labels, k.capture.labels = c.ids[k.origin.labels], c.ids[k.capture.labels]
	return k
}

// labelledRows counts the rows that have labels, and how many those would become.
func (s *Sum) labelledRows(change *relabelling) (before, after int) {
	merged := map[key]struct{}{}
	for i := range s.rows {
		if k := s.rows[i].key; k.hasLabels() {
			before++
			merged[change.of(k)] = struct{}{}
		}
	}
	return before, len(merged)
}

// apply drops keys for good, and merges the rows that differed only in those.
func (s *Sum) apply(change *relabelling) {
	for _, key := range change.dropped {
		s.keys.kept[key] = false
	}
	s.keys.dropped = append(s.keys.dropped, change.dropped...)
	s.keys.reviewAt = 0
	s.origins.Clear()
	s.labelOf.Clear()

	rows, counters, counts := s.rows, s.counters.totals, s.samples.counts
	for i := range rows {
		if k := &rows[i].key; k.hasLabels() {
			*s.roomOf(k) += s.rowWeight(k)
		}
	}
	s.labels, s.index = change.labels, map[key]uint32{}
	s.rows, s.counters.totals, s.samples.counts = nil, nil, nil
	move := func(from, to *row) {
		to.add(from.amounts)
		to.earlier.add(from.earlier)
		if from.counters != 0 {
			addEach(s.counters.of(to)[:], counters[from.counters-1][:])
		}
		if from.samples != 0 {
			addEach(s.samples.of(to)[:], counts[from.samples-1][:])
		}
	}
	// The rows without labels are already counted against their limit, so they go first.
	for i := range rows {
		if r := &rows[i]; !r.hasLabels() {
			move(r, s.newRow(&r.key))
		}
	}
	for i := range rows {
		if r := &rows[i]; r.hasLabels() {
			move(r, s.relabelledRow(change.of(r.key), r.count))
		}
	}
}

func addEach[T int64 | float64](to, from []T) {
	for i, value := range from {
		to[i] += value
	}
}

// relabelledRow returns the new row of some events that had labels.
func (s *Sum) relabelledRow(k key, events int64) *row {
	if i, ok := s.index[k]; ok {
		return &s.rows[i]
	}
	switch {
	case k.hasLabels():
		*s.roomOf(&k) -= s.rowWeight(&k)
	case k.kind < samples:
		return s.unlabelledRow(&k, events)
	default:
		s.room.sampled -= s.rowWeight(&k)
	}
	return s.newRow(&k)
}
