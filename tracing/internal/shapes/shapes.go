// Package shapes numbers what many events have in common, so that a writer encodes that once.
package shapes

import (
	"unsafe"

	"github.com/gpuprof/gpuprof/tracing"
)

// Key is what the events of one shape share.
type Key struct {
	Domain                  tracing.Domain
	Operation               tracing.Operation
	Name                    string
	Context, Stream, Graph  uint64
	Result                  int64
	Process, Thread, Device uint32
	Flags                   tracing.Flags
	Grid, Block             [3]uint32
	Registers, SharedMemory uint32
	// Extra is whatever else sets shapes apart for one writer.
	Extra uint64
}

// Of returns an event's Key.
func Of(e *tracing.Event, extra uint64) Key {
	return Key{
		e.Domain, e.Operation, e.Name, e.Context, e.Stream, e.Graph, e.Result,
		e.Process, e.Thread, e.Device, e.Flags, e.Grid, e.Block, e.Registers, e.SharedMemory, extra,
	}
}

const hintBits = 16

// Table numbers shapes from 0, and keeps a V for each. Reset it before it has more than
// 65,536. The zero Table is empty.
type Table[V any] struct {
	Shapes []Entry[V]
	ids    map[Key]uint16
	// hints guesses a shape's number from a hash that takes the addresses of strings for their
	// contents. A right guess is several times faster than ids, and a wrong one only costs that time.
	hints [1 << hintBits]uint16
}

// Entry is a shape and its value.
type Entry[V any] struct {
	Key
	Value V
}

// Guess returns where the number of an event's shape is remembered, and whether that is right. If it is
// not, the caller stores the right one there. This is most of the cost of an event, so it compares without
// copying or branching where it can.
func (t *Table[V]) Guess(e *tracing.Event, extra uint64) (hint *uint16, right bool) {
	// The factors are arbitrary odd numbers with about half their bits set.
	hash := Address(e.Name)*0x9e3779b97f4a7c15 + Address(string(e.Operation))*0xc3a5c85c97cb3127 +
		pair(e.Process, e.Thread)*0xb492b66fbe98f273 + (pair(e.Device, uint32(e.Flags))^extra<<40)*0x9ae16a3b2f90404f +
		(e.Stream^e.Graph<<24^uint64(e.Result)<<40)*0xd6e8feb86659fd93 +
		pair(e.Grid[0], e.Grid[1])*0xa0761d6478bd642f + pair(e.Grid[2], e.Block[0])*0xe7037ed1a0b428db +
		pair(e.Block[1], e.SharedMemory)*0x8ebc6af09c88c6e3
	hint = &t.hints[hash>>(64-hintBits)]
	if int(*hint) >= len(t.Shapes) {
		return hint, false
	}
	k := &t.Shapes[*hint].Key
	wide := (k.Context ^ e.Context) | (k.Stream ^ e.Stream) | (k.Graph ^ e.Graph) | uint64(k.Result^e.Result) |
		(k.Extra ^ extra)
	narrow := (k.Process ^ e.Process) | (k.Thread ^ e.Thread) | (k.Device ^ e.Device) | uint32(k.Flags^e.Flags) |
		(k.Registers ^ e.Registers) | (k.SharedMemory ^ e.SharedMemory)
	return hint, wide|uint64(narrow) == 0 && k.Grid == e.Grid && k.Block == e.Block &&
		Same(k.Domain, e.Domain) && Same(k.Operation, e.Operation) && Same(k.Name, e.Name)
}

func pair(low, high uint32) uint64 { return uint64(low) | uint64(high)<<32 }

// Address returns where a string lies. The number is only for hashing, and never used as a pointer.
func Address(s string) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.StringData(s)))) }

// Same is ==, without a call for a string that is interned.
func Same[S ~string](a, b S) bool {
	return len(a) == len(b) && (unsafe.StringData(string(a)) == unsafe.StringData(string(b)) || a == b)
}

// ID returns a shape's number. A new one has the zero V.
func (t *Table[V]) ID(k Key) (id uint16, isNew bool) {
	id, known := t.ids[k]
	if !known {
		if t.ids == nil {
			t.ids = map[Key]uint16{}
		}
		id = uint16(len(t.Shapes))
		t.ids[k] = id
		t.Shapes = append(t.Shapes, Entry[V]{Key: k})
	}
	return id, !known
}

// Reset forgets all shapes.
func (t *Table[V]) Reset() {
	clear(t.ids)
	clear(t.Shapes)
	t.Shapes = t.Shapes[:0]
}
