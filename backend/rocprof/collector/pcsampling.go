//go:build rocm && linux && cgo

package collector

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

func invalidPCSampling(format string, args ...any) error {
	return capture.Errorf(backend.ErrInvalidConfig, "rocprof: PC sampling: "+format, args...)
}

func reasonsOf(method rocprof.PCSamplingMethod) (reasons []tracing.StallReason) {
	for _, name := range decoder.StateNames {
		if name == decoder.UnknownReason || name != "" && method == rocprof.PCSamplingMethodStochastic {
			reasons = append(reasons, tracing.StallReason{Name: name, Group: stalls.Group(name)})
		}
	}
	return reasons
}

func (b *rocprofBackend) StallReasons(device int) ([]tracing.StallReason, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	g, err := gpuAt(device)
	if err != nil {
		return nil, err
	}
	offers, err := loaded.Offers(g)
	if err != nil {
		return nil, err
	}
	return reasonsOf(offers[0].Method), nil
}

// pcPlan is what a request's PC sampling needs. Without any it is zero.
type pcPlan struct {
	period   int
	samplers []sampler
	reasons  []string
	notices  []string
}

func (l *planner) planPCs(trace tracing.Selection, s *tracing.PCSampling) (p pcPlan, err error) {
	if s == nil || len(l.GPUs) == 0 {
		return p, nil
	}
	if kernels, _ := work(trace); !kernels {
		return p, invalidPCSampling("samples find their launches through kernels, and the filter selects none: " +
			"add kernel to it")
	}
	if l.reserved == nil {
		if p, err = l.chooseSamplers(s); err != nil {
			return p, err
		}
	} else if p = l.reserved.pcs; !p.covers(s) {
		return p, l.locked("PC sampling was not reserved with this period and method")
	}
	best := slices.MinFunc(p.samplers, func(a, b sampler) int { return cmp.Compare(a.method, b.method) })
	offered := reasonsOf(best.method)
	if err := stalls.CheckReasons(s.StallReasons, offered); err != nil && best.method == rocprof.PCSamplingMethodHostTrap {
		return p, invalidPCSampling("host_trap has no stall reasons: name none")
	} else if err != nil {
		return p, invalidPCSampling("%w", err)
	}
	p.reasons = nil
	for _, reason := range offered {
		if len(s.StallReasons) == 0 || slices.Contains(s.StallReasons, reason.Name) {
			p.reasons = append(p.reasons, reason.Name)
		}
	}
	if s.Serialize || s.HardwareBuffer != 0 || s.ScratchBuffer != 0 || s.PCsPerDrain != 0 {
		p.notices = slices.Concat(p.notices, []string{
			"On AMD, PC sampling has no use for serialising, the buffers' sizes or the PCs per drain.",
		})
	}
	return p, nil
}

// covers reports whether a reservation will do. It is all that its devices now offer,
// so it is also their default.
func (p *pcPlan) covers(s *tracing.PCSampling) bool {
	return len(p.samplers) > 0 && (s.Period == 0 || s.Period == p.period) &&
		!slices.ContainsFunc(p.samplers, func(have sampler) bool {
			return s.Method != "" && s.Method != library.MethodNames[have.method]
		})
}

// chooseSamplers passes over a GPU that lacks the method, if another has it.
func (l *planner) chooseSamplers(s *tracing.PCSampling) (p pcPlan, err error) {
	const usualPeriod = 20 // as in AMD's examples: this is a beta, and may hang under more
	p.period = cmp.Or(s.Period, usualPeriod)
	var lacking error
	for _, g := range l.GPUs {
		o, err := l.chooseOffer(g, s.Method)
		if errors.Is(err, backend.ErrUnsupported) {
			lacking = cmp.Or(lacking, err)
			p.notices = append(p.notices, fmt.Sprintf("Device %d (%s) is not sampled: it does not offer %s.", g.Ordinal,
				g.Architecture, cmp.Or(s.Method, "PC sampling")))
			continue
		} else if err != nil {
			return p, err
		}
		interval := o.Interval(p.period, g.Megahertz)
		p.samplers = append(p.samplers, newSampler(l.Release, g.Agent, o, interval))
		if o.Method != rocprof.PCSamplingMethodStochastic || o.Unit != rocprof.PCSamplingUnitCycles || interval != 1<<p.period {
			p.notices = append(p.notices, fmt.Sprintf("Device %d (%s) is sampled every %d %s, with the method %s.",
				g.Ordinal, g.Architecture, interval, library.UnitNames[o.Unit], library.MethodNames[o.Method]))
		}
	}
	if len(p.samplers) == 0 {
		return p, lacking
	}
	return p, nil
}

func (l *planner) chooseOffer(g library.GPU, method string) (library.Offer, error) {
	offers, err := l.Offers(g)
	if err != nil {
		return library.Offer{}, err
	}
	for _, o := range offers {
		if method == "" || method == library.MethodNames[o.Method] {
			return o, nil
		}
	}
	return library.Offer{}, capture.Errorf(backend.ErrUnsupported,
		"rocprof: PC sampling: device %d (%s) does not offer %s under SDK %s: use the method %s",
		g.Ordinal, g.Architecture, method, l.Name(), library.MethodNames[offers[0].Method])
}
