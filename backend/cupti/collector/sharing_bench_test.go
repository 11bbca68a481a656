//go:build cupti && linux && cgo

package collector_test

import (
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
)

// BenchmarkSubscribers reports the time of a launch with two and with eight recordings, over
// that with one. The set-ups take short turns in a random order, since the host's speed drifts.
func BenchmarkSubscribers(b *testing.B) {
	gputest.NeedGPU(b)
	const launches = 20_000
	g := openGPU(b)
	start := func(recordings int) (stop func()) {
		var running []*profiler.Recording
		for range recordings {
			rec, err := profiler.Start(profiler.Config{Output: io.Discard})
			require.NoError(b, err)
			running = append(running, rec)
		}
		return func() {
			for _, rec := range running {
				stats, err := rec.Stop()
				require.NoError(b, err)
				require.True(b, stats.Lost.Complete(), "%+v", stats)
			}
		}
	}
	defer start(1)()
	g.launchFrom(1, launches)

	var alone, withTwo, withEight []float64
	for b.Loop() {
		others, times := []int{0, 1, 7}, make([]float64, 3)
		for _, i := range rand.Perm(len(others)) {
			stop := start(others[i])
			g.launchFrom(1, launches/4) // the buffers grow to suit the pace
			times[i] = g.launchFrom(1, launches)
			stop()
		}
		alone = append(alone, times[0])
		withTwo = append(withTwo, times[1]/times[0])
		withEight = append(withEight, times[2]/times[0])
	}
	b.ReportMetric(median(alone), "ns/op")
	b.ReportMetric(median(withTwo), "two/one")
	b.ReportMetric(median(withEight), "eight/one")
	require.NoError(b, g.Err())
}
