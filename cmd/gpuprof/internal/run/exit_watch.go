//go:build (cupti || rocm) && linux && cgo

package run

import (
	"sync"

	"github.com/gpuprof/gpuprof/internal/capture/agent"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
)

// exitWatch tells whether a served process has exited. It is safe for concurrent use.
type exitWatch struct {
	mu sync.Mutex
	// shared is nil once the watch has stopped, as that memory is then unmapped.
	shared *agent.Shared
	// aliveAt is when the process was last seen running.
	aliveAt int64
	exited  bool
}

func (w *exitWatch) noteAlive(now int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.aliveAt = now
}

// check is session.Member.Exited.
func (w *exitWatch) check() (aliveAt int64, exited bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shared != nil && !w.exited {
		w.exited = w.shared.Exited(spool.Now())
	}
	return w.aliveAt, w.exited
}

// stop checks for the last time.
func (w *exitWatch) stop() {
	w.check()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shared = nil
}
