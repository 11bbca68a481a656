//go:build cupti && linux && cgo

package collector

import (
	"time"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/counters"
)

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
	recording, err := l.planner(r).plan(request)
	if err != nil {
		return nil, err
	}
	choose, err := counters.Chooser(request.Counters.Kernel)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	b.connectNVTX(recording.trace)
	b.connectNVTX(recording.calls)
	b.mu.Unlock()
	recording.setup.Notices = append(b.Info().Notices, recording.setup.Notices...)
	text, err := recording.setupText()
	if err != nil {
		return nil, err
	}

	if err := l.setUp(); err != nil {
		return nil, err
	}
	if !library.Busy.CompareAndSwap(false, true) {
		return nil, errRecording
	}
	s := running{ring: l.ring}
	theWatcher.mu.Lock()
	theWatcher.catchUp(s.ring)
	if theWatcher.on {
		include(recording.plan, theWatcher.plan)
	}
	choosing.Store(&choose)
	if request.OnCall != nil {
		listening.Store(&decoder.Listener{Release: r, Selection: recording.calls, OnCall: request.OnCall})
	}
	if err := startCollector(r, recording.plan, text); err != nil {
		s.Release()
		return nil, err
	}
	if decoding.RegionTopic.In(recording.trace) {
		s.regions = region.Record(spool.Now)
	}
	return s, nil
}

func (s running) Decoder() capture.Decoder {
	d := decoder.New(&theWatcher.history)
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
	library.Busy.Store(false)
}
