package recording

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// callGuard stands between a backend and the user's synchronous callback.
type callGuard struct {
	onCall  func(tracing.Call)
	closed  atomic.Bool
	running atomic.Int64
	err     atomic.Pointer[error]
}

// call keeps a panic from unwinding through the vendor's frames, whose locks
// would stay held. After one, the callback is not called again.
func (g *callGuard) call(c tracing.Call) {
	g.running.Add(1)
	defer func() {
		if value := recover(); value != nil {
			err := fmt.Errorf("OnCall panicked and was not called again: %v\n%s", value, debug.Stack())
			g.err.CompareAndSwap(nil, &err)
			g.closed.Store(true)
		}
		g.running.Add(-1)
	}()
	if !g.closed.Load() {
		g.onCall(c)
	}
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
