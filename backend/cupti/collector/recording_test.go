//go:build cupti && linux && cgo

package collector_test

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestConformance(t *testing.T) {
	suite := func(t *testing.T) {
		g := openGPU(t)
		launch := tracing.Operation("cuLaunchKernel")
		if os.Getenv("DOUBLE_CUPTI_VERSION") == strconv.Itoa(gputest.CUPTIFuture) {
			launch = "cuLaunchKernelOfTheFuture"
		}
		p, err := profiler.Open(profiler.Options{})
		require.NoError(t, err)
		limits := map[string]string{}
		if p.Info().Version == "12.9" {
			for _, test := range []string{"GraphsOnManyStreams", "GraphBesideLaunches", "Cycles"} {
				limits[test] = "under CUPTI 12.9, a graph beside another stream's kernels ends the tracing"
			}
		}
		if os.Getenv(gputest.ShortVariable) != "" {
			limits["ADumpNamesUnfinishedWork"] = "short records cannot be read while CUPTI has them"
		}
		conformance.Run(t, conformance.Subject{
			Limits: limits,
			Vendor: tracing.CUDA, Real: gputest.HasGPU(),
			NewQueue: func() conformance.Queue { return g.newQueue() },
			Calls:    tracing.Driver, LaunchCall: launch, AllocateCall: "cuMemAlloc", FreeCall: "cuMemFree",
		})
	}
	eachForm(t, suite)
	if !gputest.HasGPU() && !testing.Short() {
		t.Run("double-12.9", func(t *testing.T) {
			gputest.WithDouble(t, gputest.CUPTI129, func(t *testing.T, _ gputest.Double) { suite(t) })
		})
	}
}

func record(t *testing.T, p *profiler.Profiler, filter string, work func()) *tracetest.Trace {
	t.Helper()
	return conformance.Record(t, p, profiler.Config{Trace: conformance.Filter(t, filter)}, work)
}

// A library that is newer than the tables is what a future release will be.
func TestWithoutTheTablesOf13(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		tables.ABI = sdktest.Until(tables.ABI, "12.9")
		p, q := setUp(t)
		if !strings.HasPrefix(p.Info().Version, "13.") {
			t.Skip("skipped: the library is not newer than the tables")
		}
		replay := q.Capture(10)
		trace := record(t, p, "", func() {
			for i := range 1000 {
				q.Launch(1+i%7, 32, 0)
			}
			replay()
			q.Spin(time.Millisecond)
			q.Transfer(4096)
		})
		require.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
		kernels, launches := trace.In(tracing.Kernel), conformance.Launches(trace)
		require.Len(t, kernels, 1011)
		slices.SortStableFunc(kernels, func(a, b tracing.Event) int {
			return cmp.Compare(a.Correlation, b.Correlation)
		})
		for i, k := range kernels[:1000] {
			require.Equal(t, conformance.EmptyKernel, k.Name)
			require.Equal(t, [3]uint32{uint32(1 + i%7), 1, 1}, k.Grid)
			require.NotNil(t, launches[k.Correlation])
		}
		assert.NotZero(t, kernels[1000].Graph)
		assert.InEpsilon(t, 1e6, kernels[1010].End-kernels[1010].Start, 0.02)
		assert.Len(t, trace.In(tracing.Copy), 2)
		require.NotEmpty(t, trace.Stats.Notices)
		assert.Contains(t, trace.Stats.Notices[0], "is read as 12.9")

		_, err := p.Start(profiler.Config{Output: io.Discard, Trace: conformance.Filter(t, "cuda.nvlink")})
		assert.ErrorIs(t, err, profiler.ErrUnsupported)
	})
}

// The first Start attaches CUPTI to the context, which later ones do not.
func TestFirstStartDuringCapture(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		q.Mark("between Open and Start")
		replay := q.CaptureAround(2, func() { record(t, p, "", func() {}) })
		trace := record(t, p, "", func() {
			replay()
			q.Mark("recorded")
		})
		assert.Len(t, trace.In(tracing.Kernel), 2)
		assert.Len(t, trace.In(tracing.Marker), 1)
		assert.Equal(t, 2, q.Count())
	})
}

func TestAnotherClient(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		if p.Info().Version == "12.9" {
			t.Skip("skipped: gpuprof stays subscribed to CUPTI 12.9")
		}
		other := gputest.NewFloor(t, p.Info().Library)
		launch := func() {
			q.Launch(1, 1, 0)
			q.Synchronize()
		}
		for range 2 {
			other.Do(t, "start")
			launch()
			_, err := p.Start(profiler.Config{Output: io.Discard})
			require.ErrorIs(t, err, profiler.ErrBusy)
			assert.ErrorContains(t, err, "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED")
			other.Do(t, "stop")

			trace := record(t, p, "", launch)
			assert.Len(t, trace.In(tracing.Kernel), 1)
			assert.True(t, trace.Stats.Lost.Complete())
		}

		taken := record(t, p, "", func() {
			other.Do(t, "take_buffers")
			launch()
		})
		assert.Equal(t, tracing.DomainStats{Untimed: 1}, taken.Stats.Domains[tracing.Kernel],
			"a kernel that went elsewhere is missed")
		replay := q.Capture(2)
		taken = record(t, p, "", func() {
			other.Do(t, "take_buffers")
			replay()
			q.Synchronize()
		})
		assert.True(t, taken.Stats.Lost.Unknown, "so is a graph")
		assert.Len(t, record(t, p, "", launch).In(tracing.Kernel), 1)
	})
}

func TestRuntimeCallsEncloseTheDrivers(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		runtime := gputest.Companion(t, "libcudart.so.13", "libcudart.so.12")
		work := func() {
			var address uintptr
			var host [64]byte
			const one, hostToDevice = 1<<32 | 1, 1 // a dim3 takes two registers
			succeeds(t, runtime, "cudaMalloc", uintptr(unsafe.Pointer(&address)), 64)
			succeeds(t, runtime, "cudaMemcpy",
				address, uintptr(unsafe.Pointer(&host)), 64, hostToDevice)
			succeeds(t, runtime, "cudaLaunchKernel", uintptr(q.empty), one, 1, one, 1, 0, 0, 0)
			succeeds(t, runtime, "cudaFree", address)
		}
		work()

		var notified []string
		trace := conformance.Record(t, p, profiler.Config{OnCall: func(c tracing.Call) {
			notified = append(notified, fmt.Sprint(c.Operation, " ", c.Phase))
		}}, work)
		assert.Equal(t, map[string]int{
			"runtime:cudaMemcpy": 1, "copy:host_to_device": 1, "runtime:cudaLaunchKernel": 1, "kernel:execute": 1,
			"memory:allocate": 1, "memory:free": 1,
		},
			conformance.Operations(trace.Events))
		assert.Equal(t, []string{"cudaMemcpy enter", "cudaMemcpy exit", "cudaLaunchKernel enter",
			"cudaLaunchKernel exit"}, notified)

		trace = record(t, p, "", work)
		assert.Equal(t, map[string]int{"runtime:cudaMemcpy": 1}, conformance.Operations(trace.In(tracing.Runtime)))
		assert.Equal(t, tracing.Driver, conformance.Launches(trace)[trace.In(tracing.Kernel)[0].Correlation].Domain,
			"by default only the driver's launch is heard")

		record(t, p, "runtime:cudaMalloc", func() { trace = record(t, p, "", work) })
		assert.Contains(t, conformance.Launches(trace), trace.In(tracing.Kernel)[0].Correlation,
			"another recording makes the launch the runtime's")

		trace = record(t, p, "kernel,cuda.driver_api:cuLaunch*,runtime:*Malloc*", work)
		require.True(t, trace.Stats.Lost.Complete())
		assert.Equal(t, map[string]int{"runtime:cudaMalloc": 1, "runtime:cudaLaunchKernel": 1},
			conformance.Operations(trace.In(tracing.Runtime)))
		driver := trace.In(tracing.Driver)
		require.Len(t, driver, 1)
		assert.Zero(t, driver[0].Flags&tracing.Launch)
		assert.Equal(t, tracing.Runtime, conformance.Launches(trace)[driver[0].Correlation].Domain)
	})
}

func TestCopiesBetweenTwoContextsOfOneGPU(t *testing.T) {
	gputest.NeedGPU(t)
	gputest.EachCUPTI(t, func(t *testing.T) {
		const size = 1 << 20
		p, q := setUp(t)
		var first, second uintptr
		q.Call("cuCtxGetCurrent", uintptr(unsafe.Pointer(&first)))
		from := uintptr(q.Alloc(size))
		q.Call("cuCtxCreate_v2", uintptr(unsafe.Pointer(&second)), 0, 0)
		defer q.Call("cuCtxDestroy_v2", second)
		to := uintptr(q.Alloc(size))
		trace := record(t, p, "", func() {
			q.Call("cuMemcpyPeer", to, second, from, first, size)
			q.Call("cuMemcpyPeerAsync", to, second, from, first, size, 0)
			q.Call("cuMemcpyDtoD_v2", to, from, size)
			q.Device.Synchronize()
		})
		require.NoError(t, q.Err())
		assert.Len(t, trace.In(tracing.Copy), 3, "%v", conformance.Operations(trace.Events))
	})
}

// A stream can have the handle of one that was destroyed, during a recording or between two.
func TestAWaitHasTheStreamOfItsWork(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		other := q.newQueue()
		defer func() { other.Close() }()
		replaceStream := func() {
			other.Stream.Close()
			other.Stream = q.NewStream()
		}
		launchAndWait := func() {
			other.Launch(1, 1, 0)
			other.Synchronize()
		}
		for range 2 {
			trace := record(t, p, "kernel,sync:"+string(tracing.WaitStream), func() {
				launchAndWait()
				for range 10 {
					replaceStream()
					launchAndWait()
					launchAndWait()
				}
			})
			replaceStream()
			streamsOf := func(domain tracing.Domain) (streams []uint64) {
				for _, e := range trace.In(domain) {
					streams = append(streams, e.Stream)
				}
				return streams
			}
			require.Len(t, streamsOf(tracing.Kernel), 21)
			assert.ElementsMatch(t, streamsOf(tracing.Kernel), streamsOf(tracing.Sync))
		}
	})
}

func TestNativeDomains(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		trace := record(t, p, "cuda.STREAM,cuda.resource:stream_created,cuda.concurrent_kernel,overhead", func() {
			other := q.newQueue()
			defer other.Close()
			other.Launch(1, 1, 0)
			other.ReloadModule()
		})
		kernels, streams := trace.In(tracing.Kernel), trace.In("cuda.stream")
		require.Len(t, kernels, 1)
		i := slices.IndexFunc(streams, func(e tracing.Event) bool { return e.Stream == kernels[0].Stream })
		require.GreaterOrEqual(t, i, 0, "%+v", streams)
		assert.Contains(t, streams[i].Fields, tracing.Field{
			Name: "flag", Value: 2, Text: "CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING",
		})
		assert.Equal(t, map[string]int{"cuda.resource:stream_created": 1},
			conformance.Operations(trace.In("cuda.resource")))
		assert.NotEmpty(t, trace.In(tracing.Overhead))
	})
}

// Whatever native kind a user asks for, the program's results stay right.
func TestEveryNativeKindIsHarmless(t *testing.T) {
	gputest.NeedGPU(t)
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		replay, replays := q.Capture(2), 0
		var refused, recorded []string
		for _, d := range p.Domains() {
			if !strings.HasPrefix(string(d.Domain), "cuda.") {
				continue
			}
			t.Log(d.Domain) // for a crash
			var trace tracetest.Trace
			rec, err := p.Start(profiler.Config{OnBatch: trace.Add, Trace: tracing.Filter{}.With(d.Domain)})
			if err != nil {
				assert.ErrorIs(t, err, profiler.ErrUnsupported)
				refused = append(refused, string(d.Domain))
				continue
			}
			q.Transfer(4096)
			q.ReloadModule()
			q.Mark("mark")
			replay()
			replays++
			q.Synchronize()
			stats, err := rec.Stop()
			require.NoError(t, err)
			trace.Check(t, stats)
			// CUPTI cannot time a graph's kernels one at a time, nor an older graph as a whole.
			// cuda.device_graph_trace turns on cuda.graph_trace, and so has its limit.
			mayLose := d.Domain == "cuda.kernel" || d.Domain == "cuda.graph_trace" ||
				d.Domain == "cuda.device_graph_trace"
			assert.True(t, stats.Lost.Complete() || mayLose, "%s: %+v", d.Domain, stats)
			recorded = append(recorded, fmt.Sprintf("%s=%d", d.Domain, stats.Events))
			require.Equal(t, 2*replays, q.Count(), d.Domain)
			require.NoError(t, q.Err(), d.Domain)
		}
		t.Logf("recorded: %v\nrefused: %v", recorded, refused)
		assert.Len(t, record(t, p, "", replay).In(tracing.Kernel), 2)
	})
}

func TestObjectsAreDescribedOnceWhileRecordingsComeAndGo(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		p, _ := setUp(t)
		scrape := func() { record(t, p, "", func() {}) }
		alone := record(t, p, "cuda.context", func() {})
		require.NotEmpty(t, alone.Events)
		assert.Len(t, record(t, p, "cuda.context", scrape).Events, len(alone.Events))
		record(t, p, "marker", func() { assert.Len(t, record(t, p, "cuda.context", scrape).Events, len(alone.Events)) })
	})
}
