package stacks

import (
	"math"
	"time"
)

// Interval is an estimate with its 95% interval. High is infinite if nothing bounds it.
type Interval struct{ Estimate, Low, High float64 }

// A window stands for a span of time, and gives a value for it: what it saw, times its weight.

// spans sums the lengths of the windows' spans.
type spans struct {
	sum, squares, longest, latest float64
	// empty sums those of the windows that saw no work.
	empty float64
}

func (s *spans) add(span float64, empty bool) {
	s.sum += span
	s.squares += span * span
	s.longest, s.latest = max(s.longest, span), span
	if empty {
		s.empty += span
	}
}

// windows is the effective sample size: how many windows of equal spans would give as much
// information.
func (s *spans) windows() float64 { return s.sum * s.sum / max(s.squares, 1) }

// series sums the values that the windows gave for one quantity.
type series struct {
	// open is the value of the window that is being added.
	open float64
	// bySpan sums each value times its span.
	sum, squares, bySpan, largest, latest float64
}

func (s *series) endWindow(span float64) {
	s.sum += s.open
	s.squares += s.open * s.open
	s.bySpan += s.open * span
	s.largest, s.latest = max(s.largest, s.open), s.open
	s.open = 0
}

// Coverage says how the windows' spans lie against the time that an estimate is for.
type Coverage struct {
	// Elapsed is that time.
	Elapsed time.Duration
	// Skipped is the part of it whose windows could not be recorded.
	Skipped time.Duration
	// NextSpan is what the next window will stand for.
	NextSpan time.Duration
	// Fixed says that no span so far has depended on the work.
	Fixed bool
}

// factors multiply the values of the latest window, and of the earlier ones, to give an estimate.
type factors struct{ latest, earlier float64 }

func (f factors) apply(all, earlier float64) float64 {
	return f.latest*(all-earlier) + f.earlier*earlier
}

// factors makes up for the gap between the spans and the elapsed time. An estimate is asked for in the
// middle of a span, whose window has either come, and stands for too much, or is yet to come.
//
// Scaling everything by the ratio of the two times would be biased, because a window that saw a long
// kernel is followed by a long span. So only the windows from before the current span make up for the
// gap, at a rate that is the same whichever its sign. The gap is zero on average, and so adds no bias.
func (s *spans) factors(c Coverage) factors {
	covered := max(float64(c.Elapsed-c.Skipped), 1)
	if c.Fixed {
		ratio := float64(c.Elapsed) / max(s.sum, 1)
		return factors{ratio, ratio}
	}
	whole, gap := float64(c.Elapsed)/covered, covered-s.sum
	if gap >= 0 {
		factor := whole * (1 + gap/max(s.sum, float64(c.NextSpan), 1))
		return factors{factor, factor}
	}
	// Dividing by no less than the current span keeps the factor from falling below zero.
	return factors{whole, whole * max(1+gap/max(s.sum-s.latest, s.latest), 0)}
}

// unseenKernels is a value that one more window could give for the time of all kernels. A window that saw
// nothing may have fallen within a long kernel, so this allows for one that is ten windows long.
func (s *spans) unseenKernels() float64 { return min(s.empty/3, 10*s.sum/max(s.windows(), 1)) }

// fewestWindows is how many windows of equal spans it takes to bound an estimate.
const fewestWindows = 2

// interval estimates the quantity. unseen is a value that a window could give, though none has.
//
// The usual interval, a multiple of the standard error, is too narrow when few windows saw the
// work, or when all happened to see the same. So each bound allows for one window that
// differs from those seen: an idle one for the lower bound, and one more like the busiest
// for the upper. The bounds are quantiles of a gamma distribution, which is skewed as counts
// of rare events are. For such counts this is close to Fay and Feuer's interval.
func (s *series) interval(all spans, c Coverage, unseen float64) Interval {
	estimate := all.factors(c).apply(s.sum, s.sum-s.latest)
	windows := all.windows()
	if s.sum == 0 || windows < fewestWindows || float64(c.Elapsed-c.Skipped) > 2*all.sum {
		return Interval{Estimate: estimate, High: math.Inf(1)}
	}
	rate := s.sum / all.sum
	deviations := max(s.squares-2*rate*s.bySpan+rate*rate*all.squares, 0)
	variance := deviations * windows / (windows - 1)
	usual, busiest := s.sum/windows, max(s.largest, rate*all.longest, unseen)
	const z = 1.96
	scale := float64(c.Elapsed) / all.sum
	return Interval{
		Estimate: estimate,
		Low:      min(estimate, scale*gammaQuantile(s.sum-usual, variance+usual*usual, -z)),
		High:     max(estimate, scale*gammaQuantile(s.sum+busiest, variance+busiest*busiest, z)),
	}
}

// gammaQuantile is Wilson and Hilferty's approximation. z is the same quantile of the standard normal.
func gammaQuantile(mean, variance, z float64) float64 {
	c := variance / (9 * mean * mean)
	return mean * math.Pow(max(1-c+z*math.Sqrt(c), 0), 3)
}
