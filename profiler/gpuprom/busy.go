package gpuprom

import (
	"cmp"
	"slices"
	"sort"
)

// keptSpans is how many of the latest busy spans are kept at least. Work that is reported
// after so many later spans counts only from the oldest of them on.
const keptSpans = 1 << 16

type span struct{ start, end int64 }

// busyTime is the time that some work covers, where that comes in any order and may overlap.
type busyTime struct {
	total int64
	// spans are in order and apart. The time before floor is settled.
	spans []span
	floor int64
	added []span
}

func (b *busyTime) add(start, end int64) {
	if start = max(start, b.floor); start < end {
		b.added = append(b.added, span{start, end})
	}
}

// merge brings the total up to date.
func (b *busyTime) merge() {
	if len(b.added) == 0 {
		return
	}
	byStart := func(x, y span) int { return cmp.Compare(x.start, y.start) }
	earliest := slices.MinFunc(b.added, byStart).start
	untouched := sort.Search(len(b.spans), func(i int) bool { return b.spans[i].end >= earliest })
	for _, s := range b.spans[untouched:] {
		b.total -= s.end - s.start
	}
	all := append(b.added, b.spans[untouched:]...)
	slices.SortFunc(all, byStart)
	b.spans, b.added = b.spans[:untouched], all[:0]
	for _, s := range all {
		last := len(b.spans) - 1
		if last < 0 || s.start > b.spans[last].end {
			b.spans = append(b.spans, s)
			b.total += s.end - s.start
		} else if s.end > b.spans[last].end {
			b.total += s.end - b.spans[last].end
			b.spans[last].end = s.end
		}
	}
	if old := len(b.spans) - keptSpans; old >= keptSpans {
		b.floor = b.spans[old-1].end
		b.spans = slices.Delete(b.spans, 0, old)
	}
}
