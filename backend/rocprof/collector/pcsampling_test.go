//go:build rocm && linux && cgo

package collector_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

const betaVariable = "ROCPROFILER_PC_SAMPLING_BETA_ENABLED"

func reservePCs(s tracing.PCSampling) (*profiler.Profiler, error) {
	return reserveFor(profiler.Config{PCSampling: &s})
}

// loadGather loads one of the code objects that clang compiled.
func loadGather(t *testing.T, double gputest.Double, name string) (kernel driver.Kernel, unload func()) {
	image, err := os.ReadFile("../../internal/codelines/testdata/" + name + ".hsaco")
	require.NoError(t, err)
	var module uintptr
	require.Zero(t, uint32(double.Proc("hipModuleLoadData").Call(uintptr(unsafe.Pointer(&module)),
		uintptr(unsafe.Pointer(&image[0])))))
	require.Zero(t, uint32(double.Proc("hipModuleGetFunction").Call(uintptr(unsafe.Pointer(&kernel)), module,
		uintptr(unsafe.Pointer(unsafe.StringData("gather\x00"))))))
	return kernel, func() { double.Proc("hipModuleUnload").Call(module) }
}

// samplesOf sums an operation's samples by place and reason.
func samplesOf(trace *tracetest.Trace, operation tracing.Operation) map[string]int {
	sums := map[string]int{}
	for _, e := range trace.In(tracing.PCSample) {
		place := stalls.PlaceOf(&e)
		if place.NoLine == "" {
			place.NoLine = fmt.Sprintf("%s:%d", place.File, place.Line)
		}
		for _, v := range e.Counters {
			if e.Operation == operation {
				sums[fmt.Sprintf("%s+%#x %s %s", e.Name, e.Address, place.NoLine, v.Name)] += int(v.Value)
			}
		}
	}
	return sums
}

func TestPCSamplesHaveLinesAndLaunches(t *testing.T) {
	eachDouble(t, gputest.ROCmReleases, func(t *testing.T, double gputest.Double) {
		open := profiler.Options{
			Vendor: tracing.ROCm, Reserve: conformance.Filter(t, everything), PCSampling: &tracing.PCSampling{},
		}
		p, err := profiler.Open(open)
		require.NoError(t, err)
		q := startHIP(t)
		gather, _ := loadGather(t, double, "lines")
		const load, root = "gather+0x10 /src/kernels.hip:11 ", "gather+0x14 /src/include/step.h:2 "
		sampled := map[string]int{load + "waitcnt": 6, load + "issued": 2, root + "alu_dependency": 2}
		notIssued := map[string]int{load + "waitcnt": 4}
		if strings.HasSuffix(t.Name(), "0.6") {
			sampled, notIssued = map[string]int{load + "unknown": 8, root + "unknown": 2}, map[string]int{}
		}
		work := func() {
			for _, region := range []string{"first", "second"} {
				profiler.Do(t.Context(), region, func(context.Context) { q.Stream.Launch(gather, 1, 1) })
			}
		}
		for range 2 {
			// With HSA's calls traced, the samples' own correlation ids are not the launches'.
			trace := conformance.Record(t, p, profiler.Config{Trace: open.Reserve, PCSampling: open.PCSampling}, work)
			assert.Equal(t, sampled, samplesOf(trace, tracing.Sampled))
			assert.Equal(t, notIssued, samplesOf(trace, tracing.NotIssued))
			assert.Equal(t, tracing.Loss{}, trace.Stats.Lost)
			assert.Contains(t, strings.Join(trace.Stats.Notices, ""), "PC samples are lower bounds")
			assert.NotContains(t, strings.Join(trace.Stats.Notices, ""), "ROCPROFILER_STATUS")
			assert.Empty(t, trace.CodeObjects)
			regions := map[uint64]string{}
			for _, e := range trace.In(tracing.PCSample) {
				regions[e.Correlation] = conformance.Regions(e.Origin)
			}
			kernels := trace.In(tracing.Kernel)
			assert.Equal(t, map[uint64]string{kernels[0].Correlation: "first", kernels[1].Correlation: "second"},
				regions)

			assert.Empty(t, record(t, p, "", work).In(tracing.PCSample))
		}
	})
}

func TestPCSamplesOfUnloadedAndBareCode(t *testing.T) {
	eachDouble(t, []string{"1.0"}, func(t *testing.T, double gputest.Double) {
		p, err := reservePCs(tracing.PCSampling{})
		require.NoError(t, err)
		q := startHIP(t)
		trace := conformance.Record(t, p,
			profiler.Config{PCSampling: &tracing.PCSampling{StallReasons: []string{"issued"}}}, func() {
				for i := range 200 {
					gather, unload := loadGather(t, double, []string{"lines", "bare"}[i%2])
					q.Stream.Launch(gather, 1, 1)
					q.Synchronize()
					unload()
				}
				q.Launch(1, 1, 0)
			})
		assert.Equal(t, map[string]int{
			"gather+0x10 /src/kernels.hip:11 issued":                                                 100,
			"gather+0x10 " + stalls.NoLineTable + " issued":                                          100,
			"empty+0x1010 its code object could not be read: it is not an AMDGPU code object issued": 1,
		}, samplesOf(trace, tracing.Sampled))
		assert.Zero(t, trace.Stats.Lost.Dropped)
	})
}

func TestEveryPCSampleIsKeptOrCounted(t *testing.T) {
	eachDouble(t, []string{"1.0"}, func(t *testing.T, double gputest.Double) {
		p, err := reservePCs(tracing.PCSampling{})
		require.NoError(t, err)
		q := startHIP(t)
		double.Proc("double_lose_samples").Call(2, 7)
		double.Proc("double_spread_samples").Call(2000)
		for range 2 { // the SDK's count of drops goes on from the first recording
			trace := conformance.Record(t, p, profiler.Config{PCSampling: &tracing.PCSampling{}}, func() {
				for range 3 {
					q.Launch(1, 1, 0)
				}
			})
			kept := 0
			for _, samples := range samplesOf(trace, tracing.Sampled) {
				kept += samples
			}
			assert.Equal(t, 3*2005, kept)
			assert.EqualValues(t, 3*9, trace.Stats.Domains[tracing.PCSample].Dropped)
		}
	})
}

func TestEachDeviceGetsItsNearestInterval(t *testing.T) {
	for name, c := range map[string]struct {
		settings  tracing.PCSampling
		intervals [2]uintptr
		notice    string
	}{
		"default": {
			tracing.PCSampling{}, [2]uintptr{1 << 20, 617},
			"Device 1 (gfx90a) is sampled every 617 µs, with the method host_trap.",
		},
		"short": {
			tracing.PCSampling{Period: 10}, [2]uintptr{1024, 1},
			"Device 1 (gfx90a) is sampled every 1 µs, with the method host_trap.",
		},
		"too long": {
			tracing.PCSampling{Period: 24}, [2]uintptr{1 << 20, 9869},
			"Device 0 (gfx90a) is sampled every 1048576 cycles, with the method stochastic.",
		},
		"stochastic": {
			tracing.PCSampling{Period: 5, Method: "stochastic"}, [2]uintptr{256, 0},
			"Device 1 (gfx90a) is not sampled: it does not offer stochastic.",
		},
		"host trap": {
			tracing.PCSampling{Period: 20, Method: "host_trap"}, [2]uintptr{617, 617},
			"Device 0 (gfx90a) is sampled every 617 µs, with the method host_trap.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			gputest.WithROCmDouble(t, "1.0", func(t *testing.T, double gputest.Double) {
				trace := conformance.Record(t, listOnly(t), profiler.Config{PCSampling: &c.settings}, func() {})
				interval := double.Proc("double_sampling_interval")
				assert.Equal(t, c.intervals, [2]uintptr{interval.Call(0), interval.Call(1)})
				assert.Contains(t, trace.Stats.Notices, c.notice)
			})
		})
	}
}

func TestStallReasons(t *testing.T) {
	eachDouble(t, []string{"1.0"}, func(t *testing.T, _ gputest.Double) {
		p := listOnly(t)
		reasons, err := p.StallReasons(0)
		require.NoError(t, err)
		groups := map[tracing.StallGroup][]string{}
		for _, r := range reasons {
			groups[r.Group] = append(groups[r.Group], r.Name)
		}
		assert.Equal(t, map[tracing.StallGroup][]string{
			tracing.StallMemory: {"waitcnt"}, tracing.StallDependency: {"alu_dependency"},
			tracing.StallSync:        {"barrier_wait", "sleep_wait"},
			tracing.StallFetch:       {"no_instruction_available"},
			tracing.StallBusy:        {"arbiter_not_win", "arbiter_win_ex_stall"},
			tracing.StallIssued:      {"issued"},
			tracing.StallUnexplained: {"unknown", "internal_instruction", "other_wait"},
		}, groups)
		reasons, err = p.StallReasons(1)
		require.NoError(t, err)
		assert.Equal(t, []tracing.StallReason{{Name: "unknown", Group: tracing.StallUnexplained}}, reasons)
		_, err = p.StallReasons(2)
		assert.ErrorIs(t, err, profiler.ErrInvalidConfig)
	})
}

func TestPCSamplingIsRefused(t *testing.T) {
	refused := func(t *testing.T, p *profiler.Profiler, s tracing.PCSampling, class error, text string) {
		t.Helper()
		_, err := p.Start(profiler.Config{Output: io.Discard, PCSampling: &s})
		require.ErrorIs(t, err, class)
		assert.ErrorContains(t, err, text)
	}
	for name, test := range map[string]func(*testing.T, gputest.Double){
		"by settings and devices": func(t *testing.T, double gputest.Double) {
			p := listOnly(t)
			refused(t, p, tracing.PCSampling{StallReasons: []string{"waitcn"}}, profiler.ErrInvalidConfig,
				"did you mean waitcnt?")
			refused(t, p, tracing.PCSampling{Method: "host_trap", StallReasons: []string{"waitcnt"}},
				profiler.ErrInvalidConfig, "name none")
			_, err := p.Start(profiler.Config{
				Output: io.Discard, Trace: conformance.Filter(t, "marker"), PCSampling: &tracing.PCSampling{},
			})
			require.ErrorIs(t, err, profiler.ErrInvalidConfig)
			double.Fail("rocprofiler_query_pc_sampling_agent_configurations",
				uint32(rocprof.StatusErrorIncompatibleKernel))
			refused(t, p, tracing.PCSampling{}, profiler.ErrUnsupported, "driver is too old")
			double.Fail("rocprofiler_configure_pc_sampling_service", uint32(rocprof.StatusErrorNotAvailable))
			refused(t, p, tracing.PCSampling{}, profiler.ErrBusy, "stop it first")
		},
		"by the user's variable": func(t *testing.T, _ gputest.Double) {
			t.Setenv(betaVariable, "0")
			refused(t, listOnly(t), tracing.PCSampling{}, profiler.ErrUnsupported, "unset "+betaVariable)
		},
		"without a reservation": func(t *testing.T, _ gputest.Double) {
			refused(t, open(t, "kernel"), tracing.PCSampling{}, profiler.ErrLocked, "not reserved")
			assert.Equal(t, "unset", loader.DefaultEnv(betaVariable, "unset"))
		},
		"beyond the reservation": func(t *testing.T, double gputest.Double) {
			p, err := reservePCs(tracing.PCSampling{Period: 20})
			require.NoError(t, err)
			refused(t, p, tracing.PCSampling{Period: 19}, profiler.ErrLocked, "not reserved")
			refused(t, p, tracing.PCSampling{Method: "host_trap"}, profiler.ErrLocked, "not reserved")
			q := startHIP(t)
			assert.NotEmpty(t, conformance.Record(t, p, profiler.Config{PCSampling: &tracing.PCSampling{}},
				func() { q.Launch(1, 1, 0) }).In(tracing.PCSample))
		},
	} {
		t.Run(name, func(t *testing.T) { gputest.WithROCmDouble(t, "1.0", test) })
	}
}
