//go:build cupti && linux && cgo

package collector_test

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// requireRecovery shows that the last failure left nothing behind.
func requireRecovery(t *testing.T, p *profiler.Profiler, q *queue) {
	t.Helper()
	trace := record(t, p, "", func() { q.Launch(1, 1, 0) })
	require.Len(t, trace.In(tracing.Kernel), 1)
	require.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
}

func TestEachCallOfStartFails(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI128, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		for _, test := range []struct {
			function string
			result   cupti.Result
			class    error
			text     string
		}{
			// Only the first Start.
			{"cuptiActivityRegisterTimestampCallback", cupti.ErrorUnknown, profiler.ErrUnavailable, ""},
			{"cuptiSubscribe", cupti.ErrorNotInitialized, profiler.ErrUnavailable, "suits the driver"},
			{"cuptiSubscribe", cupti.ErrorInsufficientPrivileges, profiler.ErrPermission, "run as root"},
			{"cuptiGetVersion", cupti.ErrorUnknown, profiler.ErrUnavailable, ""},
			{"cuptiGetTimestamp", cupti.ErrorUnknown, profiler.ErrUnavailable, ""},
			{"cuptiSetThreadIdType", cupti.ErrorNotSupported, profiler.ErrUnavailable, ""},
			{"cuptiActivityRegisterCallbacks", cupti.ErrorOutOfMemory, profiler.ErrUnavailable, "free some memory"},
			{"cuptiEnableCallback", cupti.ErrorUnknown, profiler.ErrUnavailable, ""},
			{"cuptiActivityEnable", cupti.ErrorNotCompatible, profiler.ErrUnsupported, "(cuda.memcpy)"},
		} {
			double.Fail(test.function, uint32(test.result))
			_, err := p.Start(profiler.Config{Output: io.Discard})
			require.ErrorIs(t, err, test.class, test.function)
			assert.ErrorContains(t, err, test.function)
			assert.ErrorContains(t, err, test.result.String())
			assert.ErrorContains(t, err, test.text)
			double.Fail("", 0)
			requireRecovery(t, p, q)
		}

		for _, c := range []profiler.Config{
			{Output: io.Discard, Trace: conformance.Filter(t, "kernel,cuda.device_attribute")},
			{Output: io.Discard, Trace: conformance.Filter(t, "cuda.graph_trace")},
			{Output: io.Discard, ThreadTrace: []tracing.ThreadTrace{{Kernel: "."}}},
			{OnCall: func(tracing.Call) {}, Calls: conformance.Filter(t, "overhead")},
		} {
			_, err := p.Start(c)
			require.ErrorIs(t, err, profiler.ErrUnsupported)
			requireRecovery(t, p, q)
		}
	})
}

func TestAFaultMakesTheLossUnknown(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		for cause, fault := range map[string]func(){
			"cuptiActivityFlushAll":             func() { double.Fail("cuptiActivityFlushAll", 999) },
			"cuptiActivityGetNextRecord":        func() { double.Fail("cuptiActivityGetNextRecord", 21) },
			"cuptiActivityGetNumDroppedRecords": func() { double.Fail("cuptiActivityGetNumDroppedRecords", 999) },
			"the double gave up":                func() { double.Proc("double_die").Call() },
			"stopped calling back":              func() { double.Proc("cuptiUnsubscribe").Call(1) },
		} {
			stats := conformance.Record(t, p, profiler.Config{StopTimeout: 50 * time.Millisecond}, func() {
				q.Launch(1, 1, 0)
				fault()
			}).Stats
			assert.True(t, stats.Lost.Unknown, cause)
			assert.Contains(t, strings.Join(stats.Notices, "\n"), cause)
			double.Fail("", 0)
			double.Proc("cuptiActivityFlushAll").Call(1)
			requireRecovery(t, p, q)
		}
	})
}

func TestStopOutlastsABlockedLibrary(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		var trace tracetest.Trace
		rec, err := p.Start(profiler.Config{OnBatch: trace.Add, StopTimeout: time.Millisecond})
		require.NoError(t, err)
		double.Fail("cuptiActivityFlushAll", gputest.Block)
		q.Launch(1, 1, 0)
		stats, err := rec.Stop()
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		trace.Check(t, stats)
		assert.Equal(t, tracing.Loss{Untimed: 1, Unknown: true}, stats.Lost)

		_, err = p.Start(profiler.Config{Output: io.Discard})
		require.ErrorIs(t, err, profiler.ErrBusy)
		double.Fail("", 0)
		require.Eventually(t, func() bool {
			rec, err = p.Start(profiler.Config{Output: io.Discard})
			return err == nil
		}, time.Minute, 10*time.Millisecond)
		_, err = rec.Stop()
		require.NoError(t, err)
		requireRecovery(t, p, q)
	})
}

// Behind a long kernel, every record waits in a buffer until there are no more.
func TestMoreWorkQueuedThanTheBuffersHold(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		const nodes, replays = 1000, 150
		p, q := setUp(t)
		replay := q.Capture(nodes)
		stats := conformance.Record(t, p, profiler.Config{StopTimeout: time.Millisecond}, func() {
			q.Spin(time.Hour)
			for range replays {
				replay()
			}
		}).Stats
		assert.Positive(t, stats.Lost.Dropped)
		assert.EqualValues(t, 1+nodes*replays, stats.Lost.Dropped+stats.Lost.Untimed)
		assert.Contains(t, strings.Join(stats.Notices, "\n"), "CUPTI dropped records")
	})
}

func TestBuffersFollowThePaceOfWork(t *testing.T) {
	for version, smallest := range map[int]uint32{gputest.CUPTI128: 2 << 10, gputest.CUPTI132: 64 << 10} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			gputest.WithDouble(t, version, func(t *testing.T, double gputest.Double) {
				p, q := setUp(t)
				launched := 0
				launchUntil := func(size uint32, atOnce int) {
					deadline := time.Now().Add(time.Minute)
					for uint32(double.Proc("double_buffer_size").Call()) != size {
						require.True(t, time.Now().Before(deadline), "no buffer of %d bytes was lent", size)
						for range atOnce {
							q.Launch(1, 1, 0)
						}
						launched += atOnce
						require.Zero(t, uint32(double.Proc("double_skips_zeroing").Call()),
							"another profiler's buffers would not be zeroed")
						time.Sleep(20 * time.Millisecond) // this sets the pace
					}
				}
				trace := record(t, p, "", func() {
					launchUntil(smallest, 1)
					launchUntil(256<<10, 4000)
					launchUntil(smallest, 1)
				})
				assert.Len(t, trace.In(tracing.Kernel), launched)
			})
		})
	}
}

func TestWorkNeverPrecedesItsLaunch(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		skew := -10 * time.Second
		double.Proc("double_skew").Call(uintptr(skew))
		trace := record(t, p, "", func() { q.Spin(time.Millisecond) })
		kernel := trace.In(tracing.Kernel)[0]
		assert.Equal(t, conformance.Launches(trace)[kernel.Correlation].Start, kernel.Start)
		assert.EqualValues(t, time.Millisecond, kernel.End-kernel.Start)
	})
}

func TestCorrelationIDsWrap(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		trace := record(t, p, "", func() {
			for range 10 {
				double.Proc("double_skip").Call(1<<30 - 1000)
				q.Launch(1, 1, 0)
				q.Synchronize()
				double.Proc("cuptiActivityFlushAll").Call(0)
			}
		})
		kernels, launches := trace.In(tracing.Kernel), conformance.Launches(trace)
		require.Len(t, kernels, 10)
		for _, k := range kernels {
			assert.NotNil(t, launches[k.Correlation])
		}
		assert.Greater(t, kernels[9].Correlation, uint64(2*math.MaxUint32))
		assert.True(t, trace.Stats.Lost.Complete())
	})
}

func TestAProfilerThatDoesNotStopReplaysNoOtherKernel(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		double.Fail("cuptiRangeProfilerStop", 999)
		c := profiler.Config{
			Counters:    tracing.KernelCounters{Names: []string{blocksLaunched}, Launches: 1},
			StopTimeout: time.Millisecond,
		}
		stats := conformance.Record(t, p, c, func() {
			q.Launch(1, 1, 0)
			q.Launch(1, 1, 0)
			q.Synchronize()
		}).Stats
		assert.Equal(t, tracing.DomainStats{Events: 2}, stats.Domains[tracing.Kernel])
	})
}

func TestChipsThatCannotSampleByTime(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, _ := setUp(t)
		for _, chip := range []string{"TU104", "GA100"} {
			double.Proc("double_rename_chip").Call(uintptr(unsafe.Pointer(unsafe.StringData(chip + "\x00"))))
			_, err := p.Start(profiler.Config{
				Output: io.Discard, SampleCounters: tracing.CounterSampling{Names: []string{blocksLaunched}},
			})
			require.ErrorIs(t, err, profiler.ErrUnsupported)
			assert.ErrorContains(t, err, chip)
		}
	})
}

func TestNamesOfAnyLength(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		p, q := setUp(t)
		names := []string{"", "\xff\n\x1b[2J", strings.Repeat("n", 64<<10)}
		for i := range 10_000 { // more than there are slots
			names = append(names, "request "+strconv.Itoa(i))
		}
		var got []string
		for _, e := range record(t, p, "marker", func() {
			for _, name := range names {
				q.Mark(name)
			}
		}).Events {
			got = append(got, e.Name)
		}
		assert.True(t, slices.Equal(names, got))
	})
}
