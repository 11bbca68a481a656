//go:build cupti && linux && cgo

package collector_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti/collector"
	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestWatchCaptures(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, err := profiler.Open(profiler.Options{WatchCaptures: true})
		require.NoError(t, err)
		_, q := setUp(t)
		for range 3 {
			graph := conformance.CaptureLayers(t.Context(), q)
			conformance.CheckLayers(t, record(t, p, "kernel", func() {
				profiler.Do(t.Context(), "replay", func(context.Context) { graph() })
			}), 1, true)
		}

		q.Push("from before")
		trace := record(t, p, "", func() {
			q.Launch(1, 1, 0)
			_, err := profiler.Open(profiler.Options{WatchCaptures: true})
			assert.NoError(t, err)
		})
		q.Pop()
		assert.Equal(t, "from before", conformance.Regions(trace.In(tracing.Kernel)[0].Origin))
		assert.Nil(t, record(t, p, "", func() { q.Launch(1, 1, 0) }).In(tracing.Kernel)[0].Origin)
	})
}

func TestAPanicBetweenRecordingsCostsOnlyCaptures(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		_, err := profiler.Open(profiler.Options{WatchCaptures: true})
		require.NoError(t, err)
		p, q := setUp(t)
		older := captureInRange(q)
		collector.PanicInTheWatcher()
		trace := record(t, p, "", older)
		assert.Len(t, trace.In(tracing.Kernel), 2)
		require.Len(t, trace.Stats.Notices, 1)
		assert.Contains(t, trace.Stats.Notices[0], "out of range")
		assert.NotNil(t, record(t, p, "", captureInRange(q)).In(tracing.Kernel)[0].Capture)
	})
}

func TestWatchCapturesNeedsCUPTIFree(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		p, q := setUp(t)
		other := gputest.NewFloor(t, p.Info().Library)
		other.Do(t, "start")
		_, err := profiler.Open(profiler.Options{WatchCaptures: true})
		require.ErrorIs(t, err, profiler.ErrBusy)
		other.Do(t, "stop")

		rec, err := p.Start(profiler.Config{Output: io.Discard})
		require.NoError(t, err)
		_, err = profiler.Open(profiler.Options{WatchCaptures: true})
		require.NoError(t, err, "a recording of ours is no obstacle")
		q.Push("never heard to end")
		_, err = rec.Stop()
		require.NoError(t, err)
		q.Pop()
		assert.Nil(t, record(t, p, "", func() { q.Launch(1, 1, 0) }).In(tracing.Kernel)[0].Origin)
		assert.NotNil(t, record(t, p, "", captureInRange(q)).In(tracing.Kernel)[0].Capture)
	})
}

func TestUpdatedGraph(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		launch := func(region string, blocks int) func() {
			return func() { profiler.Do(t.Context(), region, func(context.Context) { q.Launch(blocks, 1, 0) }) }
		}
		got := map[uint32]string{}
		for _, k := range record(t, p, "", func() {
			graph := q.stream.Capture(launch("first", 1))
			q.stream.Replay(graph)
			q.stream.Update(graph, launch("second", 2))
			q.stream.Replay(graph)
		}).In(tracing.Kernel) {
			got[k.Grid[0]] = conformance.Regions(k.Capture)
		}
		want := map[uint32]string{1: "first", 2: "second"}
		if p.Info().Version < "13" {
			want[2] = "first" // nothing tells of the update
		}
		assert.Equal(t, want, got)
	})
}

func TestOriginsThroughGo(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		defer origin.FallBack()()
		p, q := setUp(t)
		trace := conformance.Record(t, p, profiler.Config{Stacks: true}, func() {
			graph := conformance.CaptureLayers(t.Context(), q)
			profiler.Do(t.Context(), "replay", func(context.Context) { graph() })
		})
		conformance.CheckLayers(t, trace, 1, true)
		assert.Contains(t, trace.Stats.Notices, origin.Notices()[0].Text)
	})
}
