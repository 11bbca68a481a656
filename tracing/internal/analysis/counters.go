package analysis

import (
	"math"
	"time"

	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// maxValue is beyond any counter, and keeps sums finite, as JSON needs them.
const maxValue = 1e100

// achieved lists the counters that a row also gives per second.
var achieved = []string{tracing.DRAMReadBytes, tracing.DRAMWriteBytes, tracing.FLOPs}

// counterSum is one counter over the events that have it.
type counterSum struct {
	rate bool
	// value is the total, or of a rate the mean.
	value float64
	// peak is the most that one event had: per second, unless it is a rate.
	peak   float64
	time   float64 // nanoseconds
	events uint64
}

func (s *counterSum) merge(o counterSum) {
	s.time += o.time
	s.events += o.events
	s.peak = max(s.peak, o.peak)
	if s.rate {
		s.value += (o.value - s.value) * (o.time / max(s.time, 1))
	} else {
		s.value += o.value
	}
}

// perSecond is zero where no time passed.
func (s *counterSum) perSecond() float64 {
	if s.time == 0 {
		return 0
	}
	return s.value * float64(time.Second) / s.time
}

// counterSums is keyed by name. It is nil until it has a counter.
type counterSums map[string]*counterSum

func (c *counterSums) mergeOne(name string, s counterSum) {
	if *c == nil {
		*c = counterSums{}
	}
	if sum := (*c)[name]; sum != nil {
		sum.merge(s)
	} else {
		(*c)[name] = new(s)
	}
}

func (c *counterSums) merge(o counterSums) {
	for name, s := range o {
		c.mergeOne(name, *s)
	}
}

// add adds the values of an event that took ns nanoseconds.
func (c *counterSums) add(values []tracing.CounterValue, ns float64) {
	for _, v := range values {
		if math.IsNaN(v.Value) || math.Abs(v.Value) > maxValue {
			continue
		}
		s := counterSum{rate: v.Rate, value: v.Value, peak: v.Value, time: ns, events: 1}
		if v.Rate {
			s.time = max(ns, 1) // so that instants have a mean too
		} else {
			s.peak = s.perSecond()
		}
		c.mergeOne(v.Name, s)
	}
}

// countedTime returns the nanoseconds in which a kernel did what its counters say.
func countedTime(e *tracing.Event) float64 {
	for _, v := range e.Counters {
		if v.Name == counters.Duration && v.Value >= 1 && v.Value <= maxValue {
			return v.Value
		}
	}
	return float64(elapsed(e))
}

// deriveCounters fills in Counters and PerSecond.
func (r *Row) deriveCounters() {
	if len(r.sums) == 0 {
		return
	}
	r.Counters, r.PerSecond, r.CountedFewer = map[string]float64{}, map[string]float64{}, map[string]uint64{}
	for name, s := range r.sums {
		r.Counters[name] = s.value
		if !s.rate && s.events < r.Counted {
			r.CountedFewer[name] = s.events
		}
	}
	for _, name := range achieved {
		if s := r.sums[name]; s != nil && !s.rate && s.time > 0 {
			r.PerSecond[name] = s.perSecond()
		}
	}
}

// IsRate reports whether one of the row's Counters is a mean, and not a total.
func (r *Row) IsRate(counter string) bool { return r.sums[counter].rate }
