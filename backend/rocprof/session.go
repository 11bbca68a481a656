//go:build rocm && linux && cgo

package rocprof

import (
	"encoding/json"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// session is a recording, from its start until its spool has been read.
type session struct {
	library *library
	release *release
	calls   tracing.Selection
	onCall  func(tracing.Call)
	traces  threadtrace.Plan
	counts  func(symbol string) bool // nil without counters
	regions *region.Timeline
}

var current atomic.Pointer[session]

func (b *rocprofBackend) Start(request capture.Request) (capture.Session, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if loaded == nil {
		return nil, errNotOpen
	}
	s := &session{library: loaded, release: b.release, onCall: request.OnCall}
	trace, err := s.release.resolve(request.Trace)
	if err != nil {
		return nil, err
	}
	if s.calls, err = s.release.resolve(request.Calls); err != nil {
		return nil, err
	}
	p, h, err := b.prepare(trace, s.calls, request)
	if err != nil {
		return nil, err
	}
	if s.traces = h.traces; p.counters {
		if s.counts, err = counters.Chooser(request.Counters.Kernel); err != nil {
			return nil, invalidCounters("%w", err)
		}
	}
	if p.threadTrace && s.traces.Services[0].Device >= 0 && !hsaHasStarted() {
		// 0.6 would abort, and 1.0 trace nothing.
		return nil, unavailable("thread trace in device mode needs a running HIP: " +
			"call Open, then use the GPU, then Start")
	}
	program, _ := os.Executable() // a process without a name is still recorded
	text, err := json.Marshal(loaded.setup(s.release, uint32(os.Getpid()), program, request.Trace, h, b.info.Notices))
	if err != nil {
		return nil, err
	}

	if !current.CompareAndSwap(nil, s) {
		return nil, capture.Errorf(backend.ErrBusy,
			"rocprof: start: this process is recording already: stop that recording first")
	}
	s.Spool().Discard()
	p.stacks = request.Stacks
	if err := startCollector(p, text); err != nil {
		s.Release()
		return nil, err
	}
	if decoding.RegionTopic.In(trace) {
		s.regions = region.Record(spool.Now)
	}
	return s, nil
}

func (s *session) Decoder() capture.Decoder {
	d := new(decoder)
	d.Origins.Local, d.Regions = true, s.regions
	return d
}

func (s *session) Stop(wait time.Duration) {
	s.regions.Stop()
	stopCollector(wait)
}

func (*session) Spool() *spool.Ring { return ring }
func (*session) Release()           { current.Store(nil) }

var phases = [...]tracing.Phase{tracing.Instant, tracing.Enter, tracing.Exit, tracing.Instant}

// hear hands a synchronous callback on.
func (s *session) hear(c *call, text string) {
	i := slices.IndexFunc(s.release.kinds, func(k *kind) bool { return !k.buffered && k.id == int(c.kind) })
	if s.onCall == nil || i < 0 || int(c.operation) >= len(s.release.kinds[i].operations) {
		return
	}
	o := &s.release.kinds[i].operations[c.operation]
	tell := func(t topic, phase tracing.Phase) {
		heard := tracing.Call{
			Domain: t.Domain, Operation: t.Operation, Phase: phase, Name: text, Time: c.time,
			Correlation: c.correlation, Thread: c.thread,
		}
		if c.phase() == CallbackPhaseExit {
			heard.Result = c.result(o)
		}
		s.onCall(heard)
	}
	phase := phases[c.phase()]
	switch t := o.neutral; t.Domain {
	case tracing.Runtime, tracing.Driver:
		tell(t, phase)
		return
	case tracing.Module:
		if phase == tracing.Exit {
			t.Operation = tracing.Unload
		}
		if t.In(s.calls) {
			tell(t, tracing.Instant)
		}
	case tracing.Marker:
		if phase == tracing.Enter && t.In(s.calls) {
			switch {
			case t.Operation == tracing.Mark:
				tell(t, tracing.Instant)
			case o.text:
				tell(t, tracing.Enter)
			default:
				tell(t, tracing.Exit)
			}
		}
	case tracing.Memory:
		if t.In(s.calls) {
			tell(t, phase)
		}
	}
	if o.native.In(s.calls) {
		tell(o.native, phase)
	}
}

// choose reports whether to trace a dispatch, or to count its kernel.
func (s *session) choose(symbol string, agent, id uint64) bool {
	if s.counts != nil {
		return s.counts(kernelName(symbol))
	}
	d := tracing.Dispatch{Kernel: kernelName(symbol), ID: id}
	d.Device, _ = ordinal(s.library.gpus, agent)
	return len(s.traces.Services) > 0 && (s.traces.Kernel == nil || s.traces.Kernel(d.Kernel)) &&
		(s.traces.Choose == nil || s.traces.Choose(d))
}
