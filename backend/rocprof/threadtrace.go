//go:build rocm && linux && cgo

package rocprof

import (
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

// These two are those of collector.h.
type parameter struct {
	kind            ThreadTraceParameterType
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
func (l *library) services(r *release, p threadtrace.Plan) (services []service, err error) {
	if len(p.Services) > 0 && !r.view.Exact {
		return nil, capture.Errorf(backend.ErrUnsupported,
			"rocprof: thread trace: its interface in SDK %s is unknown, and has changed between releases: "+
				"update gpuprof, or regenerate its tables", l.name())
	}
	for _, s := range p.Services {
		gpus := l.gpus
		switch {
		case s.Device >= len(gpus):
			return nil, invalidTrace("Device is %d: this process has %d, numbered from 0", s.Device, len(gpus))
		case r.view.Release.Name == "1.0-develop" && s.BufferSize < 1<<20:
			return nil, invalidTrace("BufferSize is %d: this SDK needs from 1 MiB to 2 GiB less 1", s.BufferSize)
		case s.Device >= 0:
			gpus = gpus[s.Device:][:1]
		case r.view.Release.Version < 10000:
			gpus = gpus[:min(len(gpus), 1)] // there one call covers every device
		}
		for _, g := range gpus {
			next, err := l.service(r, s, g)
			if err != nil {
				return nil, err
			}
			services = append(services, next)
		}
	}
	return services, nil
}

// service gives every setting, since the SDK's defaults differ between releases.
func (l *library) service(r *release, s threadtrace.Service, g gpu) (service, error) {
	parameters := []parameter{
		{kind: ThreadTraceParameterTargetCU, value: uint64(s.ComputeUnit)},
		{kind: ThreadTraceParameterShaderEngineMask, value: s.ShaderEngines},
		{kind: ThreadTraceParameterBufferSize, value: uint64(s.BufferSize)},
		{kind: ThreadTraceParameterSIMDSelect, value: uint64(s.SIMD)},
	}
	if s.SerializeAll {
		parameters = append(parameters, parameter{kind: ThreadTraceParameterSerializeAll, value: 1})
	}
	if len(s.Counters) > 0 {
		if !strings.HasPrefix(g.Architecture, "gfx9") {
			return service{}, invalidTrace("Counters need a GFX9 chip, and device %d is %s", g.Ordinal, g.Architecture)
		}
		parameters = append(parameters, parameter{
			kind: ThreadTraceParameterPerfcountersCtrl, value: uint64(s.CounterPeriod),
		})
		known, err := l.hardwareCounters(r, g)
		if err != nil {
			return service{}, err
		}
		for _, counter := range s.Counters {
			id, ok := known[counter.Name]
			if !ok {
				return service{}, invalidTrace("Counters has %q: device %d (%s) has no hardware counter of that name",
					counter.Name, g.Ordinal, g.Architecture)
			}
			parameters = append(parameters, parameter{ThreadTraceParameterPerfcounter, id, uint64(counter.SIMDMask)})
		}
	}
	out := service{agent: g.Agent}
	if s.Device >= 0 {
		out.deviceMode = 1
	} else if !s.SerializeAll || r.view.Release.Version < 10000 {
		// In 0.6 a stop blocks the serialised kernels that are queued, for ever. In any
		// release a start has to wait for an idle GPU.
		out.staysOn = 1
	}
	out.count = uint32(copy(out.parameters[:], parameters))
	return out, nil
}
