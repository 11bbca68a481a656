package tracefile

import (
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing"
)

// shapeTable numbers the shapes of a trace being written.
type shapeTable struct {
	strings stringTable
	shapes  []writtenShape
	// slots is an open-addressed index of shapes, never more than half full.
	// Each holds a shape's number plus one. A Go map takes longer over a key
	// this wide than all the rest of encoding an event.
	slots [2 * resetShapes]uint16
	// added holds the definitions that no chunk has carried yet.
	added []byte

	lanes   []lane
	laneIDs map[laneKey]uint32
}

type writtenShape struct {
	key      shapeKey
	lane     uint32
	duration int64 // of its last event
}

// shapeKey is a shape's values, packed into words.
type shapeKey [12]uint64

// laneKey is what the events of one lane share.
type laneKey struct {
	domain, process, thread, device uint32
	stream                          uint64
}

func pair(low, high uint32) uint64 { return uint64(low) | uint64(high)<<32 }

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// id returns the number of the shape of e, which is in the optional columns
// that has names, and whether it had to define that shape.
func (t *shapeTable) id(e *tracing.Event, has uint32) (id uint32, added bool) {
	domain, operation, name := t.strings.id(string(e.Domain)), t.strings.id(string(e.Operation)), t.strings.id(e.Name)
	var k shapeKey
	k[0], k[1] = pair(domain, operation), pair(name, has)
	k[2], k[3] = pair(e.Process, e.Thread), pair(e.Device, uint32(e.Flags))
	k[4], k[5], k[6], k[7] = e.Context, e.Stream, e.Graph, uint64(e.Result)
	k[8], k[9] = pair(e.Grid[0], e.Grid[1]), pair(e.Grid[2], e.Block[0])
	k[10], k[11] = pair(e.Block[1], e.Block[2]), pair(e.Registers, e.SharedMemory)

	slot := k.hash()
	for ; t.slots[slot%uint64(len(t.slots))] != 0; slot++ {
		id := uint32(t.slots[slot%uint64(len(t.slots))]) - 1
		if t.shapes[id].key.equal(&k) {
			return id, false
		}
	}

	s := writtenShape{key: k, lane: t.laneID(laneKey{domain, e.Process, e.Thread, e.Device, e.Stream})}
	t.shapes = append(t.shapes, s)
	t.slots[slot%uint64(len(t.slots))] = uint16(len(t.shapes))
	t.define(e, &shapeRecord{
		shapeLane: uint64(s.lane), shapeHas: uint64(has),
		shapeDomain: uint64(domain), shapeOperation: uint64(operation), shapeName: uint64(name),
	})
	return uint32(len(t.shapes) - 1), true
}

// hash folds products of pairs of words. The constants are arbitrary, with
// about half their bits set.
func (k *shapeKey) hash() uint64 {
	h := mix(k[0]^0x9e3779b97f4a7c15, k[1]^0xc3a5c85c97cb3127) ^
		mix(k[2]^0xb492b66fbe98f273, k[3]^0x9ae16a3b2f90404f) ^
		mix(k[4]^0xd6e8feb86659fd93, k[5]^0xa0761d6478bd642f) ^
		mix(k[6]^0xe7037ed1a0b428db, k[7]^0x8ebc6af09c88c6e3) ^
		mix(k[8]^0x589965cc75374cc3, k[9]^0xbf58476d1ce4e5b9) ^
		mix(k[10]^0x94d049bb133111eb, k[11]^0xff51afd7ed558ccd)
	return mix(h, 0xc4ceb9fe1a85ec53)
}

// equal is ==, word by word: vector loads would stall on a key just stored.
func (k *shapeKey) equal(o *shapeKey) bool {
	return (k[0]^o[0])|(k[1]^o[1])|(k[2]^o[2])|(k[3]^o[3])|(k[4]^o[4])|(k[5]^o[5])|
		(k[6]^o[6])|(k[7]^o[7])|(k[8]^o[8])|(k[9]^o[9])|(k[10]^o[10])|(k[11]^o[11]) == 0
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

// define completes r with the numbers of e and adds it to the next chunk.
func (t *shapeTable) define(e *tracing.Event, r *shapeRecord) {
	r[shapeProcess], r[shapeThread] = uint64(e.Process), uint64(e.Thread)
	r[shapeDevice], r[shapeFlags] = uint64(e.Device), uint64(e.Flags)
	r[shapeContext], r[shapeStream], r[shapeGraph] = e.Context, e.Stream, e.Graph
	for i := range 3 {
		r[shapeGridX+i], r[shapeBlockX+i] = uint64(e.Grid[i]), uint64(e.Block[i])
	}
	r[shapeRegisters], r[shapeSharedMemory] = uint64(e.Registers), uint64(e.SharedMemory)
	r[shapeResult] = uint64(e.Result)

	message := make([]byte, 0, 256)
	for number, value := range r {
		message = appendUint(message, protowire.Number(number), value)
	}
	t.added = appendElement(t.added, batchShape, message)
}

func (t *shapeTable) full() bool { return len(t.shapes) >= resetShapes || t.strings.full() }

func (t *shapeTable) reset() {
	t.strings.reset()
	t.shapes, t.lanes = t.shapes[:0], t.lanes[:0]
	clear(t.slots[:])
	clear(t.laneIDs)
}
