package tracefile

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing"
)

// counterTable numbers the counter sets of a trace being written, from 0. A set
// is the names of an event's Counters, and which of them are rates.
type counterTable struct {
	ids     map[string]uint32 // by definition
	entries int               // of all sets together
	// added holds the definitions that no chunk has carried yet.
	added []byte
	// shortened says that some event had too many Counters to store.
	shortened bool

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
	id, ok := t.ids[string(t.definition)]
	if !ok {
		id = uint32(len(t.ids))
		t.ids[string(t.definition)] = id
		t.entries += kept
		t.added = appendElement(t.added, batchCounterSet, t.definition)
	}
	return id, kept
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
