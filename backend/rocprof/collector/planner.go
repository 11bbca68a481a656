//go:build rocm && linux && cgo

package collector

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

// planner plans the recordings of one process: this one, or one that has the agent.
type planner struct {
	*library.Library
	// tryCounters asks that process's SDK whether it can count a set. Success has no Call.
	tryCounters func(*wire.CounterSet) (capture.Failure, error)

	process uint32
	program string
	// agent says that the agent records the process. Such a process may end without its exit
	// handlers, and is recorded even if it sees no GPU, since it may still have markers.
	agent bool
	// notices go into every recording.
	notices []tracing.Notice
	// reserved is what the SDK was configured with, or nil before that. It is configured only once.
	reserved *recording
}

// recording is all that one request needs.
type recording struct {
	// trace is the request's filter, resolved, and calls has those of its listeners.
	trace tracing.Selection
	calls []tracing.Selection

	plan     *wire.Plan
	traces   threadtrace.Plan
	services []wire.Service
	counters counterPlan
	pcs      pcPlan
	setup    decoder.Setup
}

// setupText is what the collector puts into the recording's first record, for the decoder.
func (r *recording) setupText() ([]byte, error) { return json.Marshal(r.setup) }

// reservation is what the collector configures the SDK with, for this recording and any that need no more.
func (r *recording) reservation(sdk *release.Release, onRequest bool) []byte {
	var sets []wire.CounterSet
	for _, g := range r.counters.gpus {
		sets = append(sets, g.forCollector)
	}
	head := wire.Reservation{
		Services: uint32(len(r.services)), Sets: uint32(len(sets)), Samplers: uint32(len(r.pcs.samplers)),
		OnRequest: onRequest, Layout: layoutOf(sdk), Plan: *r.plan,
	}
	return slices.Concat(wire.Bytes(head),
		wire.Bytes(r.services...), wire.Bytes(sets...), wire.Bytes(r.pcs.samplers...))
}

func (r *recording) notice(code tracing.NoticeCode, format string, args ...any) {
	r.setup.Notices = append(r.setup.Notices, tracing.Notice{Code: code, Text: fmt.Sprintf(format, args...)})
}

const noGPU = "%s finds no GPU: check rocminfo, access to /dev/kfd, and ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES"

// plan asks the SDK questions, but changes nothing. Once the SDK is configured, it refuses a
// request that needs more than was reserved.
func (p *planner) plan(request capture.Request) (_ *recording, err error) {
	r := new(recording)
	if r.trace, err = p.Release.Resolve(request.Trace); err != nil {
		return nil, err
	}
	for _, l := range request.Listeners {
		calls, err := p.Release.Resolve(l.Calls)
		if err != nil {
			return nil, err
		}
		r.calls = append(r.calls, calls)
	}
	kernels, copies := work(r.trace)
	if !p.agent && len(p.GPUs) == 0 && (kernels || copies || request.UsesHardware()) {
		return nil, library.Unavailable(noGPU, p.SDK.Path)
	}
	if err := p.planHardware(r, request); err != nil {
		return nil, err
	}
	if r.plan, err = planCallbacks(p.Release, r.trace, r.calls); err != nil {
		return nil, err
	}
	if p.agent {
		addWaits(p.Release, r.plan, r.trace)
	}
	r.plan.Stacks = request.Stacks
	r.plan.ThreadTrace = len(r.services) > 0
	r.plan.PCSampling = len(r.pcs.samplers) > 0
	r.plan.Counters = len(r.counters.gpus) > 0
	r.plan.Counting = r.counters.settings
	if err := p.checkReserved(r); err != nil {
		return nil, err
	}
	p.completeSetup(r, request.Trace)
	return r, nil
}

func (p *planner) planHardware(r *recording, request capture.Request) (err error) {
	if r.traces, err = checkTraces(request.ThreadTrace); err != nil {
		return err
	}
	if r.services, err = p.services(r.traces); err != nil {
		return err
	}
	if len(r.services) > 0 && r.services[0].StaysOn && r.traces.Services[0].SerializeAll {
		r.notice(tracing.NoticeDistorted,
			"SDK %s cannot safely stop serialising kernels, so they run one at a time until the process ends.",
			p.Name())
	}
	if err := p.planPCs(r, request.PCSampling); err != nil {
		return err
	}
	return p.planCounters(r, request.Counters, request.SampleCounters)
}

// locked is the error for a request that needs more than the SDK was configured with.
func (p *planner) locked(what string) error {
	remedy := library.OpenEarly
	if p.agent {
		remedy = "start the program again, and have gpuprof reserve all that its recordings need"
	}
	return capture.Errorf(backend.ErrLocked, "rocprof: %s, and the SDK is configured only once: %s", what, remedy)
}

func (p *planner) checkReserved(r *recording) error {
	if p.reserved == nil {
		return nil
	}
	switch missing := beyond(p.Release, r.plan, p.reserved.plan); {
	case missing != "":
		return p.locked(missing + " was not reserved")
	case r.plan.ThreadTrace && !r.traces.SameHardware(p.reserved.traces):
		return p.locked("these thread-trace settings were not reserved")
	case r.plan.Counters && !r.counters.within(p.reserved.counters.gpus):
		return p.locked("these counters were not reserved")
	}
	return nil
}

// completeSetup fills in the setup, to which planning has added only its own notices and stall reasons.
func (p *planner) completeSetup(r *recording, filter tracing.Filter) {
	s := &r.setup
	s.Process = tracing.Process{ID: p.process, Name: filepath.Base(p.program), Vendor: tracing.ROCm, Version: p.Name()}
	s.Filter = filter.String()
	s.Version = p.Version
	s.AgentSize = p.AgentSize
	s.Operations = p.Release.Extra
	s.Notices = slices.Concat(p.notices, s.Notices)
	s.Services = r.traces.Services
	s.Counters = r.counters.forDecoder(cmp.Or(p.reserved, r).counters.gpus)
	s.Choosing = r.counters.settings.Choosing
	for _, g := range p.GPUs {
		s.GPUs = append(s.GPUs, decoder.GPU{Agent: g.Agent, Device: g.Device})
	}
	if r.plan.Counters && r.counters.gpus[0].forCollector.Sampled {
		s.SamplePeriod = time.Duration(r.counters.settings.Period)
	}
	s.InAgent = p.agent
}
