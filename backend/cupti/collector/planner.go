//go:build cupti && linux && cgo

package collector

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/waits"
	"github.com/gpuprof/gpuprof/tracing"
)

// A planner plans the recordings of one process: this one, or one that has the agent.
type planner struct {
	release       *release.Release
	driverVersion int32
	program       string
	// notices go into every recording.
	notices []tracing.Notice

	// agent says that the agent records the process, which may then end at any moment.
	agent bool
	// deferred says that the agent does not record from the process's start, and onRequest
	// that the program starts and stops it with cuProfilerStart and cuProfilerStop.
	deferred, onRequest bool
	// provisional says that the recorded program may bring another release of CUPTI,
	// so that what only this release would refuse is not an error yet.
	provisional bool

	// hasOneGPU says that the process cannot reach a second GPU, not even through another process's memory.
	hasOneGPU bool
	// hardware is from an earlier plan with the same counters and PC sampling. If it is nil,
	// the planner asks this process's own CUPTI.
	hardware *hardware
	// hasUnifiedMemory reports whether the process has allocated any. It is nil for a process that has just begun.
	hasUnifiedMemory func() bool
}

// hasOneGPU goes by the driver's device files. CUDA_VISIBLE_DEVICES would not do: memory of a GPU that it hides
// can still be imported.
func hasOneGPU() bool {
	files, _ := filepath.Glob("/dev/nvidia[0-9]*") // the pattern is good
	return len(files) == 1
}

// A recording is all that one request needs.
type recording struct {
	// trace is the request's filter, resolved, and calls has those of its listeners.
	trace    tracing.Selection
	calls    []tracing.Selection
	hardware *hardware
	plan     *wire.Plan
	setup    decoder.Setup
}

// hardware is what this process's CUPTI and first device make of a request's counters. Another
// kind of GPU that lacks a counter fails as it is used.
type hardware struct {
	counting *decoder.Counting // nil without counters
	notices  []tracing.Notice
}

// setupText is what the collector puts into the recording's first record, for the decoder.
func (r *recording) setupText() ([]byte, error) { return json.Marshal(r.setup) }

// plan may ask CUPTI questions, but it starts nothing.
func (p *planner) plan(request capture.Request) (_ *recording, err error) {
	if len(request.ThreadTrace) > 0 {
		return nil, errThreadTrace
	}
	r := &recording{hardware: p.hardware}
	if r.trace, err = p.release.Resolve(request.Trace); err != nil {
		return nil, err
	}
	for _, l := range request.Listeners {
		calls, err := p.release.Resolve(l.Calls)
		if err != nil {
			return nil, err
		}
		r.calls = append(r.calls, calls)
	}
	b := newBuilder(p.release)
	r.plan = b.plan
	if err := b.addTrace(r.trace); err != nil {
		return nil, err
	}
	for _, calls := range r.calls {
		if err := b.addListener(calls); err != nil {
			return nil, err
		}
	}
	b.leaveOutRuntimeLaunches()
	if p.hasOneGPU {
		b.leaveOutPeerCopies(r.trace)
	}
	if err := p.addHardware(b, r, request); err != nil {
		return nil, err
	}
	var shortNotices []tracing.Notice
	if !p.provisional {
		if shortNotices, err = b.addShortRecords(); err != nil {
			return nil, err
		}
	}
	if p.agent {
		b.addAgent()
	}
	if p.deferred {
		b.addDeferred(p.onRequest)
	}
	r.plan.Stacks = request.Stacks
	b.addOrigins()
	// Records wait for the slowest in their buffer, and die with a process that ends abruptly. Before 13.0 they
	// also wait for their buffer to fill, as a flush does not close it. Otherwise small buffers are not worth
	// their risk: under 13.0, a change of kinds beside graphs can then make every later flush take 0.1 s.
	r.plan.SmallBuffers = p.agent || p.release.Version < tables.Version13
	if p.hasUnifiedMemory != nil && r.plan.Kinds[cupti.ActivityKindUnifiedMemoryCounter].On {
		r.plan.HasUnifiedMemory = p.hasUnifiedMemory()
	}
	r.setup = decoder.Setup{
		Program:   p.program,
		Filter:    request.Trace.String(),
		Callbacks: p.release.Extra,
		Counters:  r.hardware.counting,
		PCs:       request.PCSampling,
		Notices:   slices.Concat(p.notices, r.hardware.notices, shortNotices),
	}
	return r, nil
}

func (p *planner) addHardware(b builder, r *recording, request capture.Request) (err error) {
	if p.hardware == nil {
		if r.hardware, err = checkCounters(request.Hardware); err != nil {
			return err
		}
	}
	if !p.provisional {
		if err := checkDriver(p.release, r.hardware.counting, p.driverVersion); err != nil {
			return err
		}
	}
	if err := b.addCounters(r.hardware.counting, request.Counters); err != nil {
		return err
	}
	if err := b.addPCSampling(request.PCSampling); err != nil {
		return err
	}
	if p.hardware == nil {
		return checkPCSampling(request.PCSampling)
	}
	return nil
}

// planBetween returns the plan for the time between recordings. Every recording's plan must include it.
func (p *planner) planBetween(keepCubins bool) *wire.Plan {
	b := newBuilder(p.release)
	b.addHistory()
	b.keepCubins(keepCubins)
	if p.deferred {
		b.addDeferred(p.onRequest)
	}
	return b.plan
}

// include adds the callbacks of the plan between recordings to a recording's plan.
func include(plan, between *wire.Plan) {
	for domain := range between.Callbacks {
		for id, actions := range &between.Callbacks[domain] {
			plan.Callbacks[domain][id] |= actions
		}
	}
}

// waitingCall matches the driver's calls that return only when the GPU has caught up.
// Those of the runtime go through them.
var waitingCall = regexp.MustCompile(`^cu((Ctx|Stream|Event)Synchronize|Memcpy(|DtoH|AtoH|2D|2DUnaligned|3D))$`)

// addAgent adds what is needed in a process that can end at any moment.
func (b builder) addAgent() {
	b.onResource(wire.DoReady, cupti.ResourceCallbackCuInitFinished)
	hasMemory := b.plan.Kinds[cupti.ActivityKindMemory2].On
	for c, actions := range b.driverCalls() {
		name := string(c.Native.Operation)
		frees := hasMemory && strings.HasPrefix(name, "cuMemFree") // often a program's last call
		*actions |= when(frees || waitingCall.MatchString(name), wire.DoFlush)
	}
}

// memoryCall matches the calls that are behind the records of memory.
var memoryCall = regexp.MustCompile(
	`^cu((da|Mem)((Host)?Alloc|Malloc|Free|Create$|Release$|Unmap$)|(64|Mipmapped)?Array(3D)?Create$)`)

// addOrigins gives an origin to each wait and allocation that is recorded, as a call or by CUPTI.
func (b builder) addOrigins() {
	for _, domain := range []cupti.CallbackDomain{cupti.CallbackDomainDriverAPI, cupti.CallbackDomainRuntimeAPI} {
		byKind := b.plan.Kinds[cupti.ActivityKindMemory2].On && domain == cupti.CallbackDomainDriverAPI
		for c, actions := range b.callbacksOf(domain) {
			recorded := *actions&wire.DoRecord != 0
			if !recorded && !byKind {
				continue
			}
			isWait := waits.OperationOf(c.Native.Operation) != ""
			isOfMemory := memoryCall.MatchString(string(c.Native.Operation))
			*actions |= when(isWait && recorded || isOfMemory, wire.DoOrigin)
		}
	}
}

// addDeferred marks the callbacks that stay on between an agent's recordings.
func (b builder) addDeferred(onRequest bool) {
	b.addHistory()
	b.onResource(wire.DoReady, cupti.ResourceCallbackCuInitFinished)
	if onRequest {
		b.onDriverCall(wire.DoResume, cupti.DriverCallbackCuProfilerStart)
		b.onDriverCall(wire.DoPause, cupti.DriverCallbackCuProfilerStop)
	}
}
