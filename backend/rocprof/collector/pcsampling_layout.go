//go:build rocm && linux && cgo

package collector

import (
	"strings"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// sampler is that of collector.h.
type sampler struct {
	agent, interval                   uint64
	method                            rocprof.PCSamplingMethod
	unit                              rocprof.PCSamplingUnit
	kind                              uint32
	code, offset, dispatch            uint16
	issued, snapshot                  uint16
	issuedMask, reasonMask, pipesMask uint32
}

func newSampler(r *release.Release, agent uint64, o library.Offer, interval uint64) sampler {
	record, kind := library.HostTrapStruct, "HOST_TRAP_V0_SAMPLE"
	if o.Method == rocprof.PCSamplingMethodStochastic {
		record, kind = library.StochasticStruct, "STOCHASTIC_V0_SAMPLE"
	}
	layout, _ := r.View.Struct(record)
	s := sampler{
		agent: agent, interval: interval, method: o.Method, unit: o.Unit,
		code: library.Offset(layout, "pc.code_object_id"), offset: library.Offset(layout, "pc.code_object_offset"),
		dispatch: library.Offset(layout, "dispatch_id"),
		issued:   library.Offset(layout, "wave_issued"), snapshot: library.Offset(layout, "snapshot.reason_not_issued"),
	}
	for _, v := range r.View.Enum("rocprofiler_pc_sampling_record_kind_t") { // 1.0 renumbered these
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
