//go:build cupti && linux && cgo

package collector_test

import (
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
)

// BenchmarkSecondSubscriber reports the time of a launch with two recordings, over that with one.
// The host's speed drifts, so each time with two is set against those with one just before and after.
func BenchmarkSecondSubscriber(b *testing.B) {
	gputest.NeedGPU(b)
	const launches = 5000
	g := openGPU(b)
	q := g.newQueue()
	defer q.Close()
	timeLaunches := func() float64 {
		began := time.Now()
		for range launches {
			q.Launch(1, 1, 0)
		}
		q.Synchronize()
		return float64(time.Since(began).Nanoseconds()) / launches
	}
	start := func() (stop func()) {
		rec, err := profiler.Start(profiler.Config{Output: io.Discard})
		require.NoError(b, err)
		return func() {
			stats, err := rec.Stop()
			require.NoError(b, err)
			require.True(b, stats.Lost.Complete(), "%+v", stats)
		}
	}
	defer start()()

	var alone, ratios []float64
	timeLaunches()
	before := timeLaunches()
	for b.Loop() {
		stop := start()
		timeLaunches()
		withTwo := timeLaunches()
		// Stop waits for the last records. The launches go on meanwhile, so that their pace is steady.
		var stopped atomic.Bool
		go func() {
			defer stopped.Store(true)
			stop()
		}()
		for !stopped.Load() {
			timeLaunches()
		}
		after := timeLaunches()
		alone, ratios = append(alone, after), append(ratios, 2*withTwo/(before+after))
		before = after
	}
	b.ReportMetric(median(alone), "ns/op")
	b.ReportMetric(median(ratios), "two/one")
	require.NoError(b, g.Err())
}
