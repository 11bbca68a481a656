package session

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	// startMargin keeps a window clear of the launches that Start held back, which come in a bunch.
	startMargin = time.Millisecond
	longestLead = time.Second
	// longestWindow is the most that a window is lengthened to.
	longestWindow = 5 * time.Second
	// The time that a Start or a Stop took is multiplied by these with each later window.
	startDecay, stopDecay = 0.97, 0.9
	// With a larger budget, a window would often be due while the last one is still stopping.
	largestBudget = 1.0 / 3
	// longestSlot keeps sums of times from overflowing, however small the budget.
	longestSlot = 10 * 365 * 24 * time.Hour
)

// schedule places the windows of an estimate so that they do not depend on what the program is doing.
//
// Time is cut into slots, and each has one window, at a uniformly random place. The work that is
// launched in the window counts as many times as the window fits in its slot. A slot's length is fixed
// before its window is placed, from the cost of earlier ones. So every launch counts once on average,
// even though that cost depends on the work. A pause that began when Stop returned would not do:
// Stop returns just as the GPU finishes, which is when the next launch is most likely.
//
// Times are on the recording's clock.
type schedule struct {
	budget float64
	window time.Duration
	random *rand.Rand

	// slotEnd is the end of the last slot, and slot its length.
	slotEnd int64
	slot    time.Duration
	// paidAt is when the budget will have covered the windows so far.
	paidAt float64
	// These are the longest that Start and Stop have lately taken.
	slowStart, slowStop time.Duration
}

// period is one window's place.
type period struct {
	from   int64
	length time.Duration
	// lead is how long before from the recording is started.
	lead time.Duration
	// weight is how many such windows fill the slot.
	weight int64
}

// first returns a window that begins now, and stands only for itself.
func (s *schedule) first(now int64) period {
	s.slotEnd, s.paidAt = now+int64(s.window), float64(now)
	return period{from: now, length: s.window, weight: 1}
}

// next places a window in a new slot.
func (s *schedule) next() period {
	p := period{lead: min(2*startMargin+2*s.slowStart, longestLead)}
	// A window that is much shorter than the kernels seldom sees a launch, and then waits for
	// the kernel anyway. One as long as that wait sees far more for its cost.
	p.length = max(s.window, min(s.slowStop, longestWindow))
	debt := max(s.paidAt-float64(s.slotEnd), 0)
	slot := min(float64(p.lead+p.length+s.slowStop)/min(s.budget, largestBudget)+debt/2, float64(longestSlot))
	p.weight = int64(math.Ceil(slot / float64(p.length)))

	s.slot = time.Duration(p.weight) * p.length
	p.from = s.slotEnd + s.random.Int64N(int64(s.slot))
	s.slotEnd += int64(s.slot)
	return p
}

// postpone moves a window that cannot begin on time, because Start or the last Stop was slow. Those
// end in step with the GPU's work, so the window goes to a random moment after the earliest.
func (s *schedule) postpone(p *period, earliest int64) {
	if p.from < earliest {
		p.from = earliest + s.random.Int64N(int64(p.length))
	}
}

// spend notes how long a window took: in all, and in Start and Stop.
func (s *schedule) spend(all, start, stop time.Duration) {
	s.paidAt = max(s.paidAt, float64(s.slotEnd-int64(s.slot+s.window))) + float64(all)/s.budget
	s.slowStart = max(start, time.Duration(startDecay*float64(s.slowStart)))
	s.slowStop = max(stop, time.Duration(stopDecay*float64(s.slowStop)))
}
