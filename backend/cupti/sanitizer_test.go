//go:build cupti && linux && cgo

package cupti

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestCollectorUnderSanitizers(t *testing.T) {
	gputest.Stress(t, "double", func(t *testing.T, run func([]byte, ...string)) {
		for _, version := range []uint32{gputest.CUPTI128, gputest.CUPTI129, gputest.CUPTI132} {
			view, err := viewOf(version)
			require.NoError(t, err)
			r := describe(view, version, nil)
			filter, err := tracing.ParseFilter("kernel,marker,sync,driver")
			require.NoError(t, err)
			calls, err := r.resolve(filter)
			require.NoError(t, err)
			trace, err := r.resolve(filter.With(tracing.Overhead))
			require.NoError(t, err)
			p, err := r.plan(trace, calls, false)
			require.NoError(t, err)
			env := []string{fmt.Sprint("DOUBLE_CUPTI_VERSION=", version), "NVTX_INJECTION64_PATH="}
			if version == gputest.CUPTI132 {
				short := *p
				require.NoError(t, r.shorten(&short))
				run(gputest.Bytes(&short), env...)
				require.NoError(t, r.planPCs(p, &tracing.PCSampling{PCsPerDrain: 5}))
			}
			run(gputest.Bytes(p), env...)
		}
	})
}
