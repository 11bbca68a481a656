package tracefile

import (
	"errors"
	"math"

	"github.com/gpuprof/gpuprof/tracing"
)

// counterSlab is how many values are allocated together, and so about the most
// that keeping one event's Counters keeps alive.
const counterSlab = 512

func (d *batchDecoder) defineCounterSet(b []byte) error {
	n := countVarints(b)
	if n > maxSetCounters {
		return limitError("counters in a set", maxSetCounters)
	}
	d.counterEntries += n
	if d.counterEntries > maxCounterEntries {
		return limitError("counters in its sets", maxCounterEntries)
	}
	set, c := make([]tracing.CounterValue, n), column{b: b}
	for i := range set {
		v := c.next()
		if v>>1 > uint64(len(d.strings)) {
			return errors.New("a counter set uses an undefined string")
		}
		set[i] = tracing.CounterValue{Name: d.text(v >> 1), Rate: v&1 != 0}
	}
	if c.short || c.at != len(b) {
		return errors.New("a counter set is broken")
	}
	d.counterSets = append(d.counterSets, set)
	return nil
}

func (d *batchDecoder) decodeCounters(e *tracing.Event, columns *[columnCount]column) error {
	id := columns[columnCounterSet].next()
	if id >= uint64(len(d.counterSets)) {
		return errors.New("an event has an undefined counter set")
	}
	set := d.counterSets[id]
	n := len(set)
	d.counterValues += n
	if d.counterValues > maxChunkValues {
		return limitError("counter values", maxChunkValues)
	}
	if n > len(d.unused) {
		d.unused = make([]tracing.CounterValue, max(n, counterSlab))
	}
	e.Counters, d.unused = d.unused[:n:n], d.unused[n:]
	for i, counter := range set {
		if v := columns[columnValues].next(); v != valueIsFloat {
			counter.Value = float64(v - 1)
		} else {
			counter.Value = columns[columnFloats].nextFloat()
		}
		e.Counters[i] = counter
	}
	return nil
}

func (c *column) nextFloat() float64 {
	if c.at+8 > len(c.b) {
		c.short = true
		return 0
	}
	c.at += 8
	return math.Float64frombits(le.Uint64(c.b[c.at-8:]))
}
