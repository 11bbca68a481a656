//go:build rocm && linux && cgo

package collector_test

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

const everything = "kernel,copy,memory,marker,module,runtime,driver"

func open(t *testing.T, reserve string, traces ...tracing.ThreadTrace) *profiler.Profiler {
	p, err := profiler.Open(profiler.Options{
		Vendor: tracing.ROCm, Reserve: conformance.Filter(t, reserve), ThreadTrace: traces,
	})
	require.NoError(t, err)
	return p
}

// startHIP returns a queue for the test's own goroutine.
func startHIP(t *testing.T) *queue {
	q := openGPU(t).newQueue()
	t.Cleanup(func() {
		q.Close()
		require.NoError(t, q.Err())
	})
	return q
}

// record is for a recording that must lose nothing.
func record(t *testing.T, p *profiler.Profiler, filter string, work func()) *tracetest.Trace {
	t.Helper()
	trace := conformance.Record(t, p, profiler.Config{Trace: conformance.Filter(t, filter)}, work)
	require.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
	return trace
}

func eachDouble(t *testing.T, releases []string, test func(*testing.T, gputest.Double)) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) { gputest.WithROCmDouble(t, release, test) })
	}
}

// This is also the order of a live server: Open, then HIP, then each Start.
func TestConformance(t *testing.T) {
	gputest.EachROCm(t, func(t *testing.T) {
		open(t, everything)
		g, launch := openGPU(t), tracing.Operation("hipModuleLaunchKernel")
		if os.Getenv("DOUBLE_ROCPROFILER_RELEASE") == "future" {
			launch = "hipLaunchKernelOfTheFuture"
		}
		conformance.Run(t, conformance.Subject{
			Vendor: tracing.ROCm, Real: gputest.HasAMDGPU(), Terse: true,
			NewQueue: func() conformance.Queue { return g.newQueue() },
			Calls:    tracing.Runtime, LaunchCall: launch, AllocateCall: "hipMalloc", FreeCall: "hipFree",
		})
	})
}

func TestOpenAfterHIPHasStarted(t *testing.T) {
	gputest.EachROCm(t, func(t *testing.T) {
		startHIP(t)
		_, err := profiler.Open(profiler.Options{Vendor: tracing.ROCm})
		require.ErrorIs(t, err, profiler.ErrLocked)
		assert.ErrorContains(t, err, "early in main")
		p, err := profiler.Open(profiler.Options{Vendor: tracing.ROCm, ListOnly: true})
		require.NoError(t, err)
		_, err = p.Start(profiler.Config{Output: io.Discard})
		assert.ErrorIs(t, err, profiler.ErrLocked)
	})
}

func TestOnlyWhatWasReserved(t *testing.T) {
	gputest.EachROCm(t, func(t *testing.T) {
		_, err := profiler.Open(profiler.Options{Vendor: tracing.ROCm, ListOnly: true})
		require.NoError(t, err)
		p := open(t, "kernel,runtime:hipMalloc") // listing has locked nothing
		q := startHIP(t)
		for _, filter := range []string{"marker", "runtime:hipFree", "rocm.correlation_id_retirement"} {
			_, err = p.Start(profiler.Config{Output: io.Discard, Trace: conformance.Filter(t, filter)})
			require.ErrorIs(t, err, profiler.ErrLocked, filter)
			assert.ErrorContains(t, err, "was not reserved")
		}
		assert.Equal(t, map[string]int{"runtime:hipMalloc": 1},
			conformance.Operations(record(t, p, "runtime:hipMalloc", func() { q.Transfer(64) }).Events))
	})
}

func TestMarkersUsedBeforeOpen(t *testing.T) {
	gputest.EachROCm(t, func(t *testing.T) {
		markers := gputest.OpenROCTx(t)
		markers.Mark("early")
		assert.Len(t, record(t, open(t, "marker"), "marker", func() { markers.Mark("late") }).Events, 1)
	})
}

func TestRecordsThatArriveAfterStop(t *testing.T) {
	eachDouble(t, gputest.ROCmReleases, func(t *testing.T, double gputest.Double) {
		p := open(t, "")
		q := startHIP(t)
		double.Proc("double_delay").Call(uintptr(100 * time.Millisecond))
		assert.Len(t, record(t, p, "", func() { q.Launch(1, 1, 0) }).In(tracing.Kernel), 1)
	})
}

func TestNativeDomains(t *testing.T) {
	eachDouble(t, gputest.ROCmReleases, func(t *testing.T, double gputest.Double) {
		const filter = "rocm.scratch_memory,rocm.rccl_api,rocm.correlation_id_retirement,rocm.kernel_dispatch,driver"
		p := open(t, filter)
		q := startHIP(t)
		seen := map[tracing.Domain]bool{}
		trace := conformance.Record(t, p, profiler.Config{
			Trace:  conformance.Filter(t, filter),
			Calls:  conformance.Filter(t, "rocm.scratch_memory,rocm.rccl_api"),
			OnCall: func(c tracing.Call) { seen[c.Domain] = true },
		}, func() {
			double.Proc("double_scratch").Call()
			double.Proc("double_rccl").Call()
			q.Launch(1, 1, 0)
		})
		assert.Subset(t, conformance.Operations(trace.Events), map[string]int{
			"rocm.scratch_memory:SCRATCH_MEMORY_ALLOC": 1, "rocm.rccl_api:ncclAllReduce": 1, "kernel:execute": 1,
		})
		assert.Positive(t, trace.In("rocm.scratch_memory")[0].Bytes)
		assert.NotEmpty(t, trace.In("rocm.correlation_id_retirement"))
		assert.Equal(t, map[tracing.Domain]bool{"rocm.scratch_memory": true, "rocm.rccl_api": true}, seen)
		assert.NotEmpty(t, trace.In(tracing.Driver))
		assert.NotNil(t, conformance.Launches(trace)[trace.In(tracing.Kernel)[0].Correlation],
			"a kernel is its HIP call's, though HSA's are traced")
	})
}

func TestNoticesOfAFilterStayWithItsRecording(t *testing.T) {
	eachDouble(t, []string{"1.0"}, func(t *testing.T, _ gputest.Double) {
		const filter = "kernel,rocm.correlation_id_retirement,cuda.memory_pool"
		p := open(t, filter)
		startHIP(t)
		c := profiler.Config{Trace: conformance.Filter(t, filter)}
		alone := conformance.Record(t, p, c, func() {}).Stats
		require.True(t, alone.Lost.Unknown)
		plain := record(t, p, "kernel", func() {}).Stats

		var inner tracing.Stats
		outer := record(t, p, "kernel", func() { inner = conformance.Record(t, p, c, func() {}).Stats }).Stats
		assert.Equal(t, plain.Notices, outer.Notices)
		assert.Equal(t, alone.Notices, inner.Notices)
		assert.True(t, inner.Lost.Unknown)
	})
}

func TestWhatOpenRefuses(t *testing.T) {
	if !gputest.InChild(t, append(gputest.ROCmEnv(t, "1.0"), "DOUBLE_GPUS=0")...) {
		return
	}
	_, err := profiler.Open(profiler.Options{Vendor: tracing.ROCm})
	require.ErrorIs(t, err, profiler.ErrUnavailable)
	assert.ErrorContains(t, err, "finds no GPU")
	if _, missing := os.Stat("/dev/kfd"); missing != nil {
		_, err = profiler.Open(profiler.Options{Vendor: tracing.ROCm, Reserve: conformance.Filter(t, "rocm.kfd_queue")})
		require.ErrorIs(t, err, profiler.ErrUnavailable)
		assert.ErrorContains(t, err, "/dev/kfd")
	}
	_, err = open(t, "marker").Start(profiler.Config{
		OnCall: func(tracing.Call) {}, Calls: conformance.Filter(t, "rocm.kfd_queue"),
	})
	assert.ErrorIs(t, err, profiler.ErrUnsupported)
}

func TestAFailedStartLeavesNothingBehind(t *testing.T) {
	gputest.WithROCmDouble(t, "1.0", func(t *testing.T, double gputest.Double) {
		p := open(t, "")
		q := startHIP(t)
		double.Fail("rocprofiler_start_context", uint32(rocprof.StatusErrorContextConflict))
		_, err := p.Start(profiler.Config{Output: io.Discard})
		require.ErrorIs(t, err, profiler.ErrBusy)
		assert.ErrorContains(t, err, "rocprofiler_start_context: ROCPROFILER_STATUS_ERROR_CONTEXT_CONFLICT")
		double.Fail("", 0)
		assert.Len(t, record(t, p, "", func() { q.Launch(1, 1, 0) }).In(tracing.Kernel), 1)
	})
}

// With both backends built in, the one that has a GPU is picked.
func TestTheVendorIsFound(t *testing.T) {
	if gputest.InChild(t, append(gputest.ROCmEnv(t, "1.0"), "CUDA_VISIBLE_DEVICES=-1", "HIP_VISIBLE_DEVICES=0,1")...) {
		rec, err := profiler.Start(profiler.Config{Output: io.Discard})
		require.NoError(t, err)
		startHIP(t).Launch(1, 1, 0)
		stats, err := rec.Stop()
		require.NoError(t, err)
		assert.EqualValues(t, 1, stats.Domains[tracing.Kernel].Events)
		assert.Empty(t, stats.Notices)
	}
}
