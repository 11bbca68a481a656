//go:build cupti && linux && cgo

package collector_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestCUPTI129StopsTracingBeforeGraphsOverlap(t *testing.T) {
	for name, c := range map[string]struct{ recording, firstGraph, secondGraph, gaveUp bool }{
		"two graphs":            {recording: true, firstGraph: true, secondGraph: true},
		"a graph, then kernels": {recording: true, firstGraph: true},
		"kernels, then a graph": {recording: true, secondGraph: true},
		"between recordings":    {firstGraph: true, secondGraph: true},
		"after a forced flush":  {firstGraph: true, secondGraph: true, gaveUp: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gputest.WithDouble(t, gputest.CUPTI129, func(t *testing.T, double gputest.Double) {
				p, q := setUp(t)
				other := q.newQueue()
				defer other.Close()
				first, second := q.Capture(2), other.Capture(2)
				inTurn := record(t, p, "", func() {
					first()
					other.Capture(1) // a launch that is only captured overlaps with nothing
					q.Synchronize()
					second()
					q.Device.Synchronize()
					q.Launch(1, 1, 0)
				})
				require.True(t, inTurn.Stats.Lost.Complete(), "%+v", inTurn.Stats)
				require.Len(t, inTurn.In(tracing.Kernel), 5)

				q.Synchronize()
				if c.gaveUp {
					conformance.Record(t, p, profiler.Config{StopTimeout: time.Millisecond}, func() {
						q.Spin(200 * time.Millisecond)
					})
					q.Synchronize()
				}
				replay := first
				if !c.firstGraph {
					first = func() { q.Launch(1, 1, 0) }
				}
				if !c.secondGraph {
					second = func() { other.Launch(1, 1, 0) }
				}
				overlap := func() {
					first()
					second()
					require.Eventually(t,
						func() bool { return uint32(double.Proc("double_traces_kernels").Call()) == 0 },
						time.Minute, time.Millisecond)
					for range 1000 { // the double would not survive these
						other.Spin(10 * time.Microsecond)
						replay()
					}
				}
				if c.recording {
					stats := record(t, p, "", overlap).Stats
					assert.True(t, stats.Lost.Unknown)
					require.Len(t, stats.Notices, 1)
					assert.Contains(t, stats.Notices[0], "12.8 or 13")
				} else {
					overlap()
				}
				assert.GreaterOrEqual(t, q.Count(), 2*1001)

				_, err := p.Start(profiler.Config{Output: io.Discard})
				require.ErrorIs(t, err, profiler.ErrUnsupported)
				assert.ErrorContains(t, err, "GPUPROF_CUPTI_LIBRARY")
				assert.Len(t, record(t, p, "marker", func() { q.Mark("still recorded") }).Events, 1)
			})
		})
	}
}
