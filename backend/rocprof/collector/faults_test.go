//go:build rocm && linux && cgo

package collector_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/collector"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// injected is a status that the backend has no other use for.
const injected = rocprof.StatusErrorAgentMismatch

// services has a recording for each way in which the SDK can be configured.
func services(t *testing.T) []profiler.Config {
	waves := []string{"SQ_WAVES"}
	return []profiler.Config{
		{Trace: conformance.Filter(t, everything+",rocm.correlation_id_retirement")},
		{Counters: tracing.KernelCounters{Names: waves}},
		{SampleCounters: tracing.CounterSampling{Names: waves, Period: time.Second}},
		{PCSampling: &tracing.PCSampling{}},
		{
			ThreadTrace: []tracing.ThreadTrace{
				{
					Kernel: ".", SerializeAll: true,
					Counters: []tracing.ThreadTraceCounter{{Name: "SQ_WAVES"}}, CounterPeriod: 1,
				},
			},
		},
		{ThreadTrace: []tracing.ThreadTrace{{Device: new(0)}}},
	}
}

func failCall(double gputest.Double, c gputest.ROCmCall) {
	double.Proc("double_fail_call").Call(uintptr(unsafe.Pointer(unsafe.StringData(c.Function+"\x00"))),
		uintptr(injected), uintptr(c.N))
}

func callsOf(double gputest.Double) string {
	text := make([]byte, 4096)
	return string(text[:uint32(double.Proc("double_calls").Call(uintptr(unsafe.Pointer(&text[0])),
		uintptr(len(text))))])
}

// workload is a program of three kernels, whose result is checked after each run.
type workload struct {
	*queue
	replay func()
	runs   int
}

func newWorkload(t *testing.T) *workload {
	q := startHIP(t)
	return &workload{queue: q, replay: q.Capture(3)}
}

func (w *workload) run(t *testing.T) {
	w.replay()
	w.runs++
	require.Equal(t, 3*w.runs, w.Count())
}

// summary is what a recording holds, and what it says that it lacks.
type summary struct {
	kernels, threadTraces int
	values                float64
	lost                  tracing.Loss
	notices               []string
}

// record runs the program whether or not the recording starts.
func (w *workload) record(t *testing.T, p *profiler.Profiler, c profiler.Config) (summary, error) {
	var file bytes.Buffer
	c.Output = &file
	rec, err := p.Start(c)
	w.run(t)
	if err != nil {
		return summary{}, err
	}
	_, err = rec.Stop()
	require.NoError(t, err)
	trace := tracetest.Read(t, &file)
	a := summary{
		kernels: len(trace.In(tracing.Kernel)), threadTraces: len(trace.ThreadTraces), lost: trace.Stats.Lost,
		notices: trace.Stats.Notices,
	}
	for _, e := range trace.Events {
		for _, v := range e.Counters {
			a.values += v.Value
		}
	}
	return a, nil
}

// resources are what a leak would add to.
type resources struct{ descriptors, threads, objects int }

func held(t *testing.T, double gputest.Double) resources {
	descriptors, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	h := resources{descriptors: len(descriptors), objects: int(uint32(double.Proc("double_objects").Call()))}
	names, err := filepath.Glob("/proc/self/task/*/comm")
	require.NoError(t, err)
	for _, file := range names {
		if name, err := os.ReadFile(file); err == nil && bytes.HasPrefix(name, []byte("gpuprof-")) {
			h.threads++
		}
	}
	return h
}

// eventually is for threads and goroutines, which end a moment after they are awaited.
func eventually(holds func() bool) bool {
	for i := 0; i < 10000 && !holds(); i++ {
		time.Sleep(time.Millisecond)
	}
	return holds()
}

func TestEachCallOfARecordingFails(t *testing.T) {
	for i, c := range services(t) {
		if testing.Short() && c.SampleCounters.Names == nil { // that one has the most threads
			continue
		}
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			gputest.WithROCmDouble(t, "1.0", func(t *testing.T, double gputest.Double) {
				p, err := reserveFor(c)
				require.NoError(t, err)
				w := newWorkload(t)
				double.Fail("", 0)
				clean, err := w.record(t, p, c)
				require.NoError(t, err)
				require.Equal(t, 3, clean.kernels)
				calls := gputest.ROCmCalls(callsOf(double), sweepDepth())
				require.NotEmpty(t, calls)
				before, goroutines, heap := held(t, double), runtime.NumGoroutine(), double.Proc("double_heap").Call()
				for _, call := range calls {
					failCall(double, call)
					got, err := w.record(t, p, c)
					if err != nil {
						assert.ErrorContains(t, err, injected.String(), call)
					} else if got.lost == clean.lost && slices.Equal(got.notices, clean.notices) {
						assert.Equal(t, clean, got, "%v failed in silence", call)
					}
					double.Fail("", 0)
					got, err = w.record(t, p, c)
					require.NoError(t, err, call)
					assert.Equal(t, clean, got, "after %v", call)
					require.True(t, eventually(func() bool { return held(t, double) == before }),
						"after %v: %+v, from %+v", call, held(t, double), before)
				}
				assert.True(t, eventually(func() bool { return runtime.NumGoroutine() <= goroutines }))
				assert.Less(t, double.Proc("double_heap").Call(), heap+64<<10) // Go's new threads take some
				t.Log(len(calls), "calls")
			}, gputest.ExactHeap)
		})
	}
}

func sweepDepth() int {
	if testing.Short() {
		return 2
	}
	return 16
}

// The SDK is configured once, so each of these takes a process. A call that an earlier
// service makes too is not tried again.
func TestEachCallOfOpenFails(t *testing.T) {
	const variable = "ROCPROF_TEST_FAULT"
	if fault := os.Getenv(variable); fault != "" {
		var service int
		var call gputest.ROCmCall
		_, err := fmt.Sscan(fault, &service, &call.Function, &call.N)
		require.NoError(t, err)
		openDespite(t, services(t)[service], call)
		return
	}
	if testing.Short() {
		t.Skip("takes many processes")
	}
	env, callsFile := gputest.ROCmEnv(t, "1.0"), filepath.Join(t.TempDir(), "calls")
	try := func(service int, c gputest.ROCmCall) {
		fault := fmt.Sprintf("%s=%d %s %d", variable, service, c.Function, c.N)
		gputest.InChild(t, slices.Concat(env, []string{fault, callsVariable + "=" + callsFile})...)
	}
	tried := map[gputest.ROCmCall]bool{}
	for service := range services(t) {
		try(service, gputest.ROCmCall{Function: "none"})
		text, err := os.ReadFile(callsFile)
		require.NoError(t, err)
		for _, call := range gputest.ROCmCalls(string(text), 4) {
			if !tried[call] {
				tried[call] = true
				try(service, call)
			}
		}
	}
	assert.Contains(t, tried, gputest.ROCmCall{Function: "rocprofiler_force_configure", N: 1})
	t.Log(len(tried), "calls")
}

const callsVariable = "ROCPROF_TEST_CALLS"

func openDespite(t *testing.T, c profiler.Config, call gputest.ROCmCall) {
	library, err := loader.Open(os.Getenv("GPUPROF_ROCPROFILER_LIBRARY"))
	require.NoError(t, err)
	double := gputest.Double{Library: library}
	failCall(double, call)
	p, first := reserveFor(c)
	calls := callsOf(double)
	require.NoError(t, os.WriteFile(os.Getenv(callsVariable), []byte(calls), 0o600))
	double.Fail("", 0)
	if first != nil {
		require.ErrorIs(t, first, profiler.ErrUnavailable, call)
		require.ErrorContains(t, first, call.Function, call)
		p, err = reserveFor(c)
	}
	w := newWorkload(t)
	w.run(t)
	if first != nil && strings.Contains(calls, "rocprofiler_force_configure") {
		assert.EqualError(t, err, first.Error(), "the SDK gives no second chance")
		return
	}
	require.NoError(t, err, call)
	got, err := w.record(t, p, c)
	require.NoError(t, err, call)
	assert.Equal(t, 3, got.kernels, call)
	assert.Zero(t, got.lost.Dropped+got.lost.Untimed, call)
}

func TestAFailedOpenKeepsNoMemory(t *testing.T) {
	gputest.WithROCmDouble(t, "1.0", func(t *testing.T, double gputest.Double) {
		mapped := func() (pages int) {
			text, err := os.ReadFile("/proc/self/statm")
			require.NoError(t, err)
			_, err = fmt.Sscan(string(text), &pages)
			require.NoError(t, err)
			return pages * os.Getpagesize()
		}
		double.Fail("rocprofiler_query_available_agents", uint32(injected))
		before := mapped()
		for range 200 { // rings of 8 MiB, against the stacks and arenas of a few threads
			require.ErrorIs(t, collector.Backend().Open(backend.Reservation{}), backend.ErrUnavailable)
		}
		assert.Less(t, mapped()-before, 1<<30)
	})
}

func TestEachCallOfAListingFails(t *testing.T) {
	gputest.WithROCmDouble(t, "1.0", func(t *testing.T, double gputest.Double) {
		p := listOnly(t)
		list := func() ([]any, error) {
			counters, countersErr := p.Counters(0)
			passes, passesErr := p.Passes(0, []string{tracing.DRAMReadBytes})
			reasons, reasonsErr := p.StallReasons(0)
			return []any{counters, passes, reasons}, errors.Join(countersErr, passesErr, reasonsErr)
		}
		double.Fail("", 0)
		clean, err := list()
		require.NoError(t, err)
		calls := gputest.ROCmCalls(callsOf(double), 8*sweepDepth())
		for _, call := range calls {
			failCall(double, call)
			if got, err := list(); err != nil {
				assert.ErrorContains(t, err, call.Function+": "+injected.String())
			} else {
				assert.Equal(t, clean, got, "%v failed in silence", call)
			}
		}
		assert.Zero(t, held(t, double).objects)
		t.Log(len(calls), "calls")
	})
}

func TestWithoutTheDriversDevice(t *testing.T) {
	eachDouble(t, []string{"0.6"}, func(t *testing.T, _ gputest.Double) {
		t.Setenv("DOUBLE_KFD_ABSENT", "1")
		_, sampling := reserve(nil, []string{"SQ_WAVES"})
		_, pcs := reservePCs(tracing.PCSampling{})
		_, reasons := listOnly(t).StallReasons(0)
		for _, err := range []error{sampling, pcs, reasons} {
			assert.ErrorIs(t, err, profiler.ErrUnavailable)
			assert.ErrorContains(t, err, "/dev/kfd")
		}
	})
}
