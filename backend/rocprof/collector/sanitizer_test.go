//go:build rocm && linux && cgo

package collector

import (
	"os"
	"path/filepath"
	"slices"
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
		p.ThreadTrace = true
		const firstGPU, waves = 0x5101, 101
		definitions := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(definitions, "counter_defs.yaml"), nil, 0o600))
		pcs := newSampler(r, firstGPU,
			library.Offer{Method: rocprof.PCSamplingMethodStochastic, Unit: rocprof.PCSamplingUnitCycles}, 1024)
		stress := func(sampled bool) {
			set := wire.CounterSet{Agent: firstGPU, Count: 1, Sampled: sampled, IDs: [wire.MaxCounters]uint64{waves}}
			input := slices.Concat(wire.Bytes(layoutOf(r)), wire.Bytes(*p), wire.Bytes(wire.Service{Agent: firstGPU}),
				wire.Bytes(set), wire.Bytes(pcs))
			run(input, "DOUBLE_ROCPROFILER_RELEASE=1.0-develop", library.DefinitionsVariable+"="+definitions,
				library.BetaVariable+"=1")
		}
		stress(false)
		p.ThreadTrace, p.Counters = false, true
		p.Counting = wire.Counting{Period: 1e6, Launches: 100, Choosing: true, Restarts: true}
		stress(false)
		stress(true)
		p.Counters, p.PCSampling = false, true
		stress(false)
	})
}
