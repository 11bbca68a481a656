package spool

import (
	"sync/atomic"
	"unsafe"
)

// Offsets into the memory that spool.c calls struct gpuprof_ring.
const (
	headOffset     = 0
	tailOffset     = 128
	capacityOffset = 256
	dataOffset     = 384
)

// peekLimit keeps what one Peek returns within the processor's cache, and makes
// room for writers in small steps.
const peekLimit = 128 << 10

// Ring is the reading side of a spool. It is for one goroutine at a time.
type Ring struct {
	memory []byte
	data   []byte
	tail   *atomic.Uint64
}

// newRing lays a ring over zeroed memory: dataOffset bytes and a power of two.
func newRing(memory []byte) *Ring {
	r := &Ring{memory: memory, data: memory[dataOffset:], tail: word(memory, tailOffset)}
	word(memory, capacityOffset).Store(uint64(len(r.data)))
	return r
}

func word(memory []byte, offset uint64) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&memory[offset]))
}

// Backlog is the number of bytes that writers have taken and Release has not
// given back.
func (r *Ring) Backlog() int { return int(word(r.memory, headOffset).Load() - r.tail.Load()) }

// Peek returns the next whole records, or nothing if none is committed. They
// stay valid until Release.
func (r *Ring) Peek() []byte {
	capacity := uint64(len(r.data))
	start := r.tail.Load() & (capacity - 1)
	end := start
	for end < capacity && end-start < peekLimit {
		frame := word(r.data, end).Load()
		if frame == 0 {
			break
		}
		// A length that a stray write has spoilt is for Next to report.
		end = min(end+max(paddedLength(frame), frameSize), capacity)
	}
	return r.data[start:end]
}

// Release gives the first n bytes of the last Peek back to the writers.
func (r *Ring) Release(n int) {
	tail := r.tail.Load()
	clear(r.data[tail&uint64(len(r.data)-1):][:n]) // zero means not committed
	r.tail.Store(tail + uint64(n))
}

// Discard drops every committed record.
func (r *Ring) Discard() {
	for records := r.Peek(); len(records) > 0; records = r.Peek() {
		r.Release(len(records))
	}
}
