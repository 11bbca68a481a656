package decoder

import (
	"bytes"
	"slices"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
)

// deepestRange bounds the memory of a thread that pushes and never pops.
const deepestRange = 256

type pushedRange struct {
	number uint32
	name   string
	// all has the names of this range and of those around it.
	all decoding.Ranges
}

// rangeStacks holds the NVTX ranges that each thread has pushed. The spool has them
// in order with the thread's launches.
type rangeStacks struct {
	threads decoding.Threads[pushedRange]
	texts   decoding.Texts
	used    bool
}

func (s *rangeStacks) of(thread uint32) decoding.Ranges {
	if !s.used {
		return ""
	}
	return innermost(s.threads.Get(thread).Open)
}

func innermost(open []pushedRange) decoding.Ranges {
	if len(open) == 0 {
		return ""
	}
	return open[len(open)-1].all
}

func (s *rangeStacks) push(thread, number uint32, name []byte) {
	s.used = true
	t := s.threads.Get(thread)
	if len(t.Open) < deepestRange {
		t.Open = append(t.Open, pushedRange{number, s.texts.Intern(name), s.texts.Push(innermost(t.Open), name)})
	}
}

// pop ends a range, which need not be the innermost, nor one that is known.
func (s *rangeStacks) pop(thread, number uint32) {
	t := s.threads.Get(thread)
	for i, r := range slices.Backward(t.Open) {
		if r.number != number {
			continue
		}
		t.Remove(i)
		for ; i < len(t.Open); i++ {
			t.Open[i].all = s.texts.Push(innermost(t.Open[:i]), []byte(t.Open[i].name))
		}
		return
	}
}

// replace sets all of a thread's ranges, from their numbers and then their names.
func (s *rangeStacks) replace(thread, count uint32, p []byte) {
	t := s.threads.Get(thread)
	t.Open = t.Open[:0]
	if 4*uint64(count) > uint64(len(p)) {
		return
	}
	names := p[4*count:]
	for i := range count {
		var name []byte
		name, names, _ = bytes.Cut(names, []byte{0})
		s.push(thread, le.Uint32(p[4*i:]), name)
	}
}

// sweep forgets the threads that have gone quiet.
func (s *rangeStacks) sweep() { s.threads.Sweep(func(*pushedRange) {}) }
