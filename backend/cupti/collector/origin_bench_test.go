//go:build cupti && linux && cgo

package collector_test

import (
	"context"
	"io"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/origin/origintest"
	"github.com/gpuprof/gpuprof/profiler"
)

// BenchmarkOrigin reports what three labels and a 20-frame stack add to a launch.
// Each iteration is a recording without stacks and one with, in which short runs
// with and without labels take turns. Use -benchtime 21x.
func BenchmarkOrigin(b *testing.B) {
	p, q := setUp(b)
	const launches = 500
	run := func(ctx context.Context) float64 {
		pprof.SetGoroutineLabels(ctx)
		defer q.Synchronize()
		began := time.Now()
		for range launches {
			q.Launch(1, 1, 0)
		}
		return float64(time.Since(began).Nanoseconds()) / launches
	}
	labelled := pprof.WithLabels(b.Context(),
		pprof.Labels("route", "/v1/generate", "tenant", "acme", "gpuprof_region", "request;decode"))
	measure := func(stacks bool) (plain, withLabels float64) {
		rec, err := p.Start(profiler.Config{Output: io.Discard, Stacks: stacks})
		require.NoError(b, err)
		var times [2][]float64
		origintest.Below(16, func() { // run and the launch are the other four frames
			for i := range 42 {
				times[i%2] = append(times[i%2], run([]context.Context{b.Context(), labelled}[i%2]))
			}
		})
		stats, err := rec.Stop()
		require.NoError(b, err)
		require.True(b, stats.Lost.Complete(), "%+v", stats)
		return median(times[0]), median(times[1])
	}
	figures := map[string][]float64{}
	for b.Loop() {
		plain, labels := measure(false)
		_, both := measure(true)
		for unit, value := range map[string]float64{
			"plain-ns": plain, "+labels-ns": labels - plain,
			"+both-ns": both - plain, "both/plain": both / plain,
		} {
			figures[unit] = append(figures[unit], value)
		}
	}
	for unit, values := range figures {
		b.ReportMetric(median(values), unit)
	}
	b.ReportMetric(0, "ns/op")
}
