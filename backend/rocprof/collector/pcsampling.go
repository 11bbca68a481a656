//go:build rocm && linux && cgo

package collector

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/abi"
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

// pcPlan is what a request's PC sampling needs. Without any it is zero.
type pcPlan struct {
	period   int
	samplers []wire.Sampler
	// notices are about the samplers, and go into every recording that uses them.
	notices []tracing.Notice
}

func methodOf(s wire.Sampler) rocprof.PCSamplingMethod { return rocprof.PCSamplingMethod(s.Method) }

func (p *planner) planPCs(r *recording, s *tracing.PCSampling) (err error) {
	if s == nil || len(p.GPUs) == 0 {
		return nil
	}
	if kernels, _ := work(r.trace); !kernels {
		return invalidPCSampling(
			"samples find their launches through kernels, and the filter selects none: add kernel to it")
	}
	switch {
	case p.reserved == nil:
		if r.pcs, err = p.chooseSamplers(s); err != nil {
			return err
		}
	case p.reserved.pcs.covers(s):
		r.pcs = p.reserved.pcs
	default:
		return p.locked("PC sampling was not reserved with this period and method")
	}
	r.setup.Notices = append(r.setup.Notices, r.pcs.notices...)

	byMethod := func(a, b wire.Sampler) int { return cmp.Compare(a.Method, b.Method) }
	best := methodOf(slices.MinFunc(r.pcs.samplers, byMethod))
	offered := reasonsOf(best)
	if err := stalls.CheckReasons(s.StallReasons, offered); err != nil {
		if best == rocprof.PCSamplingMethodHostTrap {
			return invalidPCSampling("host_trap has no stall reasons: name none")
		}
		return invalidPCSampling("%w", err)
	}
	for _, reason := range offered {
		if len(s.StallReasons) == 0 || slices.Contains(s.StallReasons, reason.Name) {
			r.setup.StallReasons = append(r.setup.StallReasons, reason.Name)
		}
	}
	if s.Serialize || s.HardwareBuffer != 0 || s.ScratchBuffer != 0 || s.PCsPerDrain != 0 {
		r.notice(tracing.NoticeSetup,
			"On AMD, PC sampling has no use for serialising, the buffers' sizes or the PCs per drain.")
	}
	return nil
}

// covers reports whether a reservation serves these settings. Once it is made its devices offer nothing
// else, so it also stands for the default period and method.
func (p *pcPlan) covers(s *tracing.PCSampling) bool {
	otherMethod := func(have wire.Sampler) bool {
		return s.Method != "" && s.Method != library.MethodNames[methodOf(have)]
	}
	samePeriod := s.Period == 0 || s.Period == p.period
	return len(p.samplers) > 0 && samePeriod && !slices.ContainsFunc(p.samplers, otherMethod)
}

// chooseSamplers skips a GPU that lacks the method, if another has it.
func (p *planner) chooseSamplers(s *tracing.PCSampling) (plan pcPlan, err error) {
	const usualPeriod = 20 // as in AMD's examples: this is a beta, and may hang under more samples
	plan.period = cmp.Or(s.Period, usualPeriod)
	notice := func(code tracing.NoticeCode, g library.GPU, text string) {
		text = fmt.Sprintf("Device %d (%s) %s.", g.Ordinal, g.Architecture, text)
		plan.notices = append(plan.notices, tracing.Notice{Code: code, Text: text})
	}
	var lacking error
	for _, g := range p.GPUs {
		o, err := p.chooseOffer(g, s.Method)
		if errors.Is(err, backend.ErrUnsupported) {
			lacking = cmp.Or(lacking, err)
			notice(tracing.NoticeNotRecorded, g, "is not sampled: it does not offer "+cmp.Or(s.Method, "PC sampling"))
			continue
		} else if err != nil {
			return plan, err
		}
		interval := o.Interval(plan.period, g.Megahertz)
		plan.samplers = append(plan.samplers, newSampler(p.Release, g.Agent, o, interval))
		inCycles := o.Method == rocprof.PCSamplingMethodStochastic && o.Unit == rocprof.PCSamplingUnitCycles
		if !inCycles || interval != 1<<plan.period {
			notice(tracing.NoticeSetup, g, fmt.Sprintf("is sampled every %d %s, with the method %s",
				interval, library.UnitNames[o.Unit], library.MethodNames[o.Method]))
		}
	}
	if len(plan.samplers) == 0 {
		return plan, lacking
	}
	return plan, nil
}

func (p *planner) chooseOffer(g library.GPU, method string) (library.Offer, error) {
	offers, err := p.Offers(g)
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
		g.Ordinal, g.Architecture, method, p.Name(), library.MethodNames[offers[0].Method])
}

// newSampler tells the collector how to sample a GPU, and where this release has the members of its samples.
func newSampler(r *release.Release, agent uint64, o library.Offer, interval uint64) wire.Sampler {
	record, kind := library.HostTrapStruct, "HOST_TRAP_V0_SAMPLE"
	if o.Method == rocprof.PCSamplingMethodStochastic {
		record, kind = library.StochasticStruct, "STOCHASTIC_V0_SAMPLE"
	}
	layout, _ := r.View.Struct(record)
	s := wire.Sampler{
		Agent:    agent,
		Interval: interval,
		Method:   uint32(o.Method),
		Unit:     uint32(o.Unit),
		Code:     library.Offset(layout, "pc.code_object_id"),
		Offset:   library.Offset(layout, "pc.code_object_offset"),
		Dispatch: library.Offset(layout, "dispatch_id"),
		Issued:   library.Offset(layout, "wave_issued"),
		Snapshot: library.Offset(layout, "snapshot.reason_not_issued"),
	}
	for _, v := range r.View.Enum("rocprofiler_pc_sampling_record_kind_t") { // 1.0 renumbered these
		if strings.HasSuffix(v.Name, kind) {
			s.Kind = uint32(v.Value)
		}
	}
	mask := func(f abi.Field, from uint16) uint32 {
		return (1<<f.Bits - 1) << (8*(f.Offset-int(from)) + f.BitOffset)
	}
	for _, f := range layout.Fields {
		switch {
		case f.Name == "wave_issued":
			s.IssuedMask = mask(f, s.Issued)
		case f.Name == "snapshot.reason_not_issued":
			s.ReasonMask = mask(f, s.Snapshot)
		case strings.HasPrefix(f.Name, "snapshot.arb_state_issue_") && !strings.HasSuffix(f.Name, "reserved"):
			s.PipesMask |= mask(f, s.Snapshot)
		}
	}
	return s
}
