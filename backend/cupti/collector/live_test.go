//go:build cupti && linux && cgo

package collector_test

import (
	"context"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/profiler/gpubench"
	"github.com/gpuprof/gpuprof/profiler/gpuhttp"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// withOneCUPTI is for a test of what no release changes.
func withOneCUPTI(t *testing.T, test func(*testing.T)) {
	if !gputest.HasGPU() {
		gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) { test(t) })
	} else if gputest.InChild(t) {
		test(t)
	}
}

func TestLiveDumpThatTimesOut(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		double.Fail("cuptiActivityFlushAll", 0)
		f, err := p.StartFlightRecorder(profiler.Config{StopTimeout: 500 * time.Millisecond}, profiler.Window{})
		require.NoError(t, err)
		double.Fail("cuptiActivityFlushAll", gputest.Block)
		q.Launch(1, 1, 0)
		q.Synchronize()
		trace := conformance.Dump(t, f)
		assert.Equal(t, tracing.Loss{Unknown: true}, trace.Stats.Lost)
		assert.Contains(t, strings.Join(trace.Stats.Notices, " "), "StopTimeout")
		assert.Len(t, conformance.Launches(trace), 1)

		var waiting sync.WaitGroup
		waiting.Go(func() { // overlaps with Stop
			_, err := f.WriteTo(io.Discard)
			assert.NoError(t, err)
		})
		double.Fail("cuptiActivityFlushAll", 0)
		stats, err := f.Stop()
		require.NoError(t, err)
		waiting.Wait()
		assert.Zero(t, stats.Lost, "the doubt was only the dump's")
		assert.Len(t, conformance.Dump(t, f).In(tracing.Kernel), 1)
	})
}

func TestLiveHandler(t *testing.T) {
	withOneCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		server := httptest.NewServer(&gpuhttp.Handler{Profiler: p})
		defer server.Close()
		var load sync.WaitGroup
		defer load.Wait()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		load.Go(func() {
			q := q.newQueue()
			defer q.Close()
			pprof.Do(ctx, pprof.Labels("tenant", "a"), func(ctx context.Context) {
				for ctx.Err() == nil {
					q.Spin(time.Millisecond)
					q.Synchronize()
				}
			})
		})
		get := func(query string) io.Reader {
			response, err := server.Client().Get(server.URL + query)
			require.NoError(t, err)
			t.Cleanup(func() { _ = response.Body.Close() })
			require.Equal(t, http.StatusOK, response.StatusCode)
			return response.Body
		}
		assert.Positive(t, conformance.Totals(t, get("?seconds=0.2"), "kernel_time", "tenant")["a"])
		trace := tracetest.Read(t, get("?seconds=0.2&format=gpuprof"))
		assert.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
		require.NotEmpty(t, trace.In(tracing.Kernel))
		origin := trace.In(tracing.Kernel)[0].Origin
		require.NotNil(t, origin)
		assert.NotEmpty(t, origin.Stack)
	})
}

func TestLiveBenchmarkHelper(t *testing.T) {
	withOneCUPTI(t, func(t *testing.T) {
		const spin = 40 * time.Millisecond
		require.NoError(t, flag.Set("test.benchtime", "5x"))
		g := openGPU(t)
		for name, loop := range map[string]func(b *testing.B, op func(), q *queue){
			"Loop": func(b *testing.B, op func(), _ *queue) {
				gpubench.Measure(b)
				for b.Loop() {
					op()
				}
			},
			"N": func(b *testing.B, op func(), q *queue) {
				stop := gpubench.Measure(b)
				for range b.N {
					op()
				}
				stop()
				q.Transfer(64)
			},
		} {
			result := testing.Benchmark(func(b *testing.B) {
				q := g.newQueue()
				defer q.Close()
				replay := q.Capture(3)
				replay()
				q.Spin(0) // its first launch loads it
				q.Synchronize()
				loop(b, func() {
					replay()
					q.Spin(spin)
				}, q)
			})
			t.Log(result)
			require.Equal(t, 5, result.N, name)
			assert.EqualValues(t, 2, result.Extra["launches/op"], name)
			assert.EqualValues(t, 4, result.Extra["kernels/op"], name)
			assert.InEpsilon(t, float64(spin), result.Extra["gpu-ns/op"], 0.05, name)
			assert.Less(t, float64(result.NsPerOp()), result.Extra["gpu-ns/op"]/2,
				"%s: ns/op has the wait for queued work", name)
		}
		require.NoError(t, g.Err())
	})
}
