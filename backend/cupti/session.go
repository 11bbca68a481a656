//go:build cupti && linux && cgo

package cupti

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/counters"
)

// busy is set from a recording's start until its spool has been read.
var busy atomic.Bool

var errRecording = capture.Errorf(backend.ErrBusy,
	"cupti: start: this process is recording already: stop that recording first")

type running struct {
	ring    *spool.Ring
	regions *region.Timeline
}

func (b *cuptiBackend) Start(request capture.Request) (capture.Session, error) {
	l, r, err := b.opened()
	if err != nil {
		return nil, err
	}
	if len(request.ThreadTrace) > 0 {
		return nil, errThreadTrace
	}
	trace, err := r.resolve(request.Trace)
	if err != nil {
		return nil, err
	}
	calls, err := r.resolve(request.Calls)
	if err != nil {
		return nil, err
	}
	p, err := r.plan(trace, calls, request.Stacks)
	if err != nil {
		return nil, err
	}
	counted, notices, err := l.checkCounters(r, request)
	if err != nil {
		return nil, err
	}
	choose, err := counters.Chooser(request.Counters.Kernel)
	if err := errors.Join(err, r.checkDriver(counted, l.driverVersion),
		r.planCounters(p, counted, request.Counters)); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.planPCs(p, request.PCSampling), l.checkPCs(r, request.PCSampling)); err != nil {
		return nil, err
	}
	notShort, err := r.planShort(p)
	if err != nil {
		return nil, err
	}
	p.hasUnifiedMemory = when(p.kinds[ActivityKindUnifiedMemoryCounter].on && l.hasUnifiedMemory(), 1)
	b.mu.Lock()
	b.connectNVTX(trace)
	b.connectNVTX(calls)
	b.mu.Unlock()
	program, _ := os.Executable() // a process without a name is still recorded
	text, err := json.Marshal(setup{
		Program: filepath.Base(program), Filter: request.Trace.String(), Callbacks: r.extra, Counters: counted,
		PCs:     request.PCSampling,
		Notices: slices.Concat(b.Info().Notices, notices, notShort),
	})
	if err != nil {
		return nil, err
	}

	if err := l.setUp(); err != nil {
		return nil, err
	}
	if !busy.CompareAndSwap(false, true) {
		return nil, errRecording
	}
	s := running{ring: l.ring}
	theWatcher.mu.Lock()
	theWatcher.catchUp(s.ring)
	if theWatcher.on {
		r.planHistory(p)
		p.keepCubins(theWatcher.cubins)
	}
	choosing.Store(&choose)
	if request.OnCall != nil {
		listening.Store(&listener{release: r, selection: calls, onCall: request.OnCall})
	}
	if err := startCollector(r, p, text); err != nil {
		s.Release()
		return nil, err
	}
	if decoding.RegionTopic.In(trace) {
		s.regions = region.Record(spool.Now)
	}
	return s, nil
}

func (s running) Decoder() capture.Decoder {
	d := &decoder{history: &theWatcher.history}
	d.Origins.Local, d.Regions = true, s.regions
	return d
}

func (s running) Spool() *spool.Ring { return s.ring }

func (s running) Stop(wait time.Duration) {
	s.regions.Stop()
	stopCollector(wait)
}

func (running) Release() {
	listening.Store(nil)
	theWatcher.mu.Unlock()
	busy.Store(false)
}
