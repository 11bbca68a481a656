package tracetest

import (
	"math"

	"github.com/gpuprof/gpuprof/tracing"
)

// counters returns values such as a GPU gives over a time, in nanoseconds.
func (s *simulation) counters(duration int64) []tracing.CounterValue {
	return []tracing.CounterValue{
		{Name: tracing.DRAMReadBytes, Value: float64(32 * (40*duration + s.random.Int64N(duration)))},
		{Name: tracing.DRAMWriteBytes, Value: float64(32 * (20*duration + s.random.Int64N(duration)))},
		{Name: tracing.FLOPs, Value: float64(320 * duration)},
		{Name: tracing.Occupancy, Value: 70 + 10*s.random.Float64(), Rate: true},
	}
}

// sample adds the samples that ended before the last kernel did.
func (s *simulation) sample() {
	period, until := int64(s.SamplePeriod), s.events[len(s.events)-1].End-workloadStart
	for ; period > 0 && s.sampled+period <= until; s.sampled += period {
		s.events = append(s.events, tracing.Event{
			Domain: tracing.Sample, Operation: tracing.ReadCounters, Flags: tracing.HasDevice, Process: workloadProcess,
			Start: workloadStart + s.sampled, End: workloadStart + s.sampled + period, Counters: s.counters(period),
		})
	}
}

func (c *checker) checkCounters() {
	rates := map[string]bool{}
	lastEvent := map[string]int{} // the last with a counter, from 1
	for i := range c.Events {
		e := &c.Events[i]
		if e.Flags&tracing.Distorted != 0 && e.Domain != tracing.Kernel {
			c.fault("event %d is distorted and no kernel: %+v", i, *e)
		}
		if e.Domain == tracing.Sample && e.Flags&tracing.HasDevice == 0 {
			c.fault("event %d is a sample of no device: %+v", i, *e)
		}
		for _, v := range e.Counters {
			switch rate, seen := rates[v.Name]; {
			case v.Name == "" || math.IsNaN(v.Value) || math.IsInf(v.Value, 0):
				c.fault("event %d has a counter without a name or a finite value: %+v", i, v)
			case lastEvent[v.Name] == i+1:
				c.fault("event %d has the counter %s twice", i, v.Name)
			case seen && rate != v.Rate:
				c.fault("event %d disagrees with an earlier one on whether %s is a rate", i, v.Name)
			}
			rates[v.Name], lastEvent[v.Name] = v.Rate, i+1
		}
	}
}
