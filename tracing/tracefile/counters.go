package tracefile

import (
	"encoding/binary"
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing"
)

// counterTable numbers the counter sets of a trace being written, from 0. A set
// is the names of an event's Counters, and which of them are rates.
type counterTable struct {
	ids map[string]uint32 // by definition, from 1
	definitions

	definition []byte // kept only for its capacity
}

// id returns the number of the set of counters, defining it if it is new, and
// how many of them it has room for.
func (t *counterTable) id(counters []tracing.CounterValue, strings *stringTable) (id uint32, kept int) {
	t.definition = t.definition[:0]
	size := 0
	for _, c := range counters {
		size += min(len(c.Name), maxTextBytes)
		if size > maxCounterNameBytes || kept == maxSetCounters {
			t.shortened = true
			break
		}
		name := uint64(strings.idWithin(c.Name, maxTextBytes))
		t.definition = binary.AppendUvarint(t.definition, name<<1|protowire.EncodeBool(c.Rate))
		kept++
	}
	return t.define(t.ids, batchCounterSet, t.definition, kept) - 1, kept
}

func (t *counterTable) full() bool {
	return len(t.ids) >= resetCounterSets || t.entries >= resetCounterEntries
}

func (t *counterTable) reset() {
	clear(t.ids)
	t.entries = 0
}

func (c *eventEncoder) encodeCounters(counters []tracing.CounterValue) {
	id, kept := c.counters.id(counters, &c.table.strings)
	c.columns[columnCounterSet] = binary.AppendUvarint(c.columns[columnCounterSet], uint64(id))
	for _, counter := range counters[:kept] {
		stored := uint64(valueIsFloat)
		if v := counter.Value; v < maxWholeValue && !math.Signbit(v) && v == math.Trunc(v) {
			stored = uint64(v) + 1
		} else {
			c.columns[columnFloats] = le.AppendUint64(c.columns[columnFloats], math.Float64bits(v))
		}
		c.columns[columnValues] = binary.AppendUvarint(c.columns[columnValues], stored)
	}
	c.counterValues += kept
}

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
		if v>>1 >= uint64(len(d.strings)) {
			return errors.New("a counter set uses an undefined string")
		}
		set[i] = tracing.CounterValue{Name: d.strings[v>>1], Rate: v&1 != 0}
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
