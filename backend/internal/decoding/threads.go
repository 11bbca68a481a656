package decoding

import (
	"maps"
	"slices"
)

// Threads holds, for each thread, the entries of the calls that it is in.
type Threads[Entry any] struct {
	all map[uint32]*Thread[Entry]
	// recent saves most look-ups in all.
	recent [64]*Thread[Entry]
}

// Thread is one thread's open calls, the innermost last.
type Thread[Entry any] struct {
	Open []Entry
	id   uint32
	used bool // since the last sweep
}

// Get makes the thread if it is new.
func (t *Threads[Entry]) Get(id uint32) *Thread[Entry] {
	if thread := t.recent[id%64]; thread != nil && thread.id == id {
		return thread
	}
	return t.find(id)
}

func (t *Threads[Entry]) find(id uint32) *Thread[Entry] {
	if t.all == nil {
		t.all = map[uint32]*Thread[Entry]{}
	}
	thread := t.all[id]
	if thread == nil {
		thread = &Thread[Entry]{id: id}
		t.all[id] = thread
	}
	thread.used, t.recent[id%64] = true, thread
	return thread
}

// Remove closes the ith call.
func (t *Thread[Entry]) Remove(i int) {
	last := len(t.Open) - 1
	if i < last {
		copy(t.Open[i:], t.Open[i+1:])
	}
	t.Open = t.Open[:last]
}

// Sweep visits every open call, and forgets the threads that have gone quiet.
func (t *Threads[Entry]) Sweep(visit func(*Entry)) {
	clear(t.recent[:])
	for _, id := range slices.Sorted(maps.Keys(t.all)) {
		thread := t.all[id]
		if len(thread.Open) == 0 && !thread.used {
			delete(t.all, id)
		}
		thread.used = false
		for i := range thread.Open {
			visit(&thread.Open[i])
		}
	}
}
