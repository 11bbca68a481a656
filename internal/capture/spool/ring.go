package spool

import (
	"embed"
	"sync/atomic"
	"unsafe"
)

// Offsets into the memory that spool.c calls struct gpuprof_ring.
const (
	headOffset     = 0
	tailOffset     = 128
	capacityOffset = 256
	refusalsOffset = 264
	dataOffset     = 384
)

// The bits of the word at refusalsOffset.
const (
	refusedCall    = 1
	refusedControl = 2
)

// typePending marks a record that is being written.
const typePending = 0xffff

// peekLimit keeps what one Peek returns within the processor's cache, and makes
// room for writers in small steps.
const peekLimit = 128 << 10

// Ring is the reading side of a spool. It is for one goroutine at a time.
type Ring struct {
	memory []byte
	data   []byte
	// tail is not read back from the memory, which another process may share.
	tail uint64
}

// Size is the memory that a ring needs. Its capacity is a power of two.
func Size(capacity int) int { return dataOffset + capacity }

// Over lays a ring over zeroed memory of a Size.
func Over(memory []byte) *Ring {
	r := &Ring{memory: memory, data: memory[dataOffset:]}
	word(memory, capacityOffset).Store(uint64(len(r.data)))
	return r
}

func word(memory []byte, offset uint64) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&memory[offset]))
}

// Backlog is the number of bytes that writers have taken and Release has not
// given back.
func (r *Ring) Backlog() int {
	return int(min(word(r.memory, headOffset).Load()-r.tail, uint64(len(r.data))))
}

// Refused tells which kinds of record the ring has ever had no room for. Lost calls are counted in a
// later record, if the collector lives to write it. Nothing counts lost control records, which are
// a recording's beginning, its counts of losses and its end.
func (r *Ring) Refused() (calls, control bool) {
	refusals := word(r.memory, refusalsOffset).Load()
	return refusals&refusedCall != 0, refusals&refusedControl != 0
}

// Peek returns the next whole records, or nothing if none is committed. They
// stay valid until Release.
func (r *Ring) Peek() []byte {
	capacity := uint64(len(r.data))
	start := r.tail & (capacity - 1)
	end := start
	for end < capacity && end-start < peekLimit {
		frame := word(r.data, end).Load()
		if frame == 0 || uint16(frame>>32) == typePending {
			break
		}
		// A length that a stray write has damaged is for Next to report.
		end = min(end+max(paddedLength(frame), frameSize), capacity)
	}
	return r.data[start:end]
}

// Release gives the first n bytes of the last Peek back to the writers.
func (r *Ring) Release(n int) {
	clear(r.data[r.tail&uint64(len(r.data)-1):][:n]) // zero means not committed
	r.tail += uint64(n)
	word(r.memory, tailOffset).Store(r.tail)
}

// SkipPending drops the next record if it is not committed, and reports whether it
// did. It is for when the writers have died.
func (r *Ring) SkipPending() bool {
	start := r.tail & uint64(len(r.data)-1)
	frame := word(r.data, start).Load()
	if uint16(frame>>32) != typePending {
		return false
	}
	r.Release(int(min(max(paddedLength(frame), frameSize), uint64(len(r.data))-start)))
	return true
}

// Discard drops every committed record.
func (r *Ring) Discard() {
	for records := r.Peek(); len(records) > 0; records = r.Peek() {
		r.Release(len(records))
	}
}

// Source is the C that the agent shares.
//
//go:embed *.c *.h
var Source embed.FS
