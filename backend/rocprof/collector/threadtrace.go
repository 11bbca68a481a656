//go:build rocm && linux && cgo

package collector

import (
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

// These two are those of collector.h.
type parameter struct {
	kind            rocprof.ThreadTraceParameterType
	value, simdMask uint64
}

type service struct {
	agent               uint64
	deviceMode, staysOn uint16
	count               uint32
	parameters          [16]parameter
}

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

// services checks what threadtrace.Check cannot, because the SDK ignores unknown
// devices and counters without a word.
func (l *planner) services(p threadtrace.Plan) (services []service, err error) {
	if len(p.Services) > 0 && !l.Release.View.Exact {
		return nil, capture.Errorf(backend.ErrUnsupported,
			"rocprof: thread trace: its interface in SDK %s is unknown, and has changed between releases: "+
				"update gpuprof, or regenerate its tables", l.Name())
	}
	for _, s := range p.Services {
		gpus := l.GPUs
		switch {
		case s.Device >= len(gpus):
			return nil, invalidTrace("Device is %d: this process has %d, numbered from 0", s.Device, len(gpus))
		case l.Release.View.Release.Name == "1.0-develop" && s.BufferSize < 1<<20:
			return nil, invalidTrace("BufferSize is %d: this SDK needs from 1 MiB to 2 GiB less 1", s.BufferSize)
		case s.Device >= 0:
			gpus = gpus[s.Device:][:1]
		case l.Release.View.Release.Version < 10000:
			gpus = gpus[:min(len(gpus), 1)] // there one call covers every device
		}
		for _, g := range gpus {
			next, err := l.service(s, g)
			if err != nil {
				return nil, err
			}
			services = append(services, next)
		}
	}
	return services, nil
}

// service gives every setting, since the SDK's defaults differ between releases.
func (l *planner) service(s threadtrace.Service, g library.GPU) (service, error) {
	parameters := []parameter{
		{kind: rocprof.ThreadTraceParameterTargetCU, value: uint64(s.ComputeUnit)},
		{kind: rocprof.ThreadTraceParameterShaderEngineMask, value: s.ShaderEngines},
		{kind: rocprof.ThreadTraceParameterBufferSize, value: uint64(s.BufferSize)},
		{kind: rocprof.ThreadTraceParameterSIMDSelect, value: uint64(s.SIMD)},
	}
	if s.SerializeAll {
		parameters = append(parameters, parameter{kind: rocprof.ThreadTraceParameterSerializeAll, value: 1})
	}
	if len(s.Counters) > 0 {
		if !strings.HasPrefix(g.Architecture, "gfx9") {
			return service{}, invalidTrace("Counters need a GFX9 chip, and device %d is %s", g.Ordinal, g.Architecture)
		}
		parameters = append(parameters, parameter{
			kind: rocprof.ThreadTraceParameterPerfcountersCtrl, value: uint64(s.CounterPeriod),
		})
		known, err := l.HardwareCounters(g)
		if err != nil {
			return service{}, err
		}
		for _, counter := range s.Counters {
			id, ok := known[counter.Name]
			if !ok {
				return service{}, invalidTrace("Counters has %q: device %d (%s) has no hardware counter of that name",
					counter.Name, g.Ordinal, g.Architecture)
			}
			parameters = append(parameters, parameter{rocprof.ThreadTraceParameterPerfcounter, id, uint64(counter.SIMDMask)})
		}
	}
	out := service{agent: g.Agent}
	if s.Device >= 0 {
		out.deviceMode = 1
	} else if !s.SerializeAll || l.Release.View.Release.Version < 10000 {
		// In 0.6 a stop blocks the serialised kernels that are queued, for ever. In any
		// release a start has to wait for an idle GPU.
		out.staysOn = 1
	}
	out.count = uint32(copy(out.parameters[:], parameters))
	return out, nil
}
