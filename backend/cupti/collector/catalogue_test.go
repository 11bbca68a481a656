//go:build cupti && linux && cgo

package collector_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/collector"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestCountersNeedOpen(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI129, func(t *testing.T, _ gputest.Double) {
		_, err := collector.Backend().Counters(0)
		require.ErrorContains(t, err, "call Open first")
	})
}

func TestCatalogueOfAGPU(t *testing.T) {
	gputest.NeedGPU(t)
	if !gputest.InChild(t) {
		return
	}
	require.NoError(t, collector.Backend().Open(backend.Reservation{}))
	list, err := collector.Backend().Counters(0)
	require.NoError(t, err)
	assert.Greater(t, len(list), 1000)
	passes, err := collector.Backend().Passes(0, []string{"sm__ctas_launched", tracing.Occupancy})
	require.NoError(t, err)
	assert.Positive(t, passes)
}

// A real GPU either is served by the Event and Metric API or says that it is not, whatever the release.
// The test is here because this package's tests are the ones that go to a GPU machine.
func TestLegacyOnGPU(t *testing.T) {
	gputest.NeedGPU(t)
	gputest.EachCUPTI(t, func(t *testing.T) {
		domains, err := cupti.Device(0).EventDomains()
		if err != nil {
			assert.ErrorIs(t, err, backend.ErrUnsupported)
			_, err = cupti.EventID(67108865).Scope()
			assert.ErrorIs(t, err, backend.ErrUnsupported)
			return
		}
		require.NotEmpty(t, domains)
		info, err := cupti.Device(0).EventDomainInfo(domains[0])
		require.NoError(t, err)
		assert.Positive(t, info.TotalInstances)
		events, err := domains[0].Events()
		require.NoError(t, err)
		_, err = events[0].Scope()
		assert.NoError(t, err)
	})
}
