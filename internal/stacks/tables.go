package stacks

import (
	"encoding/binary"
	"math"
	"slices"
)

// noRoom is the number of whatever a full table could not take.
const noRoom = math.MaxUint32

// entryOverhead is about what an entry takes besides its bytes.
const entryOverhead = 64

// tables holds what rows refer to. Its entries are made of varints, and of texts
// that each follow their length.
type tables struct {
	frames  table // function, file, line
	stacks  table // numbers of frames, innermost first
	regions table // names, outermost first
	labels  table // keys and values in turn
	hosts   table // likewise, for the host and rank of a process
	leaves  table // a symbol or a direction, bare
	places  table // a number among the leaves, file, line, offset
	// shortened says that some text or list was too long to keep whole.
	shortened bool
}

func (t *tables) share() tables {
	return tables{
		frames: t.frames.share(), stacks: t.stacks.share(), regions: t.regions.share(), labels: t.labels.share(),
		hosts: t.hosts.share(), leaves: t.leaves.share(), places: t.places.share(), shortened: t.shortened,
	}
}

// table numbers byte strings from 1. The empty one is number 0.
type table struct {
	entries []entry // only ever appended to
	bytes   int
	ids     map[string]uint32 // made when first needed
}

type entry struct {
	data  string
	parts int // frames, regions or labels
}

func (t *table) share() table { return table{entries: slices.Clip(t.entries), bytes: t.bytes} }

func (t *table) get(id uint32) entry {
	if id == 0 {
		return entry{}
	}
	return t.entries[id-1]
}

// id returns the number of data, or noRoom if that is new and the table has
// reached the limit.
func (t *table) id(data []byte, parts, limit int) uint32 {
	if len(data) == 0 {
		return 0
	}
	if t.ids == nil {
		t.ids = make(map[string]uint32, len(t.entries))
		for i, e := range t.entries {
			t.ids[e.data] = uint32(i + 1)
		}
	}
	if id, ok := t.ids[string(data)]; ok {
		return id
	}
	if t.bytes >= limit {
		return noRoom
	}
	e := entry{string(data), parts}
	t.entries = append(t.entries, e)
	t.bytes += len(data) + entryOverhead
	t.ids[e.data] = uint32(len(t.entries))
	return uint32(len(t.entries))
}

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// reader takes an entry apart.
type reader []byte

func (r *reader) number() uint64 {
	v, n := binary.Uvarint(*r)
	*r = (*r)[n:]
	return v
}

func (r *reader) text() string {
	n := r.number()
	s := string((*r)[:n])
	*r = (*r)[n:]
	return s
}
