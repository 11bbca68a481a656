package tracefile

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing"
)

const hintBits = 16

// shapeTable numbers the shapes of a trace being written.
type shapeTable struct {
	strings stringTable
	shapes  []writtenShape
	ids     map[shapeKey]uint16
	// hints guesses a shape's number from a hash that takes the addresses of
	// strings for their contents. A right guess is several times faster than
	// ids, and a wrong one only costs that time.
	hints [1 << hintBits]uint16
	// added holds the definitions that no chunk has carried yet.
	added []byte

	lanes   []lane
	laneIDs map[laneKey]uint32
}

type writtenShape struct {
	shapeKey
	lane     uint32
	duration int64 // of its last event
}

// shapeKey is what the events of one shape share.
type shapeKey struct {
	domain, operation, name string
	context, stream, graph  uint64
	result                  int64
	process, thread, device uint32
	flags                   tracing.Flags
	grid, block             [3]uint32
	registers, sharedMemory uint32
	has                     uint32
}

// laneKey is what the events of one lane share.
type laneKey struct {
	stream                          uint64
	domain, process, thread, device uint32
}

// guess returns the number of the shape of e if the hints have it, and the
// place of its hint. It is most of the cost of an event, so it compares without
// copying or branching where it can.
func (t *shapeTable) guess(e *tracing.Event) (hint *uint16, right bool) {
	has := optionalColumns(e)
	// The factors are arbitrary odd numbers with about half their bits set.
	hash := address(e.Name)*0x9e3779b97f4a7c15 + address(string(e.Operation))*0xc3a5c85c97cb3127 +
		pair(e.Process, e.Thread)*0xb492b66fbe98f273 + pair(e.Device, uint32(e.Flags)<<8|has)*0x9ae16a3b2f90404f +
		(e.Stream^e.Graph<<24^uint64(e.Result)<<40)*0xd6e8feb86659fd93 +
		pair(e.Grid[0], e.Grid[1])*0xa0761d6478bd642f + pair(e.Grid[2], e.Block[0])*0xe7037ed1a0b428db +
		pair(e.Block[1], e.SharedMemory)*0x8ebc6af09c88c6e3
	hint = &t.hints[hash>>(64-hintBits)]
	if int(*hint) >= len(t.shapes) {
		return hint, false
	}
	k := &t.shapes[*hint].shapeKey
	wide := (k.context ^ e.Context) | (k.stream ^ e.Stream) | (k.graph ^ e.Graph) | uint64(k.result^e.Result)
	narrow := (k.has ^ has) | (k.process ^ e.Process) | (k.thread ^ e.Thread) | (k.device ^ e.Device) |
		uint32(k.flags^e.Flags) |
		(k.registers ^ e.Registers) | (k.sharedMemory ^ e.SharedMemory)
	return hint, wide|uint64(narrow) == 0 && k.grid == e.Grid && k.block == e.Block &&
		same(k.domain, string(e.Domain)) && same(k.operation, string(e.Operation)) && same(k.name, e.Name)
}

func pair(low, high uint32) uint64 { return uint64(low) | uint64(high)<<32 }

func optionalColumns(e *tracing.Event) uint32 {
	return flagIf(e.Correlation != 0, hasCorrelation) | flagIf(e.Node != 0, hasNode) |
		flagIf(e.Bytes != 0, hasBytes) | flagIf(e.Address != 0, hasAddress) |
		flagIf(len(e.Fields) != 0, hasFields) | flagIf(len(e.Counters) != 0, hasCounters)
}

func flagIf(set bool, flag uint32) uint32 {
	if set {
		return flag
	}
	return 0
}

// id returns the number of the shape of e, defining it if it is new.
func (t *shapeTable) id(e *tracing.Event) uint16 {
	k := shapeKey{
		string(e.Domain), string(e.Operation), e.Name, e.Context, e.Stream, e.Graph, e.Result,
		e.Process, e.Thread, e.Device, e.Flags, e.Grid, e.Block, e.Registers, e.SharedMemory, optionalColumns(e),
	}
	if id, ok := t.ids[k]; ok {
		return id
	}
	domain, operation, name := t.strings.id(k.domain), t.strings.id(k.operation), t.strings.id(k.name)
	// The table's own strings are within the limits, and pin no further memory.
	k.domain, k.operation, k.name = t.strings.text(domain), t.strings.text(operation), t.strings.text(name)
	id, ok := t.ids[k]
	if !ok {
		id = uint16(len(t.shapes))
		t.ids[k] = id
		t.shapes = append(t.shapes, writtenShape{
			shapeKey: k, lane: t.laneID(laneKey{k.stream, domain, k.process, k.thread, k.device}),
		})
		t.define(&t.shapes[id], domain, operation, name)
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

// define adds a shape, with the numbers of its strings, to the next chunk.
func (t *shapeTable) define(s *writtenShape, domain, operation, name uint32) {
	record := shapeRecord{
		shapeLane: uint64(s.lane), shapeHas: uint64(s.has),
		shapeDomain: uint64(domain), shapeOperation: uint64(operation), shapeName: uint64(name),
		shapeProcess: uint64(s.process), shapeThread: uint64(s.thread), shapeDevice: uint64(s.device),
		shapeFlags:   uint64(s.flags),
		shapeContext: s.context, shapeStream: s.stream, shapeGraph: s.graph,
		shapeGridX: uint64(s.grid[0]), shapeGridY: uint64(s.grid[1]), shapeGridZ: uint64(s.grid[2]),
		shapeBlockX: uint64(s.block[0]), shapeBlockY: uint64(s.block[1]), shapeBlockZ: uint64(s.block[2]),
		shapeRegisters: uint64(s.registers), shapeSharedMemory: uint64(s.sharedMemory), shapeResult: uint64(s.result),
	}
	message := make([]byte, 0, 256)
	for number, value := range record {
		message = appendUint(message, protowire.Number(number), value)
	}
	t.added = appendElement(t.added, batchShape, message)
}

func (t *shapeTable) full() bool { return len(t.shapes) >= resetShapes || t.strings.full() }

func (t *shapeTable) reset() {
	t.strings.reset()
	clear(t.shapes)
	t.shapes, t.lanes = t.shapes[:0], t.lanes[:0]
	clear(t.ids)
	clear(t.laneIDs)
}
