//go:build rocm && linux && cgo

package rocmtest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
)

// eachSDK runs test for each real library that is installed, with its headers. It does so once with the SDK named
// to the program, and once with the program left to choose, as on a machine with AMD's driver.
func eachSDK(t *testing.T, test func(*testing.T, sdktest.SDK, machine)) {
	sdktest.EachROCm(t, true, func(t *testing.T, sdk sdktest.SDK) {
		m := machine(sdktest.ROCmEnv(sdk))
		t.Run("named", func(t *testing.T) {
			library, err := filepath.Glob(filepath.Join(sdk.Lib, "librocprofiler-sdk.so*"))
			require.NoError(t, err)
			test(t, sdk, m.with("GPUPROF_ROCPROFILER_LIBRARY="+library[0]))
		})
		t.Run("preloaded", func(t *testing.T) {
			driver := filepath.Join(t.TempDir(), "driver.so")
			require.NoError(t, compile("testdata/driver.c", driver, "-shared", "-fPIC"))
			test(t, sdk, m.preloading(driver))
		})
	})
}

// preloading adds a library to the machine's LD_PRELOAD.
func (m machine) preloading(library string) machine {
	setting := "LD_PRELOAD=" + library
	for _, variable := range m {
		if strings.HasPrefix(variable, "LD_PRELOAD=") {
			setting = variable + ":" + library
		}
	}
	return m.with(setting)
}

// Here the real ROCTx and rocprofiler-register load the SDK, and that the agent.
func TestRealMarkers(t *testing.T) {
	eachSDK(t, func(t *testing.T, _ sdktest.SDK, m machine) {
		for _, c := range []struct {
			flags, steps string
			markers      []int
		}{
			{"", "mark=first push=step marks=1000 pop", []int{1002}},
			{"", "marks=3 _exit", []int{3}},
			{"", "marks=3 fork marks=1 exit join fork marks=2 _exit join fork exit join marks=1", []int{1, 2, 4}},
			{"--profiler-api", "marks=1 resume marks=2 pause marks=4 resume marks=8", []int{10}},
			{"--delay 1s", "marks=1 sleep=1500 marks=2", []int{2}},
		} {
			assert.Equal(t, c.markers, m.record(t, c.flags, c.steps).complete(t).perProcess(tracing.Marker), c.steps)
		}
		o := m.record(t, "--trace marker,rocm.correlation_id_retirement", "marks=7 fork marks=2 exit join")
		assert.Equal(t, []int{2, 7}, o.perProcess("rocm.correlation_id_retirement"))
	})
}

func TestRealDispatches(t *testing.T) {
	eachSDK(t, func(t *testing.T, sdk sdktest.SDK, m machine) {
		standIn := filepath.Join(t.TempDir(), "hsa.so")
		const source = "../../../backend/rocprof/collector/testdata/hsa/"
		require.NoError(t, compile(source+"hsa.c", standIn, source+"pmc.c", "-shared", "-fPIC",
			"-D__HIP_PLATFORM_AMD__", "-I"+sdk.Include))
		m = m.preloading(standIn).with("HOST_STANDIN=1")
		for _, c := range []struct {
			flags, steps string
			kernels      []int
		}{
			{"", "launch=1000 spin=50", []int{1001}},
			{"", "launch=3 sync _exit", []int{3}},
			{"", "mark=a fork launch=3 exit join fork launch=4 sync _exit join launch=5", []int{3, 4, 5}},
			{"--profiler-api", "launch=1 resume launch=2 pause launch=4 resume launch=8", []int{10}},
		} {
			o := m.record(t, c.flags, c.steps).complete(t)
			assert.Equal(t, c.kernels, o.perProcess(tracing.Kernel), c.steps)
			assert.Equal(t, map[string]int{"increment": len(o.In(tracing.Kernel))}, o.names(tracing.Kernel))
		}
		inRange := m.record(t, "", "push=step launch=1 pop").complete(t).In(tracing.Kernel)
		require.Len(t, inRange, 1)
		assert.Equal(t, []string{"step"}, inRange[0].Origin.Regions)
		for stack := range m.record(t, "", "launch=3").complete(t).stacks(tracing.Kernel) {
			assert.Regexp(t, `^(standin_launch < )?launch < step < main$`, stack)
		}
		childExits(t, m)
		assert.Len(t, m.record(t, "--thread-trace device=0", "launch=2").complete(t).ThreadTraces, 1)
		assert.Equal(t, tracing.Loss{Untimed: 3, Unknown: true},
			m.record(t, "", "launch=5 sync spin=60000 launch=2 kill").Stats.Lost)
		assert.Len(t, m.record(t, "--thread-trace default --kernel ^increment$", "launch=2").complete(t).ThreadTraces,
			2)
		assert.Empty(t, m.record(t, "--thread-trace default --kernel other", "launch=2").complete(t).ThreadTraces)
		// Each of the stand-in's counters always reads 2000.
		assert.Equal(t, 4*2000.0, m.record(t, "--counters SQ_WAVES --kernel ^incr --launches 2",
			"mark=a fork launch=3 exit join launch=5").complete(t).total(tracing.Kernel))
		assert.Equal(t, 2000.0,
			m.record(t, "--sample-counters SQ_WAVES", "launch=1 sleep=30").complete(t).total(tracing.Sample))
	})
}
