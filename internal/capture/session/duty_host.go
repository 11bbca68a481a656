package session

import (
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/backend"
)

// liveHost is the dutyHost of a real backend.
type liveHost struct {
	backend backend.Backend
	options Options
	stopped atomic.Int64
	quit    chan struct{}
}

func newLiveHost(b backend.Backend, o Options) *liveHost {
	h := &liveHost{backend: b, options: o, quit: make(chan struct{})}
	h.stopped.Store(never)
	return h
}

func (h *liveHost) now() int64       { return now() }
func (h *liveHost) stoppedAt() int64 { return h.stopped.Load() }

func (h *liveHost) stop() {
	if h.stopped.CompareAndSwap(never, now()) {
		close(h.quit)
	}
}

func (h *liveHost) sleepUntil(moment int64) bool {
	select {
	case <-time.After(time.Duration(moment - now())):
		return h.stoppedAt() == never
	case <-h.quit:
		return false
	}
}

func (h *liveHost) record(k Keeper) (stopFunc, error) {
	o := h.options
	o.Keeper = k
	r, err := Start(h.backend, o)
	if err != nil {
		return nil, err
	}
	return r.Stop, nil
}
