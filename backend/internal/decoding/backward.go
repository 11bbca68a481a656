package decoding

import (
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// longestWait is how long a thread that launches no kernel is still taken to be
	// waiting, once another thread has launched a seed.
	longestWait = int64(10 * time.Second)
	// maxSeeded bounds the threads that are followed as waiters. Two are as good as many.
	maxSeeded = 64

	// Autograd is taken to be idle once other threads have launched so many kernels in a
	// row: the first number if the last is a seed, and the second if not.
	idleAfterSeed, idleAfterKernels = 4, 64
)

// trainer is what a waiterFinder knows of one thread.
type trainer struct {
	lastKernel int64
	// filled says that its last kernel was a fill of one block, and computes that some
	// earlier one was not.
	filled, computes bool
	// waiting says that its last kernel was a seed.
	waiting bool
	// caller is the code that launched that seed, if that is known.
	caller *tracing.Origin
}

// waiterFinder finds the thread that waits for a launch of PyTorch's autograd threads.
//
// A call of backward on a loss first launches its seed: a kernel of one block that fills
// the loss's gradient with one. The caller then launches no kernel until the pass is
// over. So the waiter is the one thread whose last kernel is a seed. A caller that brings
// its own gradient launches no seed, and is known only if no other thread launches kernels.
//
// Each GPU's autograd thread serves all callers at once, so where two threads may be
// waiting, neither is chosen.
type waiterFinder struct {
	// waiting has the threads whose last kernel was a seed.
	waiting []*launcher
	// latest launched the last kernel, and previous is the last other thread that did.
	latest, previous *launcher
	// inARow counts the kernels of other threads since autograd's last launch.
	inARow int

	// begun says that autograd has launched.
	begun bool
	// unseenWaiter says that the recording may have begun within a pass that is still going on.
	unseenWaiter bool
	// unseeded says that some pass had no seed, so a thread without one may be waiting too.
	unseeded bool
}

// computed notes that a thread other than autograd's has launched a kernel or a graph.
func (f *waiterFinder) computed(l *launcher) {
	l.computes = l.computes || l.lastKernel != 0 && !l.filled
	l.lastKernel, l.filled = l.time, false
	if l.waiting {
		l.waiting, l.caller = false, nil
		f.waiting = slices.DeleteFunc(f.waiting, func(w *launcher) bool { return w == l })
	}
	if f.latest != l {
		f.latest, f.previous = l, f.latest
	}
	f.inARow++
	if f.inARow >= idleAfterKernels {
		f.unseenWaiter = false
	}
}

// seeded notes that the last kernel of a thread may be a seed.
func (f *waiterFinder) seeded(l *launcher, caller *tracing.Origin) {
	l.filled = true
	// A thread that only ever fills tensors has no loss to differentiate.
	if l.waiting || !l.computes {
		return
	}
	f.waiting = slices.DeleteFunc(f.waiting, func(w *launcher) bool { return l.time-w.lastKernel > longestWait })
	if len(f.waiting) == maxSeeded {
		f.waiting = slices.Delete(f.waiting, 0, 1)
		f.unseeded = true
	}
	l.waiting, l.caller = true, caller
	f.waiting = append(f.waiting, l)
	if f.inARow >= idleAfterSeed {
		f.unseenWaiter = false
	}
}

// find notes a launch by an autograd thread, and returns its waiter if that is known.
func (f *waiterFinder) find(rangesOf func(thread uint32) Ranges) *launcher {
	if !f.begun {
		f.begun = true
		f.unseenWaiter = !f.sawPassBegin(rangesOf)
	}
	f.inARow = 0
	if sole := f.soleThread(); sole != nil && sole.waitingIn != nil {
		f.unseenWaiter = false // an agent has seen it wait
	}
	switch {
	case f.unseenWaiter, len(f.waiting) > 1:
		return nil
	case len(f.waiting) == 0:
		f.unseeded = true
		return f.soleThread()
	case f.unseeded && f.hasRival(f.waiting[0]):
		return nil
	}
	return f.waiting[0]
}

// sawPassBegin reports whether what came before autograd's first launch shows that the
// recording did not begin within a pass.
func (f *waiterFinder) sawPassBegin(rangesOf func(thread uint32) Ranges) bool {
	sole := f.soleThread()
	return len(f.waiting) > 0 || f.inARow >= idleAfterKernels || sole != nil && rangesOf(sole.id) != ""
}

// soleThread returns the thread that has launched all kernels, if there is one.
func (f *waiterFinder) soleThread() *launcher {
	if f.previous != nil {
		return nil
	}
	return f.latest
}

// hasRival reports whether a thread other than l has launched a kernel lately.
func (f *waiterFinder) hasRival(l *launcher) bool {
	other := f.latest
	if other == l {
		other = f.previous
	}
	return other != nil && l.lastKernel-other.lastKernel <= longestWait
}
