package conformance

import (
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

func (s suite) graphCapturedBeforeStart(t *testing.T) {
	q := s.queue(t)
	replay := q.Capture(10)
	check := func() {
		trace := s.record(t, "", func() {
			for range 100 {
				replay()
			}
		})
		kernels, launches := trace.In(tracing.Kernel), Launches(trace)
		require.Equal(t, 1000, len(kernels))
		require.Len(t, launches, 100)
		nodes := map[uint64]int{}
		for _, k := range kernels {
			require.Equal(t, CountKernel, k.Name)
			require.NotNil(t, launches[k.Correlation])
			nodes[k.Node]++
		}
		if !slices.Contains(s.Info().Gaps, tracing.Graph) {
			assert.NotZero(t, kernels[0].Graph)
			assert.Len(t, nodes, 10)
		}
	}
	check()
	s.record(t, "", func() {})
	check()
	replay = q.Capture(10)
	s.record(t, "", func() {})
	check()
	assert.Equal(t, 3000, q.Count())
}

// graphsOnStreams has some threads replay graphs while others launch kernels.
func (s suite) graphsOnStreams(t *testing.T, replaying, launching int) {
	const nodes = 10
	each := 300
	if s.Real {
		each = 100_000
	}
	var started atomic.Int64
	rec, err := s.Start(profiler.Config{Output: io.Discard})
	require.NoError(t, err)
	s.spread(t, replaying+launching, func(q Queue) {
		if int(started.Add(1)) <= launching {
			for range each {
				q.Launch(1, 1, 0)
			}
			return
		}
		replay := q.Capture(nodes)
		for i := range each {
			if replay(); i%8 == 0 {
				q.Synchronize()
			}
		}
		assert.Equal(t, each*nodes, q.Count())
	})
	stats, err := rec.Stop()
	require.NoError(t, err)
	t.Logf("%+v", stats)
	assert.True(t, stats.Lost.Complete())
	assert.EqualValues(t, each*(launching+replaying*nodes), stats.Domains[tracing.Kernel].Events)
}

func (s suite) captureAcrossStartAndStop(t *testing.T) {
	q := s.queue(t)
	replay := q.CaptureAround(2, func() { assert.Empty(t, s.record(t, "", func() {}).Events) })
	replay()
	assert.Equal(t, 2, q.Count())
}
