//go:build rocm && linux && cgo

package rocprof

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

// Unless betaVariable is true, the SDK says that PC sampling is not implemented.
const betaVariable = "ROCPROFILER_PC_SAMPLING_BETA_ENABLED"

// allowPCSampling returns the variable's value, which is the user's if there is one.
func allowPCSampling() string { return loader.DefaultEnv(betaVariable, "1") }

var (
	methodNames = map[PCSamplingMethod]string{
		PCSamplingMethodStochastic: "stochastic", PCSamplingMethodHostTrap: "host_trap",
	}
	unitNames = map[PCSamplingUnit]string{
		PCSamplingUnitCycles: "cycles", PCSamplingUnitTime: "µs", PCSamplingUnitInstructions: "instructions",
	}
)

func invalidPCSampling(format string, args ...any) error {
	return capture.Errorf(backend.ErrInvalidConfig, "rocprof: PC sampling: "+format, args...)
}

// pcSamplingError is nil unless the status means something special in these calls.
func pcSamplingError(function string, status Status) error {
	class, remedy := backend.ErrUnsupported, ""
	switch {
	case !strings.Contains(function, "pc_sampling"):
		return nil
	case status == StatusErrorNotImplemented:
		remedy = "unset " + betaVariable + ", or set it to 1"
	case status == StatusErrorIncompatibleKernel:
		remedy = "the amdgpu driver is too old for PC sampling on this device: update it"
	case status == StatusErrorServiceAlreadyConfigured, status == StatusErrorNotAvailable &&
		strings.Contains(function, "configure_"):
		class, remedy = backend.ErrBusy, "another profiler or a debugger has the device's PC sampling: stop it first"
	case status == StatusErrorNotAvailable:
		remedy = "this device or runtime has no PC sampling, or a debugger is attached: leave it out"
	default:
		return nil
	}
	return capture.Errorf(class, "rocprof: %s: %v: %s", function, status, remedy)
}

// offer is one way in which a GPU can be sampled at the moment.
type offer struct {
	method      PCSamplingMethod
	unit        PCSamplingUnit
	least, most uint64
	powerOfTwo  bool
}

// offers returns at least one, the best first.
func (l *library) offers(r *release, g gpu) (offers []offer, err error) {
	if err := l.checkAccess(true); err != nil {
		return nil, err
	}
	allowPCSampling()
	entries, err := l.list(query{subject: listMethods, argument: g.Agent})
	if err != nil {
		return nil, err
	}
	const call, flagPowerOfTwo = "rocprofiler_query_pc_sampling_agent_configurations", 1
	layout, _ := r.view.Struct("rocprofiler_pc_sampling_configuration_t")
	_, hasStochastic := r.view.Struct(stochasticStruct)
	for _, e := range entries {
		get := func(name string) uint64 { return e.number(r.view, layout, name) }
		o := offer{
			PCSamplingMethod(get("method")), PCSamplingUnit(get("unit")), max(get("min_interval"), 1),
			get("max_interval"), get("flags")&flagPowerOfTwo != 0,
		}
		if methodNames[o.method] != "" && unitNames[o.unit] != "" && o.least <= o.most &&
			(hasStochastic || o.method == PCSamplingMethodHostTrap) {
			offers = append(offers, o)
		}
	}
	if len(offers) == 0 {
		return nil, sdkError(call, StatusErrorNotAvailable)
	}
	units := []PCSamplingUnit{PCSamplingUnitCycles, PCSamplingUnitTime, PCSamplingUnitInstructions}
	slices.SortFunc(offers, func(a, b offer) int {
		return cmp.Or(cmp.Compare(a.method, b.method), slices.Index(units, a.unit)-slices.Index(units, b.unit))
	})
	return offers, nil
}

// interval is the nearest to 2^period cycles. An instruction counts as a cycle.
func (o offer) interval(period int, megahertz uint32) uint64 {
	wanted := math.Ldexp(1, period)
	if o.unit == PCSamplingUnitTime {
		wanted /= float64(cmp.Or(megahertz, 1000))
	}
	least, most := float64(o.least), float64(o.most)
	if o.powerOfTwo {
		wanted, least, most = math.Exp2(math.Round(math.Log2(wanted))), math.Exp2(math.Ceil(math.Log2(least))),
			math.Exp2(math.Floor(math.Log2(most)))
	}
	return uint64(min(max(math.Round(wanted), least), most))
}

func reasonsOf(method PCSamplingMethod) (reasons []tracing.StallReason) {
	for _, name := range stateNames {
		if name == unknownReason || name != "" && method == PCSamplingMethodStochastic {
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
	offers, err := loaded.offers(b.release, g)
	if err != nil {
		return nil, err
	}
	return reasonsOf(offers[0].method), nil
}

// pcPlan is what a request's PC sampling needs. Without any it is zero.
type pcPlan struct {
	period   int
	samplers []sampler
	reasons  []string
	notices  []string
}

func (l *library) planPCs(r *release, trace tracing.Selection, s *tracing.PCSampling) (p pcPlan, err error) {
	if s == nil || len(l.gpus) == 0 {
		return p, nil
	}
	if kernels, _ := r.work(trace); !kernels {
		return p, invalidPCSampling("samples find their launches through kernels, and the filter selects none: " +
			"add kernel to it")
	}
	if l.reserved == nil {
		if p, err = l.chooseSamplers(r, s); err != nil {
			return p, err
		}
	} else if p = l.pcs; !p.covers(s) {
		return p, locked("PC sampling was not reserved with this period and method, " +
			"and the SDK is configured only once")
	}
	best := slices.MinFunc(p.samplers, func(a, b sampler) int { return cmp.Compare(a.method, b.method) })
	offered := reasonsOf(best.method)
	if err := stalls.CheckReasons(s.StallReasons, offered); err != nil && best.method == PCSamplingMethodHostTrap {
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
			return s.Method != "" && s.Method != methodNames[have.method]
		})
}

// chooseSamplers passes over a GPU that lacks the method, if another has it.
func (l *library) chooseSamplers(r *release, s *tracing.PCSampling) (p pcPlan, err error) {
	const usualPeriod = 20 // as in AMD's examples: this is a beta, and may hang under more
	p.period = cmp.Or(s.Period, usualPeriod)
	var lacking error
	for _, g := range l.gpus {
		o, err := l.chooseOffer(r, g, s.Method)
		if errors.Is(err, backend.ErrUnsupported) {
			lacking = cmp.Or(lacking, err)
			p.notices = append(p.notices, fmt.Sprintf("Device %d (%s) is not sampled: it does not offer %s.", g.Ordinal,
				g.Architecture, cmp.Or(s.Method, "PC sampling")))
			continue
		} else if err != nil {
			return p, err
		}
		interval := o.interval(p.period, g.megahertz)
		p.samplers = append(p.samplers, r.sampler(g.Agent, o, interval))
		if o.method != PCSamplingMethodStochastic || o.unit != PCSamplingUnitCycles || interval != 1<<p.period {
			p.notices = append(p.notices, fmt.Sprintf("Device %d (%s) is sampled every %d %s, with the method %s.",
				g.Ordinal, g.Architecture, interval, unitNames[o.unit], methodNames[o.method]))
		}
	}
	if len(p.samplers) == 0 {
		return p, lacking
	}
	return p, nil
}

func (l *library) chooseOffer(r *release, g gpu, method string) (offer, error) {
	offers, err := l.offers(r, g)
	if err != nil {
		return offer{}, err
	}
	for _, o := range offers {
		if method == "" || method == methodNames[o.method] {
			return o, nil
		}
	}
	return offer{}, capture.Errorf(backend.ErrUnsupported,
		"rocprof: PC sampling: device %d (%s) does not offer %s under SDK %s: use the method %s",
		g.Ordinal, g.Architecture, method, l.name(), methodNames[offers[0].method])
}
