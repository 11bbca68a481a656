//go:build rocm && linux && cgo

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

// In these tests the double aborts where the SDK would block a queue for ever.

func eachSerializing(t *testing.T, releases []string,
	test func(*testing.T, gputest.Double, *profiler.Profiler, profiler.Config)) {
	for name, c := range map[string]profiler.Config{
		"counters":      {Counters: tracing.KernelCounters{Names: []string{"SQ_WAVES"}}},
		"thread trace":  {ThreadTrace: []tracing.ThreadTrace{{Kernel: "."}}},
		"serialise all": {ThreadTrace: []tracing.ThreadTrace{{Kernel: ".", SerializeAll: true}}},
	} {
		if testing.Short() && name != "thread trace" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			eachDouble(t, releases, func(t *testing.T, double gputest.Double) {
				p, err := reserveFor(c)
				require.NoError(t, err)
				test(t, double, p, c)
			})
		})
	}
}

func TestABusyProgramIsNotBlocked(t *testing.T) {
	eachSerializing(t, []string{"0.6", "1.0"},
		func(t *testing.T, double gputest.Double, p *profiler.Profiler, c profiler.Config) {
			q := startHIP(t)
			double.Proc("double_busy").Call(1)
			for range 2 {
				trace := conformance.Record(t, p, c, func() { q.Launch(1, 1, 0) })
				assert.Equal(t, 1, len(trace.ThreadTraces)+len(trace.In(tracing.Kernel)[0].Counters))
			}
		})
}

func TestKernelsOfAnEarlierRecordingComeFirst(t *testing.T) {
	eachSerializing(t, []string{"1.0"}, func(t *testing.T, _ gputest.Double, p *profiler.Profiler, c profiler.Config) {
		q := startHIP(t)
		conformance.Record(t, p, profiler.Config{StopTimeout: time.Millisecond}, func() {
			q.Spin(100 * time.Millisecond)
		})
		assert.Len(t, conformance.Record(t, p, c, func() { q.Launch(1, 1, 0) }).In(tracing.Kernel), 1)
	})
}

func TestAKernelThatGoesOnBarsCounters(t *testing.T) {
	eachDouble(t, []string{"1.0"}, func(t *testing.T, double gputest.Double) {
		c := profiler.Config{Output: io.Discard, Counters: tracing.KernelCounters{Names: []string{"SQ_WAVES"}}}
		p, err := reserveFor(c)
		require.NoError(t, err)
		q := startHIP(t)
		double.Proc("double_delay").Call(uintptr(time.Hour))
		conformance.Record(t, p, profiler.Config{StopTimeout: time.Millisecond}, func() { q.Launch(1, 1, 0) })
		_, err = p.Start(c)
		require.ErrorIs(t, err, profiler.ErrBusy)
		assert.ErrorContains(t, err, "start again")
	})
}

func TestStopWithTracedKernelsQueued(t *testing.T) {
	eachSerializing(t, []string{"0.6"},
		func(t *testing.T, double gputest.Double, p *profiler.Profiler, c profiler.Config) {
			q := startHIP(t)
			double.Proc("double_delay").Call(uintptr(time.Hour))
			c.StopTimeout = time.Millisecond
			trace := conformance.Record(t, p, c, func() {
				q.Launch(1, 1, 0)
				q.Launch(1, 1, 0)
			})
			assert.EqualValues(t, 2, trace.Stats.Lost.Untimed)
		})
}
