//go:build cupti && linux && cgo

package trials

import (
	"bytes"
	"context"
	"math/rand/v2"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
)

// serve answers the same requests every time. One in five has long kernels.
func (g *gpu) serve() time.Duration {
	began, random := time.Now(), rand.New(rand.NewPCG(1, 2))
	for range 6000 {
		request, kernels, each := "decode", 20, 20*time.Microsecond
		if random.IntN(5) == 0 {
			request, kernels, each = "prefill", 10, 200*time.Microsecond
		}
		pprof.Do(context.Background(), pprof.Labels("request", request), func(context.Context) {
			for range kernels {
				g.stream.Launch(g.spin, 1, 1, uint64(each))
			}
			g.stream.Synchronize()
		})
	}
	return time.Since(began)
}

// BenchmarkEstimate reports the error of a duty cycle's totals against those of a
// full recording, and the time that the requests take under each.
func BenchmarkEstimate(b *testing.B) {
	g := mustOpenGPU(b)
	measure := func(a *profiler.Aggregate, err error) (map[string]int64, time.Duration) {
		require.NoError(b, err)
		took := g.serve()
		stats, err := a.Stop()
		require.NoError(b, err)
		require.True(b, stats.Lost.Complete(), "%+v", stats)
		var profile bytes.Buffer
		_, err = a.WriteTo(&profile)
		require.NoError(b, err)
		b.Logf("recorded %v of %v", stats.Duration, took)
		return conformance.Totals(b, &profile, "kernel_time", "request"), took
	}
	exact, full := measure(openProfiler().StartAggregate(profiler.Config{}))
	idle := g.serve()
	for b.Loop() {
		estimate, took := measure(openProfiler().StartEstimate(profiler.Config{},
			profiler.DutyCycle{Budget: 0.1, Window: 10 * time.Millisecond}))
		percent := func(got, want int64) float64 { return 100 * float64(got-want) / float64(want) }
		b.Logf("errors: decode %+.1f%%, prefill %+.1f%%, both %+.1f%%; the requests took %+.1f%% longer, "+
			"and %+.1f%% when all were recorded",
			percent(estimate["decode"], exact["decode"]), percent(estimate["prefill"], exact["prefill"]),
			percent(estimate["decode"]+estimate["prefill"], exact["decode"]+exact["prefill"]),
			percent(int64(took), int64(idle)), percent(int64(full), int64(idle)))
	}
	b.ReportMetric(0, "ns/op")
}

// TestEstimateOfLongKernels compares estimates with a full recording of the same kernels, which
// are five times as long as the window. It takes about 15 s, on a GPU if there is one.
func TestEstimateOfLongKernels(t *testing.T) {
	switch {
	case testing.Short():
		t.Skip("skipped: it runs in real time")
	case !gputest.HasGPU():
		gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) { estimateLongKernels(t) })
	case gputest.InChild(t):
		estimateLongKernels(t)
	}
}

func estimateLongKernels(t *testing.T) {
	const kernel, kernels, estimates = 20 * time.Millisecond, 100, 6
	p := openProfiler()
	g, err := openGPU()
	require.NoError(t, err)
	measure := func(a *profiler.Aggregate, err error) *profile.Profile {
		require.NoError(t, err)
		for range kernels {
			g.stream.Launch(g.spin, 1, 1, uint64(kernel))
			g.stream.Synchronize()
		}
		stats, err := a.Stop()
		require.NoError(t, err)
		require.True(t, stats.Lost.Complete(), "%+v", stats)
		var file bytes.Buffer
		_, err = a.WriteTo(&file)
		require.NoError(t, err)
		parsed, err := profile.Parse(&file)
		require.NoError(t, err)
		return parsed
	}
	full := measure(p.StartAggregate(profiler.Config{}))
	require.Len(t, full.Sample, 1)
	truth := time.Duration(full.Sample[0].Value[0])

	var sum time.Duration
	held, bounded := 0, 0
	for range estimates {
		estimate := measure(p.StartEstimate(profiler.Config{}, profiler.DutyCycle{Budget: 0.3, Window: kernel / 5}))
		i := conformance.StatedInterval(t, estimate, "kernel_time")
		t.Logf("%.0f%% of the true %v: %q", 100*float64(i.Estimate)/float64(truth), truth, estimate.Comments[:2])
		sum += i.Estimate
		if i.Holds(truth) {
			held++
		}
		if i.Bounded {
			bounded++
		}
	}
	// The windows are placed at random, so these leave room for bad luck.
	assert.InEpsilon(t, float64(truth), float64(sum/estimates), 0.35)
	assert.GreaterOrEqual(t, held, estimates-2)
	assert.Positive(t, bounded)
	require.NoError(t, g.Err())
}
