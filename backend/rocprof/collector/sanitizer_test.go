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
		p.threadTrace = true
		const firstGPU, waves = 0x5101, 101
		definitions := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(definitions, "counter_defs.yaml"), nil, 0o600))
		pcs := newSampler(r, firstGPU,
			library.Offer{Method: rocprof.PCSamplingMethodStochastic, Unit: rocprof.PCSamplingUnitCycles}, 1024)
		stress := func(sampled uint32) {
			set := &counterSet{agent: firstGPU, count: 1, sampled: sampled, ids: [256]uint64{waves}}
			run(slices.Concat(gputest.Bytes(layoutOf(r)), gputest.Bytes(p), gputest.Bytes(&service{agent: firstGPU}),
				gputest.Bytes(set), gputest.Bytes(&pcs)),
				"DOUBLE_ROCPROFILER_RELEASE=1.0-develop", library.DefinitionsVariable+"="+
					definitions, library.BetaVariable+"=1")
		}
		stress(0)
		p.threadTrace, p.counters, p.counting = false, true, counting{
			period: 1e6, launches: 100, choosing: true, restarts: true,
		}
		stress(0)
		stress(1)
		p.counters, p.pcSampling = false, true
		stress(0)
	})
}
