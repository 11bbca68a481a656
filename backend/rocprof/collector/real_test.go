//go:build rocm && linux && cgo

package collector_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

var spoolFolder = flag.String("spools", "", "record the saved spools again, into this `folder`")

const (
	standInVariable = "GPUPROF_TEST_STANDIN"
	spoolsVariable  = "GPUPROF_TEST_SPOOLS"
)

// exportSpoolFolder hands the flag on to the test's children.
func exportSpoolFolder(t *testing.T) {
	if *spoolFolder != "" {
		t.Setenv(spoolsVariable, *spoolFolder)
	}
}

// eachSDK runs test in a child for each real library that is installed. With
// standIn, that has testdata/hsa in place of a GPU's runtime.
func eachSDK(t *testing.T, standIn bool, test func(*testing.T, sdktest.SDK)) {
	sdktest.EachROCm(t, standIn, func(t *testing.T, sdk sdktest.SDK) {
		env := sdktest.ROCmEnv(sdk)
		if standIn && os.Getenv(standInVariable) == "" {
			library := filepath.Join(t.TempDir(), "hsa.so")
			output, err := exec.Command("gcc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread",
				"-D__HIP_PLATFORM_AMD__",
				"-I"+sdk.Include, "testdata/hsa/hsa.c", "testdata/hsa/pmc.c", "-o", library).CombinedOutput()
			require.NoError(t, err, "%s", output)
			env = append(env, "LD_PRELOAD="+library, standInVariable+"="+library)
		}
		if gputest.InChild(t, env...) {
			test(t, sdk)
		}
	})
}

func TestRealMarkers(t *testing.T) {
	eachSDK(t, false, func(t *testing.T, _ sdktest.SDK) {
		markers := gputest.OpenROCTx(t)
		markers.Mark("before Open")
		p := open(t, "marker,rocm.correlation_id_retirement")
		t.Logf("%+v", p.Info())
		const goroutines, each = 8, 500
		work := func() {
			var group sync.WaitGroup
			for g := range goroutines {
				group.Go(func() {
					runtime.LockOSThread() // a range belongs to its thread
					defer runtime.UnlockOSThread()
					for range each {
						markers.Push(fmt.Sprint("range ", g))
						markers.Mark("mark")
						markers.Pop()
					}
				})
			}
			group.Wait()
		}
		const n = goroutines * each
		for filter, want := range map[string]struct {
			events map[string]int
			calls  int64
		}{
			"marker":                             {map[string]int{"marker:range": n, "marker:mark": n}, 3 * n},
			"marker:range":                       {map[string]int{"marker:range": n}, 2 * n},
			"rocm.marker_core_api:roctxRangePop": {map[string]int{"rocm.marker_core_api:roctxRangePop": n}, 2 * n},
		} {
			var calls atomic.Int64
			f := conformance.Filter(t, filter)
			trace := conformance.Record(t,
				p, profiler.Config{Trace: f, Calls: f, OnCall: func(tracing.Call) { calls.Add(1) }}, work)
			assert.Equal(t, want.events, conformance.Operations(trace.Events), filter)
			assert.Equal(t, want.calls, calls.Load(), filter)
			assert.True(t, trace.Stats.Lost.Complete())
			names := map[string]int{}
			for _, e := range trace.In(tracing.Marker) {
				names[e.Name]++
			}
			assert.True(t, names["range 7"] == each || want.events["marker:range"] == 0, "%v", names)
		}

		// A range with an id may end on another thread.
		roctx, err := loader.Open("librocprofiler-sdk-roctx.so")
		require.NoError(t, err)
		ranges := record(t, p, "marker", func() {
			first := roctx.Proc("roctxRangeStartA").Call(uintptr(unsafe.Pointer(unsafe.StringData("first\x00"))))
			roctx.Proc("roctxRangeStartA").Call(uintptr(unsafe.Pointer(unsafe.StringData("left open\x00"))))
			var other sync.WaitGroup
			other.Go(func() { roctx.Proc("roctxRangeStop").Call(first) })
			other.Wait()
		}).Events
		require.Len(t, ranges, 2)
		assert.Equal(t, []any{"first", tracing.Flags(0), "left open", tracing.Unfinished}, []any{
			ranges[0].Name, ranges[0].Flags, ranges[1].Name, ranges[1].Flags,
		})

		// This kind comes through one of the SDK's own buffers, where a flush can lose
		// the record that each other thread is writing. The recording must say so.
		retired := conformance.Record(t, p,
			profiler.Config{Trace: conformance.Filter(t, "marker,rocm.correlation_id_retirement")}, work)
		assert.Equal(t, 2*n, len(retired.In(tracing.Marker)))
		assert.InEpsilon(t, 3*n, len(retired.In("rocm.correlation_id_retirement")), 0.01)
		assert.True(t, retired.Stats.Lost.Unknown)

		cycles := 1000
		if testing.Short() {
			cycles = 50
		}
		for cycle := range cycles {
			markers.Mark("between recordings")
			trace := record(t, p, "marker", func() {
				for range cycle % 7 {
					markers.Mark("within")
				}
			})
			require.Len(t, trace.Events, cycle%7)
		}
	})
}

func TestTheSDKBesideTheLoadedRuntime(t *testing.T) {
	for _, sdk := range sdktest.ROCm(t) {
		t.Run(sdk.Release, func(t *testing.T) {
			if sdk.Lib != "" && gputest.InChild(t, "LD_LIBRARY_PATH=", "GPUPROF_ROCPROFILER_LIBRARY=") {
				t.Setenv("ROCM_PATH", t.TempDir())
				_, err := loader.Open(filepath.Join(sdk.Lib, "librocprofiler-sdk-roctx.so"))
				require.NoError(t, err)
				assert.Equal(t, sdk.Lib, filepath.Dir(open(t, "marker").Info().Library))
			}
		})
	}
}

// startStandIn returns a way to call the functions of testdata/hsa.
func startStandIn(t *testing.T, p *profiler.Profiler) func(string, ...uintptr) {
	standIn, err := loader.Open(os.Getenv(standInVariable))
	require.NoError(t, err)
	call := func(name string, args ...uintptr) {
		require.Zero(t, int32(standIn.Proc("standin_"+name).Call(args...)), name)
	}
	sdk := loader.Loaded(p.Info().Library).Handle()
	call("start", sdk)
	call("hip", sdk)
	require.Zero(t, int32(standIn.Proc("standin_load").Call(uintptr(driver.CString("_Z5saxpyifPfS_.kd")))))
	return call
}

func TestRealDispatches(t *testing.T) {
	exportSpoolFolder(t)
	eachSDK(t, true, func(t *testing.T, sdk sdktest.SDK) {
		const filter = "kernel,copy,memory,module"
		p := open(t, filter)
		call := startStandIn(t, p)
		checkStandIn(t, recordAndSave(t, filter, "standin-hsa-"+sdk.Release, func() {
			call("launch", 3, 64, 512, uintptr(time.Millisecond), 0)
			call("launch", 1, 1, 0, 1000, 9)
			for range 1000 {
				call("launch", 1024, 256, 0, 1000, 0)
			}
			call("copy", 1, 4096)
			call("copy", 0, 8192)
			call("wait")
			call("dispatch", 1, 1, 0, uintptr(100*time.Millisecond)) // it ends after Stop is called
			call("allocate", 1<<20)
		}))
	})
}

// The inner recordings change the plan while the outer one runs.
func TestRealOverlappingRecordings(t *testing.T) {
	eachSDK(t, true, func(t *testing.T, _ sdktest.SDK) {
		p := open(t, "kernel,copy")
		call := startStandIn(t, p)
		work := func() {
			for range 10 {
				call("launch", 1, 64, 0, 1000, 0)
			}
			call("copy", 1, 4096)
			call("wait")
		}
		counts := func(trace *tracetest.Trace) []int {
			return []int{len(trace.In(tracing.Kernel)), len(trace.In(tracing.Copy))}
		}
		outer := record(t, p, "kernel", func() {
			for range 5 {
				work()
				assert.Equal(t, []int{0, 1}, counts(record(t, p, "copy", work)))
				assert.Equal(t, []int{10, 1}, counts(record(t, p, "kernel,copy", work)))
			}
			work()
		})
		assert.Equal(t, []int{160, 0}, counts(outer))
	})
}

func TestRealNativeDomains(t *testing.T) {
	eachSDK(t, true, func(t *testing.T, sdk sdktest.SDK) {
		p, err := profiler.Open(profiler.Options{Vendor: tracing.ROCm, ListOnly: true})
		require.NoError(t, err)
		var buffered, calls tracing.Filter
		for _, d := range p.Domains() {
			if name := string(d.Domain); strings.HasPrefix(name, "rocm.") && !strings.Contains(name, "kfd") &&
				!strings.Contains(name, "page_migration") {
				buffered = buffered.With(d.Domain)
				if d.Callback {
					calls = calls.With(d.Domain)
				}
			}
		}
		var seen sync.Map
		trace := conformance.Record(t, p, profiler.Config{Trace: buffered, Calls: calls,
			OnCall: func(c tracing.Call) { seen.Store(c.Domain, true) }}, func() {
			call := startStandIn(t, p)
			markers := gputest.OpenROCTx(t)
			markers.Push("range")
			call("launch", 1, 64, 0, 1000, 0)
			call("copy", 1, 4096)
			call("allocate", 4096)
			markers.Pop()
			call("wait")
			call("unload")
		})
		t.Log(trace.Stats)
		assert.Equal(t, tracing.Loss{Unknown: true}, trace.Stats.Lost, "some kinds come through the SDK's buffers")
		want := []tracing.Domain{
			tracing.Runtime, tracing.Driver, tracing.Kernel, tracing.Copy, tracing.Memory, tracing.Module,
			"rocm.code_object", "rocm.marker_core_api", "rocm.runtime_initialization", "rocm.correlation_id_retirement",
		}
		if sdk.Release != "0.6" {
			want = append(want, "rocm.hip_runtime_api_ext", "rocm.marker_core_range_api")
		}
		for _, domain := range want {
			assert.NotEmpty(t, trace.In(domain), domain)
		}
		for _, domain := range []tracing.Domain{
			tracing.Runtime, tracing.Driver, "rocm.kernel_dispatch", "rocm.memory_copy", "rocm.memory_allocation",
			"rocm.code_object", "rocm.marker_core_api",
		} {
			_, ok := seen.Load(domain)
			assert.True(t, ok, domain)
		}
	})
}

// What gpuprof accepts, the library does, at both ends of each range.
func TestRealThreadTrace(t *testing.T) {
	counters := []tracing.ThreadTraceCounter{{Name: "SQ_WAVES"}, {Name: "SQ_INSTS_VALU", SIMDMask: 1}}
	for name, settings := range map[string]tracing.ThreadTrace{
		"defaults": {Kernel: "saxpy"},
		"least": {
			Kernel: "saxpy", ComputeUnit: new(0), SIMD: new(0), BufferSize: 1 << 20,
			Counters: counters, CounterPeriod: 1,
		},
		"most": {Kernel: "saxpy", ComputeUnit: new(15), SIMD: new(15), ShaderEngines: 1<<32 - 1, BufferSize: 1<<31 - 1,
			Counters: counters, CounterPeriod: 32, SerializeAll: true},
		"device": {Device: new(0)},
	} {
		t.Run(name, func(t *testing.T) {
			eachSDK(t, true, func(t *testing.T, _ sdktest.SDK) {
				p := open(t, "", settings)
				if name != "defaults" {
					return // the stand-in has no memory for the largest buffer, and no HSA for device mode to find
				}
				call := startStandIn(t, p)
				trace := conformance.Record(t, p, profiler.Config{ThreadTrace: []tracing.ThreadTrace{settings}},
					func() { call("launch", 1, 64, 0, 1000, 0) })
				require.Len(t, trace.ThreadTraces, 1, "%+v", trace.Stats)
				assert.Equal(t, "_Z5saxpyifPfS_", trace.ThreadTraces[0].Dispatch.Kernel)
				assert.Equal(t, trace.In(tracing.Kernel)[0].Correlation, trace.ThreadTraces[0].Correlation)
				require.Len(t, trace.CodeObjects, 1)
				assert.NotEmpty(t, trace.CodeObjects[0].Data)
			})
		})
	}
}
