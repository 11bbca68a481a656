//go:build cupti && linux && cgo

package collector_test

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestWholeGraphs(t *testing.T) {
	const filter = "kernel,cuda.graph_trace"
	eachForm(t, func(t *testing.T) {
		p, q := setUp(t)
		older := q.Capture(3)
		if version := p.Info().Version; version < "13.2" {
			_, err := p.Start(profiler.Config{Output: io.Discard, Trace: conformance.Filter(t, filter)})
			require.ErrorIs(t, err, profiler.ErrUnsupported, version)
			return
		}

		trace := record(t, p, filter, func() {
			graph := q.stream.Capture(func() {
				q.Spin(time.Millisecond)
				q.Spin(time.Millisecond)
			})
			profiler.Do(t.Context(), "decode", func(context.Context) {
				for range 5 {
					q.stream.Replay(graph)
				}
			})
			q.Launch(1, 1, 0)
			q.Synchronize()
		})
		require.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
		kernels := trace.In(tracing.Kernel)
		require.Len(t, kernels, 6)
		replays := 0
		for _, e := range kernels {
			if e.Name == conformance.EmptyKernel {
				continue
			}
			replays++
			assert.Equal(t, fmt.Sprint("graph ", e.Graph), e.Name)
			assert.GreaterOrEqual(t, time.Duration(e.End-e.Start), 1990*time.Microsecond)
			assert.Equal(t, "decode", conformance.Regions(e.Origin))
			assert.EqualValues(t, "cuGraphLaunch", conformance.Launches(trace)[e.Correlation].Operation)
		}
		assert.Equal(t, 5, replays)

		trace = record(t, p, filter, func() {
			older()
			older()
			q.Synchronize()
		})
		assert.Empty(t, trace.In(tracing.Kernel))
		assert.EqualValues(t, 2, trace.Stats.Lost.Untimed, "%+v", trace.Stats)
		assert.Equal(t, 6, q.Count())

		var inner *tracetest.Trace
		outer := record(t, p, filter, func() {
			older()
			c := profiler.Config{Trace: conformance.Filter(t, filter), StopTimeout: time.Millisecond}
			inner = conformance.Record(t, p, c, func() {
				graph := q.stream.Capture(func() { q.Launch(1, 1, 0) })
				q.stream.Replay(graph)
				older()
				q.Synchronize()
			})
		})
		assert.EqualValues(t, 1, inner.Stats.Lost.Untimed, "%+v", inner.Stats)
		assert.EqualValues(t, 2, outer.Stats.Lost.Untimed, "%+v", outer.Stats)
	})
}

// The kernels are so slow that a buffer of them would outlast StopTimeout, and the GPU is never idle.
func TestStoppingBesideAnotherRecordingWaitsOnlyForItsOwnWork(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		other, err := p.Start(profiler.Config{Output: io.Discard})
		require.NoError(t, err)
		q.Capture(2)()
		q.Synchronize()

		var done atomic.Bool
		var launcher sync.WaitGroup
		launched := make(chan struct{})
		launcher.Go(func() {
			q := q.newQueue()
			defer q.Close()
			for ; !done.Load(); time.Sleep(28 * time.Millisecond) { // this sets the pace
				q.Spin(30 * time.Millisecond)
				select {
				case launched <- struct{}{}:
				default:
				}
			}
			q.Synchronize()
		})
		trace := record(t, p, "", func() {
			for range 5 {
				<-launched
			}
		})
		done.Store(true)
		launcher.Wait()
		assert.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
		assert.GreaterOrEqual(t, len(trace.In(tracing.Kernel)), 4)
		_, err = other.Stop()
		require.NoError(t, err)
	})
}
