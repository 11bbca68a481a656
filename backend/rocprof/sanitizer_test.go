//go:build rocm && linux && cgo

package rocprof

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof/internal/tables"
	"github.com/gpuprof/gpuprof/internal/gputest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestCollectorUnderSanitizers(t *testing.T) {
	gputest.Stress(t, "rocm", func(t *testing.T, run func([]byte, ...string)) {
		r := describe(tables.ABI.Latest(), nil)
		filter, err := tracing.ParseFilter("kernel,marker,module,runtime")
		require.NoError(t, err)
		calls, err := r.resolve(filter)
		require.NoError(t, err)
		trace, err := r.resolve(filter.With("rocm.correlation_id_retirement"))
		require.NoError(t, err)
		p, err := r.plan(trace, calls, true)
		require.NoError(t, err)
		const firstGPU = 0x5101
		run(slices.Concat(gputest.Bytes(r.layout()), gputest.Bytes(p), gputest.Bytes(&service{agent: firstGPU})), "DOUBLE_ROCPROFILER_RELEASE=1.0-develop")
	})
}
