package tracefile

import (
	"encoding/binary"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing/internal/shapes"
)

const stringHintBits = 10

// stringTable numbers the strings of a trace being written, from 1. The empty
// string is number 0.
type stringTable struct {
	texts []string // by number
	ids   map[string]uint32
	// hints guesses a string's number from its address.
	hints [1 << stringHintBits]uint32
	bytes int
	// added holds the definitions that no chunk has carried yet.
	added []byte
	// shortened says that some string was too long to store whole.
	shortened bool
}

// id returns the number of s, defining it if it is new.
func (t *stringTable) id(s string) uint32 { return t.idWithin(s, maxStringBytes) }

// idWithin is id for s cut to a limit.
func (t *stringTable) idWithin(s string, limit int) uint32 {
	if s == "" {
		return 0
	}
	if len(s) > limit {
		s, t.shortened = names.Cut(s, limit), true
	}
	hint := &t.hints[shapes.Address(s)*0x9e3779b97f4a7c15>>(64-stringHintBits)]
	if shapes.Same(t.texts[*hint], s) {
		return *hint
	}
	id, ok := t.ids[s]
	if !ok {
		id = uint32(len(t.texts))
		t.texts = append(t.texts, s)
		t.ids[s] = id
		t.bytes += len(s)
		t.added = appendElement(t.added, batchString, s)
	}
	*hint = id
	return id
}

// appendID appends the number of one of the short strings, as a varint.
func (t *stringTable) appendID(b []byte, s string) []byte {
	return binary.AppendUvarint(b, uint64(t.idWithin(s, maxTextBytes)))
}

func (t *stringTable) full() bool {
	return len(t.texts) > resetStrings || t.bytes >= resetTableBytes
}

func (t *stringTable) reset() {
	clear(t.texts)
	clear(t.ids)
	clear(t.hints[:])
	t.texts, t.bytes = t.texts[:1], 0
}
