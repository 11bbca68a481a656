//go:build rocm && linux && cgo

package collector

import (
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

func invalidTrace(format string, args ...any) error {
	return capture.Errorf(backend.ErrInvalidConfig, "rocprof: thread trace: "+format, args...)
}

func checkTraces(settings []tracing.ThreadTrace) (threadtrace.Plan, error) {
	traces, err := threadtrace.Check(settings)
	if err != nil {
		return traces, capture.Errorf(backend.ErrInvalidConfig, "rocprof: %w", err)
	}
	return traces, nil
}

// knowsThreadTrace reports whether the functions that configure thread trace have known prototypes. Beyond
// the tables, they are the same in the headers of 1.0 to 1.4. The collector finds the form of the callback itself.
func (p *planner) knowsThreadTrace() bool {
	return p.Release.View.Exact || p.Version >= 10000 && p.Version < 10500
}

// services checks what threadtrace.Check cannot, because the SDK ignores unknown
// devices and counters silently.
func (p *planner) services(traces threadtrace.Plan) (services []wire.Service, err error) {
	if len(traces.Services) > 0 && !p.knowsThreadTrace() {
		return nil, capture.Errorf(backend.ErrUnsupported,
			"rocprof: thread trace: its interface in SDK %s is unknown, and has changed between releases: "+
				"update gpuprof, or regenerate its tables", p.Name())
	}
	takesSmallBuffers := slices.Contains([]string{"0.6", "1.0"}, p.Release.View.Release.Name)
	for _, s := range traces.Services {
		gpus := p.GPUs
		switch {
		case s.Device >= len(gpus):
			return nil, invalidTrace("Device is %d: this process has %d, numbered from 0", s.Device, len(gpus))
		case !takesSmallBuffers && s.BufferSize < 1<<20:
			return nil, invalidTrace("BufferSize is %d: this SDK needs from 1 MiB to 2 GiB less 1", s.BufferSize)
		case s.Device >= 0:
			gpus = gpus[s.Device:][:1]
		case p.Release.View.Release.Version < 10000:
			gpus = gpus[:min(len(gpus), 1)] // before 1.0, one call covers every device
		}
		for _, g := range gpus {
			next, err := p.service(s, g)
			if err != nil {
				return nil, err
			}
			services = append(services, next)
		}
	}
	return services, nil
}

// service gives every setting, since the SDK's defaults differ between releases.
func (p *planner) service(s threadtrace.Service, g library.GPU) (wire.Service, error) {
	out := wire.Service{Agent: g.Agent, DeviceMode: s.Device >= 0}
	// In 0.6 a stop blocks the serialised kernels that are queued, for ever. In any
	// release a start has to wait for an idle GPU.
	out.StaysOn = !out.DeviceMode && (!s.SerializeAll || p.Release.View.Release.Version < 10000)
	add := func(kind rocprof.ThreadTraceParameterType, value, simdMask uint64) {
		out.Parameters[out.Count] = wire.Parameter{Type: uint32(kind), Value: value, SIMDMask: simdMask}
		out.Count++
	}
	add(rocprof.ThreadTraceParameterTargetCU, uint64(s.ComputeUnit), 0)
	add(rocprof.ThreadTraceParameterShaderEngineMask, s.ShaderEngines, 0)
	add(rocprof.ThreadTraceParameterBufferSize, uint64(s.BufferSize), 0)
	add(rocprof.ThreadTraceParameterSIMDSelect, uint64(s.SIMD), 0)
	if s.SerializeAll {
		add(rocprof.ThreadTraceParameterSerializeAll, 1, 0)
	}
	if len(s.Counters) == 0 {
		// The SDK reads its definitions of counters even for a trace that has none.
		return out, p.CheckDefinitions()
	}
	if !strings.HasPrefix(g.Architecture, "gfx9") {
		return out, invalidTrace("Counters need a GFX9 chip, and device %d is %s", g.Ordinal, g.Architecture)
	}
	add(rocprof.ThreadTraceParameterPerfcountersCtrl, uint64(s.CounterPeriod), 0)
	known, err := p.HardwareCounters(g)
	if err != nil {
		return out, err
	}
	for _, counter := range s.Counters {
		id, ok := known[counter.Name]
		if !ok {
			return out, invalidTrace("Counters has %q: device %d (%s) has no hardware counter of that name",
				counter.Name, g.Ordinal, g.Architecture)
		}
		add(rocprof.ThreadTraceParameterPerfcounter, id, uint64(counter.SIMDMask))
	}
	return out, nil
}
