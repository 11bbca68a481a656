package session

import (
	"sync/atomic"
	"time"
)

// liveHost is the estimateHost of a real hub.
type liveHost struct {
	hub     *Hub
	options Options
	stopped atomic.Int64
	quit    chan struct{}
}

func newLiveHost(hub *Hub, o Options) *liveHost {
	h := &liveHost{hub: hub, options: o, quit: make(chan struct{})}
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

func (h *liveHost) record(k Store) (stopFunc, error) {
	o := h.options
	o.Store = k
	r, err := h.hub.Start(o)
	if err != nil {
		return nil, err
	}
	return r.Stop, nil
}
