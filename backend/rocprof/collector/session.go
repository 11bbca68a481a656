//go:build rocm && linux && cgo

package collector

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// session is a recording, from its start until its spool has been read.
type session struct {
	gpus    []library.GPU
	release *release.Release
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
	r, err := b.prepare(request)
	if err != nil {
		return nil, err
	}
	p := r.plan
	s := &session{gpus: loaded.GPUs, release: b.release, calls: r.calls, onCall: request.OnCall, traces: r.traces}
	if p.counters {
		if s.counts, err = counters.Chooser(request.Counters.Kernel); err != nil {
			return nil, library.InvalidCounters("%w", err)
		}
	}
	if p.threadTrace && s.traces.Services[0].Device >= 0 && !library.HSAHasStarted() {
		// 0.6 would abort, and 1.0 trace nothing.
		return nil, library.Unavailable("thread trace in device mode needs a running HIP: " +
			"call Open, then use the GPU, then Start")
	}
	text, err := r.setupText()
	if err != nil {
		return nil, err
	}

	if !current.CompareAndSwap(nil, s) {
		return nil, capture.Errorf(backend.ErrBusy,
			"rocprof: start: this process is recording already: stop that recording first")
	}
	s.Spool().Discard()
	if err := startCollector(p, text); err != nil {
		s.Release()
		return nil, err
	}
	if decoding.RegionTopic.In(r.trace) {
		s.regions = region.Record(spool.Now)
	}
	return s, nil
}

func (s *session) Decoder() capture.Decoder {
	d := new(decoder.Decoder)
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
func (s *session) hear(c *decoder.Call, text string) {
	i := slices.IndexFunc(s.release.Kinds, func(k *release.Kind) bool { return !k.Buffered && k.ID == int(c.Kind) })
	if s.onCall == nil || i < 0 || int(c.Operation) >= len(s.release.Kinds[i].Operations) {
		return
	}
	o := &s.release.Kinds[i].Operations[c.Operation]
	tell := func(t decoding.Topic, phase tracing.Phase) {
		heard := tracing.Call{
			Domain: t.Domain, Operation: t.Operation, Phase: phase, Name: text, Time: c.Time,
			Correlation: c.Correlation, Thread: c.Thread,
		}
		if c.Phase() == rocprof.CallbackPhaseExit {
			heard.Result = c.Result(o)
		}
		s.onCall(heard)
	}
	phase := phases[c.Phase()]
	switch t := o.Neutral; t.Domain {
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
			case o.Text:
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
	if o.Native.In(s.calls) {
		tell(o.Native, phase)
	}
}

// choose reports whether to trace a dispatch, or to count its kernel.
func (s *session) choose(symbol string, agent, id uint64) bool {
	if s.counts != nil {
		return s.counts(release.KernelName(symbol))
	}
	d := tracing.Dispatch{Kernel: release.KernelName(symbol), ID: id}
	for _, g := range s.gpus {
		if g.Agent == agent {
			d.Device = g.Ordinal
		}
	}
	return len(s.traces.Services) > 0 && (s.traces.Kernel == nil || s.traces.Kernel(d.Kernel)) &&
		(s.traces.Choose == nil || s.traces.Choose(d))
}
