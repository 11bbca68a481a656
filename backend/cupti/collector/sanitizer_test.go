//go:build cupti && linux && cgo

package collector

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestCollectorUnderSanitizers(t *testing.T) {
	gputest.Stress(t, "double", func(t *testing.T, run func([]byte, ...string)) {
		for _, version := range []uint32{gputest.CUPTI128, gputest.CUPTI129, gputest.CUPTI132} {
			view, err := tables.ViewOf(version)
			require.NoError(t, err)
			r := release.Describe(view, version, nil)
			filter, err := tracing.ParseFilter("kernel,marker,sync,driver")
			require.NoError(t, err)
			calls, err := r.Resolve(filter)
			require.NoError(t, err)
			trace, err := r.Resolve(filter.With(tracing.Overhead))
			require.NoError(t, err)
			b := newBuilder(r)
			require.NoError(t, b.addTrace(trace))
			require.NoError(t, b.addListener(calls))
			env := []string{fmt.Sprint("DOUBLE_CUPTI_VERSION=", version), "NVTX_INJECTION64_PATH="}
			if version == gputest.CUPTI132 {
				short := builder{r, new(*b.plan)}
				require.NoError(t, short.shorten())
				run(short.plan.Bytes(), env...)
				require.NoError(t, b.addPCSampling(&tracing.PCSampling{PCsPerDrain: 5}))
			}
			run(b.plan.Bytes(), env...)
		}
	})
}
