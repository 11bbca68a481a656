//go:build cupti && linux && cgo

package collector_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// eachForm runs test under each CUPTI, and with short records.
func eachForm(t *testing.T, test func(*testing.T)) {
	gputest.EachCUPTI(t, test)
	gputest.WithShortRecords(t, test)
}

func TestShortRecordsStayOurs(t *testing.T) {
	gputest.WithShortRecords(t, func(t *testing.T) {
		p, q := setUp(t)
		other := gputest.NewFloor(t, p.Info().Library)
		launch := func() {
			q.Launch(1, 1, 0)
			q.Synchronize()
		}
		other.Do(t, "start") // whole records come first
		launch()
		other.Do(t, "stop")
		trace := record(t, p, "kernel,overhead", func() {
			assert.Error(t, other.Try("take_buffers"))
			launch()
			q.ReloadModule()
		})
		assert.Len(t, trace.In(tracing.Kernel), 1)
		assert.Equal(t, tracing.Loss{}, trace.Stats.Lost)
		assert.Empty(t, trace.Stats.Notices)
		require.NotEmpty(t, trace.In(tracing.Overhead))

		_, err := p.Start(profiler.Config{Output: io.Discard, Trace: conformance.Filter(t, "kernel,cuda.stream")})
		require.ErrorIs(t, err, profiler.ErrUnsupported)
		assert.ErrorContains(t, err, "cuda.stream: it has no short records")

		config := sampling(tracing.PCSampling{})
		config.Output = io.Discard
		_, err = p.Start(config)
		require.ErrorIs(t, err, profiler.ErrUnsupported)

		require.NoError(t, os.Unsetenv(gputest.ShortVariable))
		assert.Len(t, record(t, p, "", launch).In(tracing.Kernel), 1, "there is no way back")
	})
}

func TestShortRecordsWithoutLayouts(t *testing.T) {
	t.Setenv(gputest.ShortVariable, "1")
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		double.Proc("double_hide_layouts").Call()
		var trace tracetest.Trace
		rec, err := p.Start(profiler.Config{OnBatch: trace.Add})
		require.NoError(t, err)
		q.Launch(1, 1, 0)
		stats, err := rec.Stop()
		require.NoError(t, err)
		assert.Empty(t, trace.In(tracing.Kernel))
		assert.True(t, stats.Lost.Unknown)
		assert.Contains(t, strings.Join(stats.Notices, " "), "did not have the fields")
	})
}

func TestShortRecordsInAnEarlierClientsBuffer(t *testing.T) {
	t.Setenv(gputest.ShortVariable, "1")
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		other := gputest.NewFloor(t, p.Info().Library)
		other.Do(t, "start")
		q.Launch(1, 1, 0)
		double.Fail("cuptiActivityFlushAll", 999)
		require.Error(t, other.Try("stop"))
		double.Fail("", 0)
		succeeds(t, double.Library, "cuptiUnsubscribe", 1)
		trace := record(t, p, "", func() { q.Mark("lost") })
		assert.True(t, trace.Stats.Lost.Unknown)
		assert.Contains(t, strings.Join(trace.Stats.Notices, " "), "an earlier profiler's buffer")
	})
}

func TestShortRecordsOfOtherReleases(t *testing.T) {
	t.Setenv(gputest.ShortVariable, "true")
	for name, version := range map[string]int{"older": gputest.CUPTI130, "newer": gputest.CUPTIFuture} {
		t.Run(name, func(t *testing.T) {
			gputest.WithDouble(t, version, func(t *testing.T, _ gputest.Double) {
				p, q := setUp(t)
				trace := record(t, p, "kernel,cuda.stream", func() { q.Launch(1, 1, 0) })
				assert.Len(t, trace.In(tracing.Kernel), 1)
				assert.Contains(t, strings.Join(trace.Stats.Notices, " "), gputest.ShortVariable+" has no effect")
			})
		})
	}
}

func TestShortRecordsMisspelt(t *testing.T) {
	t.Setenv(gputest.ShortVariable, "yes")
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		_, err := profiler.Start(profiler.Config{Output: io.Discard})
		require.ErrorIs(t, err, profiler.ErrInvalidConfig)
		assert.ErrorContains(t, err, gputest.ShortVariable+` is "yes"`)
	})
}
