//go:build (cupti || rocm) && linux && cgo

package origin

// #include "origin.h"
import "C"

import (
	"context"
	"runtime"
	"runtime/pprof"
	"slices"
)

// No offset is taken from Go's source. Each is found by its value, within this
// many bytes of the start of a g or an m.
const searched = 512

// chooseLayout finds the runtime's layout and checks it. If a check fails, the result
// has only the offsets that tell the slow way when it must not enter Go.
func chooseLayout() (l layout) {
	p, err := newProbe()
	if err != nil {
		return l
	}
	defer p.close()
	foundGoroutine := passes(func() bool {
		// While this goroutine keeps its thread, the checks run on others.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		g := findGoroutine(p, &l)
		if g == 0 || !checkGoroutine(p, &l) {
			return false
		}
		l.no_call = C.uintptr_t(findNoCall(p, g))
		found := findLabels(p, g, &l) && findFrame(p, &l) && findHop(p, &l)
		l.direct = C.bool(found && checkLayout(p, &l))
		return true
	})
	if !foundGoroutine {
		return layout{}
	}
	return l
}

// find returns the offset of the first word after the first that matches, or zero.
func find(p *probe, base uintptr, match func(word uintptr) bool) uintptr {
	for offset := uintptr(wordSize); offset < searched; offset += wordSize {
		if word := p.word(base + offset); word != 0 && match(word) {
			return offset
		}
	}
	return 0
}

// findGoroutine looks for a g, in the thread's storage, whose m points back at it
// and begins with another g of that m.
func findGoroutine(p *probe, l *layout) uintptr {
	var size C.size_t
	start := uintptr(C.gpuprof_origin_storage(&size))
	for slot := start; slot+wordSize <= start+uintptr(size); slot += wordSize {
		// Go sees its goroutine there, and C the g of the system stack.
		system := p.word(slot)
		if system == 0 {
			continue
		}
		g := p.wordInGo(slot)
		if g == system {
			continue
		}
		toM := find(p, system, func(word uintptr) bool { return p.word(word) == system })
		toG := find(p, p.word(system+toM), func(word uintptr) bool { return word == g })
		if toM != 0 && toG != 0 && p.word(g+toM) == p.word(system+toM) {
			l.g = C.intptr_t(slot - uintptr(C.gpuprof_origin_anchor()))
			l.m, l.goroutine = C.uintptr_t(toM), C.uintptr_t(toG)
			return g
		}
	}
	return 0
}

// findNoCall looks for the one byte that is set only in a nocallback function.
func findNoCall(p *probe, g uintptr) uintptr {
	size := searched
	for size > wordSize && p.word(g+uintptr(size)-wordSize) == 0 { // the rest may not be mapped
		size -= wordSize
	}
	candidates := make([]int, size)
	for i := range candidates {
		candidates[i] = i
	}
	for range 8 { // counters and times differ too, but not always in that way
		plain, marked := p.bytes(g, size), p.bytesInNoCall(g, size)
		candidates = slices.DeleteFunc(candidates, func(i int) bool { return plain[i] != 0 || marked[i] != 1 })
	}
	if len(candidates) != 1 {
		return 0
	}
	return uintptr(candidates[0])
}

func findLabels(p *probe, g uintptr, l *layout) bool {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("key", "value")))
	l.labels = C.uintptr_t(find(p, g, func(word uintptr) bool { return word == uintptr(currentLabels()) }))
	return l.labels != 0
}

// findFrame looks for the frame pointer that a cgo call saves. A g has earlier words
// that lead to the same frames, but they are its scheduler's, so the last one wins.
func findFrame(p *probe, l *layout) bool {
	for l.frame = l.labels; l.frame > 0; l.frame -= wordSize {
		if sameStack(p, l, nil) && sameStack(p, l, growStack) {
			return true
		}
	}
	return false
}

// findHop looks for the way from a callback's frames to those that called C.
func findHop(p *probe, l *layout) (found bool) {
	callThroughC(func() {
		raw, _ := p.origin(l, nil)
		_, stack, _ := Split(raw)
		if len(stack) == 0 {
			return
		}
		l.callback = C.uintptr_t(le.Uint64(stack[len(stack)-wordSize:]))
		for !found && l.hop < searched {
			l.hop += wordSize
			found = sameStack(p, l, nil)
		}
	})
	return found
}
