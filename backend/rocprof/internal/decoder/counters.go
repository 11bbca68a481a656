package decoder

import (
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// countedSlots is several times what a queue holds.
	countedSlots = 1 << 16
	// longestJoin is how long a kernel waits for its values, or they for it.
	longestJoin = int64(3 * time.Second)
)

// countedDispatch has a kernel or its values, whichever came first. The SDK reports
// them on different threads.
type countedDispatch struct {
	id      uint64
	waiting int64 // since when, or zero while neither has come
	kernel  *tracing.Event
	values  []tracing.CounterValue
}

// reading is a device's totals from one time to another.
type reading struct {
	since, until int64
	totals       []float64
}

type counterTable struct {
	counted  []*countedDispatch // by id, modulo countedSlots
	open     int                // how many of those there are
	readings map[uint64]reading // the last of each agent
}

func (t *counterTable) find(id uint64) *countedDispatch {
	if t.open == 0 || t.counted[id%countedSlots] == nil || t.counted[id%countedSlots].id != id {
		return nil
	}
	return t.counted[id%countedSlots]
}

func (d *Decoder) counted(id uint64, b *tracing.Batch) {
	t := &d.counters
	if t.counted == nil {
		t.counted = make([]*countedDispatch, countedSlots)
	}
	if earlier := t.counted[id%countedSlots]; earlier != nil {
		d.release(earlier, b)
	}
	t.counted[id%countedSlots] = &countedDispatch{id: id}
	t.open++
}

// joinKernel takes the last event out of the batch again, if that kernel has to wait for its values.
func (d *Decoder) joinKernel(id uint64, b *tracing.Batch) {
	if c := d.counters.find(id); c != nil && c.kernel == nil {
		last := len(b.Events) - 1
		c.kernel, b.Events = new(b.Events[last]), b.Events[:last]
		d.join(c, b)
	}
}

func (d *Decoder) joinValues(p []byte, b *tracing.Batch) {
	head := wire.Read[wire.Values](p)
	set, known := d.setup.Counters[head.Agent]
	if c := d.counters.find(head.Dispatch); c != nil && known {
		c.values = set.Values(decoding.Floats(p[wire.ValuesSize:]))
		d.join(c, b)
	}
}

func (d *Decoder) join(c *countedDispatch, b *tracing.Batch) {
	c.waiting = max(d.Now, 1)
	if c.kernel != nil && c.values != nil {
		d.release(c, b)
	}
}

// release ends a dispatch's wait, and counts its values as lost unless both have come.
func (d *Decoder) release(c *countedDispatch, b *tracing.Batch) {
	d.counters.counted[c.id%countedSlots] = nil
	d.counters.open--
	if c.kernel == nil || c.values == nil {
		d.loss(wire.LossCounts, 1, 0)
	}
	if c.kernel != nil {
		c.kernel.Flags |= tracing.Distorted
		if len(c.values) > 0 {
			c.kernel.Counters = c.values
		}
		b.Events = append(b.Events, *c.kernel)
	}
}

func (t *counterTable) each(visit func(*countedDispatch)) {
	for i, left := 0, t.open; left > 0; i++ {
		if c := t.counted[i]; c != nil {
			left--
			visit(c)
		}
	}
}

// sweepCounters releases the dispatches that have waited too long, and holds the watermark for the rest.
func (d *Decoder) sweepCounters(now int64, b *tracing.Batch, hold func(int64)) {
	d.Held = 0
	d.counters.each(func(c *countedDispatch) {
		if c.kernel != nil {
			hold(c.kernel.Start)
		}
		if c.waiting > 0 && now-c.waiting > longestJoin {
			d.release(c, b)
		} else if c.kernel != nil && (d.Held == 0 || c.kernel.End <= d.Held) {
			d.Held = c.kernel.End - 1
		}
	})
	if d.setup.SamplePeriod > 0 {
		hold(now - 2*int64(d.setup.SamplePeriod))
		for _, last := range d.counters.readings {
			hold(last.until)
		}
	}
}

// sample subtracts a device's previous totals from its new ones, unless its counters have started again.
func (d *Decoder) sample(p []byte, b *tracing.Batch) {
	head, totals := wire.Read[wire.Sample](p), p[wire.SampleSize:]
	agent := head.Agent
	set, known := d.setup.Counters[agent]
	device, present := ordinal(d.setup.GPUs, agent)
	if !known || !present || len(totals) != 8*len(set.Native) {
		d.misfit()
		return
	}
	next := reading{head.Since, head.Until, decoding.Floats(totals)}
	last, continued := d.counters.readings[agent]
	if d.counters.readings == nil {
		d.counters.readings = map[uint64]reading{}
	}
	d.counters.readings[agent] = next
	if !d.Opened {
		return
	}
	start, values := next.since, slices.Clone(next.totals)
	if continued && last.since == next.since {
		start = last.until
		for i := range values {
			values[i] -= last.totals[i]
		}
	}
	counted := set.Values(values)
	if start != next.since && slices.ContainsFunc(counted, func(v tracing.CounterValue) bool { return v.Value < 0 }) {
		d.loss(wire.LossSamples, 1, 0) // a register has overflowed
		return
	}
	e := d.Add(b, topic{Domain: tracing.Sample, Operation: tracing.ReadCounters}, start, next.until)
	e.Device, e.Flags, e.Counters = device, tracing.HasDevice, counted
}
