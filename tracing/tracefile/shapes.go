package tracefile

import (
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/shapes"
)

// shapeTable numbers the shapes of a trace being written. A shape's Extra is its optional columns.
type shapeTable struct {
	shapes.Table[shapeState]
	strings stringTable
	// added holds the definitions that no chunk has carried yet.
	added []byte
	// schema describes stored, which is reused for each definition.
	schema schema
	stored storedShape

	lanes   []lane
	laneIDs map[laneKey]uint32
}

// laneKey is what the events of one lane share.
type laneKey struct {
	stream                          uint64
	domain, process, thread, device uint32
}

func optionalColumns(e *tracing.Event) uint64 {
	return flagIf(e.Correlation != 0, hasCorrelation) | flagIf(e.Node != 0, hasNode) |
		flagIf(e.Bytes != 0, hasBytes) | flagIf(e.Address != 0, hasAddress) |
		flagIf(len(e.Fields) != 0, hasFields) | flagIf(len(e.Counters) != 0, hasCounters)
}

func flagIf(set bool, flag uint64) uint64 {
	if set {
		return flag
	}
	return 0
}

// id returns the number of the shape of e, defining it if it is new.
func (t *shapeTable) id(e *tracing.Event) uint16 {
	k := shapes.Of(e, optionalColumns(e))
	domain, operation, name := t.strings.id(string(k.Domain)), t.strings.id(string(k.Operation)), t.strings.id(k.Name)
	// The table's own strings are within the limits, and pin no further memory.
	k.Domain, k.Operation = tracing.Domain(t.strings.texts[domain]), tracing.Operation(t.strings.texts[operation])
	k.Name = t.strings.texts[name]
	id, isNew := t.ID(k)
	if isNew {
		state := &t.Shapes[id].Value
		state.lane = uint64(t.laneID(laneKey{k.Stream, domain, k.Process, k.Thread, k.Device}))
		t.stored = storedShape{state.lane, k.Extra, uint64(domain), uint64(operation), uint64(name), *e}
		t.added = appendElement(t.added, batchShape, t.schema.append(make([]byte, 0, 256)))
	}
	return id
}

func (t *shapeTable) laneID(key laneKey) uint32 {
	id, ok := t.laneIDs[key]
	if !ok {
		id = uint32(len(t.lanes))
		t.laneIDs[key] = id
		t.lanes = append(t.lanes, lane{})
	}
	return id
}

func (t *shapeTable) full() bool { return len(t.Shapes) >= resetShapes || t.strings.full() }

func (t *shapeTable) reset() {
	t.strings.reset()
	t.Reset()
	t.lanes = t.lanes[:0]
	clear(t.laneIDs)
}
