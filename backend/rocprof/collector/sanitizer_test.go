//go:build rocm && linux && cgo

package collector

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/tables"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestCollectorUnderSanitizers(t *testing.T) {
	gputest.Stress(t, "rocm", func(t *testing.T, run func([]byte, ...string)) {
		r := release.Describe(tables.ABI.Latest(), nil)
		filter, err := tracing.ParseFilter("kernel,marker,module,runtime")
		require.NoError(t, err)
		calls, err := r.Resolve(filter)
		require.NoError(t, err)
		trace, err := r.Resolve(filter.With("rocm.correlation_id_retirement"))
		require.NoError(t, err)
		p, err := planCallbacks(r, trace, []tracing.Selection{calls})
		require.NoError(t, err)
		const firstGPU, waves = 0x5101, 101
		definitions := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(definitions, "config.yaml"), nil, 0o600))
		pcs := newSampler(r, firstGPU,
			library.Offer{Method: rocprof.PCSamplingMethodStochastic, Unit: rocprof.PCSamplingUnitCycles}, 1024)
		stress := func(planned recording) {
			p.ThreadTrace = len(planned.services) > 0
			p.Counters = len(planned.counters.gpus) > 0
			p.PCSampling = len(planned.pcs.samplers) > 0
			planned.plan = p
			run(planned.reservation(r, false), "DOUBLE_ROCPROFILER_RELEASE=1.3",
				library.DefinitionsVariable+"="+definitions, library.BetaVariable+"=1")
		}
		stress(recording{})
		stress(recording{services: []wire.Service{{Agent: firstGPU}}})
		p.Counting = wire.Counting{Period: 1e6, Launches: 100, Choosing: true, Restarts: true}
		for _, sampled := range []bool{false, true} {
			set := wire.CounterSet{Agent: firstGPU, Count: 1, Sampled: sampled, IDs: [wire.MaxCounters]uint64{waves}}
			stress(recording{counters: counterPlan{gpus: []gpuCounters{{forCollector: set}}}})
		}
		stress(recording{pcs: pcPlan{samplers: []wire.Sampler{pcs}}})
	})
}
