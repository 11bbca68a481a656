//go:build cupti && linux && cgo

package collector

import (
	"context"
	"fmt"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
)

// The spool holds about 30,000 nodes, and a graph is instantiated at some 300,000
// a second.
const watchPeriod = 20 * time.Millisecond

// watcher reads the spool between recordings.
type watcher struct {
	// mu goes with the spool and the history. A recording holds it throughout.
	mu      sync.Mutex
	on      bool
	cubins  bool       // it keeps them too
	plan    *wire.Plan // what the collector does between recordings, if on
	history decoder.History
	origins decoding.Origins
}

var theWatcher = watcher{origins: decoding.Origins{Local: true}}

// start keeps the collector noting captures for good, and perhaps cubins.
func (w *watcher) start(r *release.Release, ring *spool.Ring, cubins bool) error {
	if !library.Busy.CompareAndSwap(false, true) {
		return errRecording
	}
	defer library.Busy.Store(false)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catchUp(ring)
	between := (&planner{release: r}).planBetween(cubins)
	if err := startWatching(r, between); err != nil {
		return err
	}
	w.plan, w.cubins = between, cubins
	if w.on {
		return nil
	}
	w.on = true
	go func() {
		pprof.SetGoroutineLabels(context.Background())
		for range time.Tick(watchPeriod) {
			w.mu.Lock()
			w.catchUp(ring)
			w.mu.Unlock()
		}
	}()
	return nil
}

// survive is deferred where the history is written. A panic costs the history, and not the program.
func (w *watcher) survive(ring *spool.Ring) {
	if cause := recover(); cause != nil {
		w.history = decoder.History{Failure: fmt.Sprint(cause)}
		ring.Discard()
	}
}

// catchUp empties the spool, and needs mu.
func (w *watcher) catchUp(ring *spool.Ring) {
	defer w.survive(ring)
	for left := ring.Backlog(); left > 0; {
		records := ring.Peek()
		if len(records) == 0 {
			break
		}
		rest := records
		for r, size := spool.Split(rest); size > 0; r, size = spool.Split(rest) {
			w.history.Note(r.Type, r.Payload, &w.origins)
			rest = rest[size:]
		}
		ring.Release(len(records))
		left -= len(records)
	}
	w.history.Sweep()
}
