//go:build (cupti || rocm) && linux && cgo

package origin

// The checks here decide whether launches may read the runtime directly. They ask
// for no Go release or processor. They try a layout on other goroutines and threads
// than it was found on, and compare with what Go's public functions say.
//
// They cannot show that a stack stays where it is during a cgo call. Go's own
// "#cgo noescape" depends on that, as it hands C the addresses of local variables.

import (
	"context"
	"math/bits"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// passes runs a check on a new goroutine, since checks change their labels. One
// that panics has failed.
func passes(check func() bool) bool {
	result := make(chan bool)
	go func() {
		passed := false
		defer func() {
			_ = recover()
			result <- passed
		}()
		passed = check()
	}()
	return <-result
}

// checkGoroutine confirms that C finds the running goroutine, whether or not that
// is locked to its thread.
func checkGoroutine(p *probe, l *layout) bool {
	return passes(func() bool {
		unlocked := p.goroutine(l)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		g := p.wordInGo(goroutineSlot(l))
		return g != 0 && unlocked == g && p.goroutine(l) == g
	})
}

// checkLayout tries a whole layout in each situation that launches meet.
func checkLayout(p *probe, l *layout) bool {
	return checkGoroutine(p, l) &&
		passes(func() bool { return checkBounds(p, l) && checkStacks(p, l) && checkBounds(p, l) }) &&
		passes(func() bool { return checkLabelSets(p, l) })
}

// checkBounds confirms that a g begins with the bounds of its stack, which keep a
// walk from following a damaged frame pointer out of it.
func checkBounds(p *probe, l *layout) bool {
	const smallest, largest = 1 << 10, 1 << 30
	bounds := p.bytes(p.goroutine(l), 2*wordSize)
	size := le.Uint64(bounds[wordSize:]) - le.Uint64(bounds)
	return size >= smallest && size <= largest && bits.OnesCount64(size) == 1
}

func checkStacks(p *probe, l *layout) bool {
	right := true
	compare := func(first func()) { right = right && sameStack(p, l, first) }
	compare(nil)
	compare(growStack) // the stack moves while C waits
	belowLargeFrames(4, func() { compare(nil) })
	callThroughC(func() {
		compare(nil)
		belowLargeFrames(1, func() { callThroughC(func() { compare(nil) }) })
	})
	compare(nil)
	return right
}

// checkLabelSets tries the sets that a runtime could store in different ways: none,
// small, nested, overridden, inherited and large.
func checkLabelSets(p *probe, l *layout) bool {
	var many []string
	for i := range 100 {
		many = append(many, "key "+strconv.Itoa(i), strconv.Itoa(i*i))
	}
	ctx := context.Background()
	for _, added := range [][]string{
		nil, {"b", "first"}, {"a key", "", "c", strings.Repeat("long", 100)}, {"b", "overridden"}, many,
	} {
		if added != nil {
			ctx = pprof.WithLabels(ctx, pprof.Labels(added...))
		}
		pprof.SetGoroutineLabels(ctx)
		same := func() bool { return sameLabels(ctx, p, l) }
		if !same() || !passes(same) {
			return false
		}
	}
	return true
}

// sameLabels reports whether C sees this goroutine's labels as those of ctx.
func sameLabels(ctx context.Context, p *probe, l *layout) bool {
	var want []tracing.Label
	pprof.ForLabels(ctx, func(key, value string) bool {
		want = append(want, tracing.Label{Key: key, Value: value})
		return true
	})
	raw, safe := p.origin(l, nil)
	flags, _, labels := Split(raw)
	return safe && flags == 0 && slices.Equal(Labels(labels), want)
}

// sameStack reports whether C and Go agree on the callers of this function. If first
// is not nil, C calls it before it reads.
//
//go:noinline
func sameStack(p *probe, l *layout, first func()) bool {
	raw, safe := p.origin(l, first)
	_, stack, _ := Split(raw)
	if !safe || len(stack) == 0 {
		return false
	}
	// A program's own cgo symbolizer would be handed any address that is not Go's.
	for address := range slices.Chunk(stack, wordSize) {
		if notGo(uintptr(le.Uint64(address))) {
			return false
		}
	}
	pcs := make([]uintptr, maxFrames)
	pcs = slices.DeleteFunc(pcs[:runtime.Callers(1, pcs)], notGo)
	_, expected, _ := Split(Append(nil, pcs, func(func(key, value string) bool) {}))
	ours, theirs := Frames(stack), Frames(expected)
	// Both have this function, at different lines.
	own := slices.IndexFunc(ours, func(f tracing.Frame) bool { return f.Function == theirs[0].Function })
	return own > 0 && slices.Equal(ours[own+1:], theirs[1:])
}

func notGo(pc uintptr) bool { return runtime.FuncForPC(pc) == nil }

// growStack needs more than a new goroutine's stack has, and so moves it.
func growStack() { belowLargeFrames(16, func() {}) }

//go:noinline
func belowLargeFrames(n int, f func()) {
	var large [4096]byte
	if n > 1 {
		belowLargeFrames(n-1, f)
	} else {
		f()
	}
	runtime.KeepAlive(&large)
}
