//go:build rocm && linux && cgo

package rocprof

import (
	"strings"

	"github.com/gpuprof/gpuprof/internal/abi"
)

const (
	hostTrapStruct   = "rocprofiler_pc_sampling_record_host_trap_v0_t"
	stochasticStruct = "rocprofiler_pc_sampling_record_stochastic_v0_t"
)

// sampler is that of collector.h.
type sampler struct {
	agent, interval                   uint64
	method                            PCSamplingMethod
	unit                              PCSamplingUnit
	kind                              uint32
	code, offset, dispatch            uint16
	issued, snapshot                  uint16
	issuedMask, reasonMask, pipesMask uint32
}

func (r *release) sampler(agent uint64, o offer, interval uint64) sampler {
	record, kind := hostTrapStruct, "HOST_TRAP_V0_SAMPLE"
	if o.method == PCSamplingMethodStochastic {
		record, kind = stochasticStruct, "STOCHASTIC_V0_SAMPLE"
	}
	layout, _ := r.view.Struct(record)
	s := sampler{
		agent: agent, interval: interval, method: o.method, unit: o.unit,
		code: offset(layout, "pc.code_object_id"), offset: offset(layout, "pc.code_object_offset"),
		dispatch: offset(layout, "dispatch_id"),
		issued:   offset(layout, "wave_issued"), snapshot: offset(layout, "snapshot.reason_not_issued"),
	}
	for _, v := range r.view.Enum("rocprofiler_pc_sampling_record_kind_t") { // 1.0 renumbered these
		if strings.HasSuffix(v.Name, kind) {
			s.kind = uint32(v.Value)
		}
	}
	mask := func(f abi.Field, from uint16) uint32 {
		return (1<<f.Bits - 1) << (8*(f.Offset-int(from)) + f.BitOffset)
	}
	for _, f := range layout.Fields {
		switch {
		case f.Name == "wave_issued":
			s.issuedMask = mask(f, s.issued)
		case f.Name == "snapshot.reason_not_issued":
			s.reasonMask = mask(f, s.snapshot)
		case strings.HasPrefix(f.Name, "snapshot.arb_state_issue_") && !strings.HasSuffix(f.Name, "reserved"):
			s.pipesMask |= mask(f, s.snapshot)
		}
	}
	return s
}
