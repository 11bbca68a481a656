//go:build rocm && linux && cgo

package rocprof

import (
	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

// loaded is set with the backend's release, under its lock.
var loaded *library

const (
	openEarly = "call profiler.Open early in main, before HIP starts, " +
		"with Options that name all that later recordings need"
	noGPU = "%s finds no GPU: check rocminfo, access to /dev/kfd, and ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES"
)

func locked(format string, args ...any) error {
	return capture.Errorf(backend.ErrLocked, "rocprof: "+format+": "+openEarly, args...)
}

func (b *rocprofBackend) Open(reserve backend.Reservation) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if loaded == nil {
		l, r, err := load()
		if err != nil {
			return err
		}
		loaded, b.release = l, r
		b.info.Library, b.info.Version, b.info.Notices = l.sdk.Path, l.name(), append(origin.Notices(), l.notices(r)...)
	}
	request := capture.Request{
		ThreadTrace: reserve.ThreadTrace, Counters: reserve.Counters, SampleCounters: reserve.SampleCounters,
		PCSampling: reserve.PCSampling,
	}
	if reserve.Domains.IsZero() && !needsGPU(request) {
		return nil
	}
	s, err := b.release.resolve(reserve.Domains)
	if err != nil {
		return err
	}
	_, _, err = b.prepare(s, tracing.Selection{}, request)
	return err
}

func needsGPU(r capture.Request) bool {
	return len(r.ThreadTrace)+len(r.Counters.Names)+len(r.SampleCounters.Names) > 0 || r.PCSampling != nil
}

// hardware is what a request needs of the GPUs' profiling hardware.
type hardware struct {
	traces   threadtrace.Plan
	services []service
	counters counterPlan
	pcs      pcPlan
}

func (l *library) planHardware(r *release, trace tracing.Selection, request capture.Request) (h hardware, err error) {
	if h.traces, err = checkTraces(request.ThreadTrace); err != nil {
		return h, err
	}
	if h.services, err = l.services(r, h.traces); err != nil {
		return h, err
	}
	if h.pcs, err = l.planPCs(r, trace, request.PCSampling); err != nil {
		return h, err
	}
	h.counters, err = l.planCounters(r, trace, request.Counters, request.SampleCounters)
	return h, err
}

// prepare plans a recording, and configures the SDK for it if nothing has yet.
func (b *rocprofBackend) prepare(trace, calls tracing.Selection, request capture.Request) (*plan, hardware, error) {
	l, r := loaded, b.release
	if kernels, copies := r.work(trace); len(l.gpus) == 0 && (kernels || copies || needsGPU(request)) {
		return nil, hardware{}, unavailable(noGPU, l.sdk.Path)
	}
	h, err := l.planHardware(r, trace, request)
	if err != nil {
		return nil, h, err
	}
	p, err := r.plan(trace, calls, len(h.services) > 0)
	if err != nil {
		return nil, h, err
	}
	p.counters, p.counting = len(h.counters.gpus) > 0, h.counters.settings
	p.pcSampling = len(h.pcs.samplers) > 0
	switch {
	case l.broken != nil:
		err = l.broken
	case l.reserved == nil:
		err = b.configure(p, h)
	case r.beyond(p, l.reserved) != "":
		err = locked("%s was not reserved, and the SDK is configured only once", r.beyond(p, l.reserved))
	case p.threadTrace && !h.traces.SameHardware(l.traces):
		err = locked("these thread-trace settings were not reserved, and the SDK is configured only once")
	case p.counters && !h.counters.within(l.counters):
		err = locked("these counters were not reserved, and the SDK is configured only once")
	}
	return p, h, err
}

func (b *rocprofBackend) configure(p *plan, h hardware) error {
	if hsaHasStarted() {
		// The SDK would accept, and never see the queues that exist.
		return locked("HIP or HSA has started already, and its work cannot be traced")
	}
	loader.DefaultEnv(registerVariable, loaded.sdk.Path)
	if loaded.broken = configureCollector(b.release.layout(), p, h.services, h.counters.forCollector(),
		h.pcs.samplers); loaded.broken != nil {
		return loaded.broken
	}
	loaded.reserved, loaded.traces, loaded.counters, loaded.pcs = p, h.traces, h.counters.gpus, h.pcs
	if !connectEarlyLibraries() {
		b.info.Notices = append(b.info.Notices,
			"This ROCm cannot connect a library that was used before Open: if ROCTx was, its markers are missing.")
	}
	return nil
}

func (b *rocprofBackend) Devices() (devices []tracing.Device, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if loaded == nil {
		return nil, errNotOpen
	}
	for _, g := range loaded.gpus {
		devices = append(devices, g.Device)
	}
	return devices, nil
}

var errNotOpen = unavailable("the backend is not open: call Open first")

// sdkError explains why the collector's named call failed.
func sdkError(function string, status Status) error {
	if err := pcSamplingError(function, status); err != nil {
		return err
	}
	class, remedy := backend.ErrUnavailable, "check that the SDK suits the driver and the device"
	switch status {
	case StatusErrorConfigurationLocked:
		class, remedy = backend.ErrLocked, "another profiler has configured the SDK, or "+openEarly
	case StatusErrorContextConflict:
		class, remedy = backend.ErrBusy, "another profiler is using the service: stop it first"
		if function == "await earlier kernels" {
			return capture.Errorf(class,
				"rocprof: kernels from an earlier recording have not reported, "+
					"and would block counted or traced ones: start again when they have ended")
		}
	case StatusErrorPermissionDenied:
		class, remedy = backend.ErrPermission,
			"run as a member of the groups render and video, and for sampled counters with CAP_PERFMON"
	case StatusErrorNotImplemented, StatusErrorNotAvailable, StatusErrorAgentArchNotSupported, StatusErrorKindNotFound:
		class, remedy = backend.ErrUnsupported, "this SDK or device lacks it: leave it out"
	}
	return capture.Errorf(class, "rocprof: %s: %v: %s", function, status, remedy)
}
