//go:build rocm && linux && cgo

package collector

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

// loaded is set with the backend's release, under its lock.
var loaded *planner

const noGPU = "%s finds no GPU: check rocminfo, access to /dev/kfd, and ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES"

func locked(format string, args ...any) error {
	return capture.Errorf(backend.ErrLocked, "rocprof: "+format+": "+library.OpenEarly, args...)
}

func (b *rocprofBackend) Open(reserve backend.Reservation) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if loaded == nil {
		l, err := load()
		if err != nil {
			return err
		}
		loaded, b.release = l, l.Release
		b.info.Library, b.info.Version, b.info.Notices = l.SDK.Path, l.Name(), append(origin.Notices(), l.Notices()...)
	}
	request := capture.Request{
		ThreadTrace: reserve.ThreadTrace, Counters: reserve.Counters, SampleCounters: reserve.SampleCounters,
		PCSampling: reserve.PCSampling,
	}
	if reserve.Domains.IsZero() && !needsGPU(request) {
		return nil
	}
	s, err := b.release.Resolve(reserve.Domains)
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

func (l *planner) planHardware(trace tracing.Selection, request capture.Request) (h hardware, err error) {
	if h.traces, err = checkTraces(request.ThreadTrace); err != nil {
		return h, err
	}
	if h.services, err = l.services(h.traces); err != nil {
		return h, err
	}
	if h.pcs, err = l.planPCs(trace, request.PCSampling); err != nil {
		return h, err
	}
	h.counters, err = l.planCounters(trace, request.Counters, request.SampleCounters)
	return h, err
}

// prepare plans a recording, and configures the SDK for it if nothing has yet.
func (b *rocprofBackend) prepare(trace, calls tracing.Selection, request capture.Request) (*plan, hardware, error) {
	l, r := loaded, b.release
	if kernels, copies := work(trace); len(l.GPUs) == 0 && (kernels || copies || needsGPU(request)) {
		return nil, hardware{}, library.Unavailable(noGPU, l.SDK.Path)
	}
	h, err := l.planHardware(trace, request)
	if err != nil {
		return nil, h, err
	}
	p, err := planCallbacks(r, trace, calls, len(h.services) > 0)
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
	case beyond(r, p, l.reserved) != "":
		err = locked("%s was not reserved, and the SDK is configured only once", beyond(r, p, l.reserved))
	case p.threadTrace && !h.traces.SameHardware(l.traces):
		err = locked("these thread-trace settings were not reserved, and the SDK is configured only once")
	case p.counters && !h.counters.within(l.counters):
		err = locked("these counters were not reserved, and the SDK is configured only once")
	}
	return p, h, err
}

func (b *rocprofBackend) configure(p *plan, h hardware) error {
	if library.HSAHasStarted() {
		// The SDK would accept, and never see the queues that exist.
		return locked("HIP or HSA has started already, and its work cannot be traced")
	}
	loader.DefaultEnv(library.RegisterVariable, loaded.SDK.Path)
	if loaded.broken = configureCollector(layoutOf(b.release), p, h.services, h.counters.forCollector(),
		h.pcs.samplers); loaded.broken != nil {
		return loaded.broken
	}
	loaded.reserved, loaded.traces, loaded.counters, loaded.pcs = p, h.traces, h.counters.gpus, h.pcs
	if !library.ConnectEarlyLibraries() {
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
	for _, g := range loaded.GPUs {
		devices = append(devices, g.Device)
	}
	return devices, nil
}

var errNotOpen = library.Unavailable("the backend is not open: call Open first")

func (l *planner) setup(process uint32, program string, trace tracing.Filter, h hardware,
	notices []string) decoder.Setup {
	s := decoder.Setup{
		Process: tracing.Process{ID: process, Name: filepath.Base(program), Vendor: tracing.ROCm, Version: l.Name()},
		Filter:  trace.String(), Version: l.Version, AgentSize: l.AgentSize,
		Operations: l.Release.Extra, Services: h.traces.Services,
		Notices:  slices.Concat(notices, h.counters.notices, h.pcs.notices),
		Counters: h.counters.forDecoder(l.counters), StallReasons: h.pcs.reasons,
	}
	for _, g := range l.GPUs {
		s.GPUs = append(s.GPUs, decoder.GPU{Agent: g.Agent, Device: g.Device})
	}
	s.Choosing = h.counters.settings.choosing
	if len(h.services) > 0 && h.services[0].staysOn != 0 && h.traces.Services[0].SerializeAll {
		s.Notices = append(s.Notices, "SDK "+l.Name()+
			" cannot safely stop serialising kernels, so they run one at a time until the process ends.")
	}
	if len(h.counters.gpus) > 0 && h.counters.gpus[0].forCollector.sampled != 0 {
		s.SamplePeriod = time.Duration(h.counters.settings.period)
	}
	return s
}

// load configures nothing.
func load() (*planner, error) {
	found, err := library.Load()
	if err != nil {
		return nil, err
	}
	found.Ask = askCollector
	l := &planner{Library: found, try: tryCounters}
	return l, l.Survey(uint32(os.Getpid()), l.attach)
}
