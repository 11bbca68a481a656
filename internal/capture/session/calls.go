package session

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// callGuard stands between a backend and the user's synchronous callbacks.
type callGuard struct {
	closed  atomic.Bool
	running atomic.Int64
	err     atomic.Pointer[error]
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
	if onCall := r.OnCall; onCall != nil {
		r.OnCall = func(c tracing.Call) { g.run("OnCall", func() { onCall(c) }) }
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
