//go:build rocm && linux && cgo

package collector

import (
	"strings"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/abi"
)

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
