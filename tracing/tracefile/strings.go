package tracefile

import "unsafe"

const stringCacheBits = 12

// stringTable numbers the strings of a trace being written. The empty string
// is number 0.
type stringTable struct {
	ids   map[string]uint32
	bytes int
	// added holds the definitions that no chunk has carried yet.
	added []byte
	// shortened says that some string was too long to store whole.
	shortened bool

	// cache finds a string by its address, which spares hashing a long name
	// for every event. pinned bounds the bytes that its entries keep alive.
	cache  [1 << stringCacheBits]cachedString
	pinned int
}

type cachedString struct {
	s  string
	id uint32
}

// id returns the number of s, defining it if it is new.
func (t *stringTable) id(s string) uint32 {
	if len(s) == 0 {
		return 0
	}
	data := unsafe.StringData(s)
	slot := &t.cache[uint64(uintptr(unsafe.Pointer(data)))*0x9e3779b97f4a7c15>>(64-stringCacheBits)]
	// The entry keeps its bytes alive, and strings never change, so the same
	// address and length mean the same contents.
	if unsafe.StringData(slot.s) == data && len(slot.s) == len(s) {
		return slot.id
	}
	return t.find(s, slot)
}

func (t *stringTable) find(s string, slot *cachedString) uint32 {
	if len(s) > maxStringBytes {
		t.shortened = true
		s = shorten(s, maxStringBytes)
	}
	id, ok := t.ids[s]
	if !ok {
		id = uint32(len(t.ids) + 1)
		t.ids[s] = id
		t.bytes += len(s)
		t.added = appendElement(t.added, batchString, s)
	}
	if t.pinned += len(s) - len(slot.s); t.pinned > resetTableBytes {
		clear(t.cache[:])
		t.pinned = len(s)
	}
	*slot = cachedString{s, id}
	return id
}

// shortID is id for the name or text of an event's Field, of which one event
// may have many.
func (t *stringTable) shortID(s string) uint32 {
	if len(s) > maxTextBytes {
		t.shortened = true
		s = shorten(s, maxTextBytes)
	}
	return t.id(s)
}

func (t *stringTable) full() bool {
	return len(t.ids) >= resetStrings || t.bytes >= resetTableBytes
}

func (t *stringTable) reset() {
	clear(t.ids)
	clear(t.cache[:])
	t.bytes, t.pinned = 0, 0
}
