package session

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

var errCallRunning = fmt.Errorf("a callback was still running when the time to stop ran out: %w",
	os.ErrDeadlineExceeded)

// callGuard stands between a backend and the user's synchronous callbacks.
type callGuard struct {
	closed  atomic.Bool
	running atomic.Int64
	err     atomic.Pointer[error]

	// A subscriber that joins a run late, or leaves it early, would hear only half of some calls.
	// For those two cases threads counts the calls that each thread is in.
	late, leaving atomic.Bool
	mu            sync.Mutex
	threads       map[uint32]depth
}

// depth counts a thread's open calls whose entries were passed on, and those whose entries were not.
type depth struct{ heard, ignored int }

func (g *callGuard) joinLate()   { g.late.Store(true) }
func (g *callGuard) leaveEarly() { g.leaving.Store(true) }

// passes reports whether the user is to hear of a call. An exit is heard if its entry was.
func (g *callGuard) passes(c tracing.Call) bool {
	late, leaving := g.late.Load(), g.leaving.Load()
	// The ends of a range need not be on one thread.
	isPaired := c.Phase != tracing.Instant && c.Correlation != 0 && c.Domain != tracing.Marker
	if !isPaired || !late && !leaving {
		return !leaving
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	d, passed := g.threads[c.Thread], true
	switch {
	case c.Phase == tracing.Enter && leaving:
		d.ignored++
		passed = false
	case c.Phase == tracing.Enter:
		d.heard++
	case d.ignored > 0:
		d.ignored--
		passed = false
	case d.heard > 0:
		d.heard--
	default:
		passed = !late // it began before the counting did
	}
	if g.threads == nil {
		g.threads = map[uint32]depth{}
	}
	g.threads[c.Thread] = d
	if d == (depth{}) {
		delete(g.threads, c.Thread)
	}
	return passed
}

// run keeps a panic from unwinding through the vendor's frames, whose locks
// would stay held. After one, none is called again.
func (g *callGuard) run(name string, user func()) {
	g.running.Add(1)
	defer func() {
		if value := recover(); value != nil {
			err := fmt.Errorf("%s panicked and was not called again: %v\n%s", name, value, debug.Stack())
			g.err.CompareAndSwap(nil, &err)
			g.closed.Store(true)
		}
		g.running.Add(-1)
	}()
	if !g.closed.Load() {
		user()
	}
}

// protect returns the request with its callbacks behind the guard.
func (g *callGuard) protect(r capture.Request) capture.Request {
	r.Listeners = slices.Clone(r.Listeners)
	for i, l := range r.Listeners {
		r.Listeners[i].OnCall = func(c tracing.Call) {
			if g.passes(c) {
				g.run("OnCall", func() { l.OnCall(c) })
			}
		}
	}
	r.ThreadTrace = slices.Clone(r.ThreadTrace)
	for i := range r.ThreadTrace {
		if choose := r.ThreadTrace[i].Choose; choose != nil {
			r.ThreadTrace[i].Choose = func(d tracing.Dispatch) (chosen bool) {
				g.run("Choose", func() { chosen = choose(d) })
				return chosen
			}
		}
	}
	return r
}

// close lets no new callback begin, and waits for those that are running.
func (g *callGuard) close(deadline time.Time) error {
	g.closed.Store(true)
	for g.running.Load() > 0 && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
	if err := g.err.Load(); err != nil {
		return *err
	}
	if g.running.Load() > 0 {
		return errCallRunning
	}
	return nil
}
