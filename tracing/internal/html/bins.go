package html

// bin is what one lane did in one stretch of time.
type bin struct {
	// busy is the events' time within the bin, in nanoseconds. Overlaps count in full.
	busy float64
	// weighted is a counter's value times the nanoseconds for which it held.
	weighted float64
	started  uint64
	// duration and name are those of the event that stands for the bin. The name
	// counts from 1.
	duration int64
	name     int32
}

// prefers reports whether an event should name the bin in place of the present one. The best event is
// the shortest that is at least as wide as a bin, which among nested ranges is the innermost that can
// be seen. If there is none, it is the longest.
func (b *bin) prefers(duration, width int64) bool {
	switch {
	case b.name == 0:
		return true
	case b.duration >= width:
		return duration >= width && duration < b.duration
	}
	return duration > b.duration
}

func (b *bin) merge(o *bin, width int64) {
	b.busy += o.busy
	b.weighted += o.weighted
	b.started += o.started
	if o.name != 0 && b.prefers(o.duration, width) {
		b.duration, b.name = o.duration, o.name
	}
}

// grid cuts time into bins of 2^shift ns. Each lane holds them in a ring of size
// bins, a power of two, so that time can grow either way without moving them.
type grid struct {
	// from and to are the first and the last nanosecond that any event has.
	from, to int64
	shift    int
	size     int
}

func (g grid) width() int64 { return 1 << g.shift }
func (g grid) first() int64 { return g.from >> g.shift }
func (g grid) last() int64  { return g.to >> g.shift }

func (g grid) at(ring []bin, i int64) *bin { return &ring[i&int64(g.size-1)] }

// fitted returns g with bins that are wide enough for its rings to hold them all.
func (g grid) fitted() grid {
	for g.last()-g.first() >= int64(g.size) {
		g.shift++
	}
	return g
}

// coarsen moves a ring to a grid that covers g with bins at least as wide.
func (g grid) coarsen(ring []bin, to grid) []bin {
	moved := make([]bin, to.size)
	for i := g.first(); i <= g.last(); i++ {
		to.at(moved, i>>(to.shift-g.shift)).merge(g.at(ring, i), to.width())
	}
	return moved
}
