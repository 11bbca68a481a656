//go:build rocm && linux && cgo

package rocmtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/workload/hip"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

const imageVariable = "HOST_IMAGE"

// eachRuntime runs test for each ROCm that has both HIP and rocprofiler-sdk, on the stand-in for the kernel's driver.
// A child first compiles the kernels for the host.
func eachRuntime(t *testing.T, test func(*testing.T, machine)) {
	installed := sdktest.WholeROCm(t)
	if len(installed) == 0 {
		t.Skip("skipped: no ROCm with both HIP and rocprofiler-sdk is installed")
	}
	for _, rocm := range installed {
		t.Run(rocm.Release, func(t *testing.T) {
			m := machine(sdktest.ROCmEnv(rocm)).with(gputest.DriverEnv(t)...).
				with(imageVariable + "=" + filepath.Join(t.TempDir(), "kernels"))
			if gputest.InChild(t, m...) {
				device, err := hip.Open()
				require.NoError(t, err)
				require.NoError(t, os.WriteFile(os.Getenv(imageVariable), device.Image, 0o600))
				return
			}
			test(t, m)
		})
	}
}

// perDevice counts a domain's events by the PCI address of their device.
func (o *outcome) perDevice(domain tracing.Domain) map[string]int {
	counts := map[string]int{}
	for _, e := range o.In(domain) {
		i := slices.IndexFunc(o.Devices, func(d tracing.Device) bool {
			return e.Flags&tracing.HasDevice != 0 && d.Process == e.Process && d.Ordinal == e.Device
		})
		if i >= 0 {
			counts[o.Devices[i].PCIAddress]++
		}
	}
	return counts
}

func TestRealHIPCallsAndTheirWork(t *testing.T) {
	eachRuntime(t, func(t *testing.T, m machine) {
		o := m.record(t, "", "push=step launch=100 copy pop push=replay graph=5 pop spin=20").complete(t)
		launches, work := conformance.Launches(&o.Trace), map[string]int{}
		for _, e := range o.In(tracing.Kernel, tracing.Copy) {
			require.Contains(t, launches, e.Correlation)
			work[string(launches[e.Correlation].Operation)+" "+e.Name+" "+conformance.Regions(e.Origin)]++
		}
		assert.Equal(t, map[string]int{
			"hipModuleLaunchKernel increment step": 100, "hipMemcpyHtoD  step": 1, "hipGraphLaunch increment replay": 5,
			"hipModuleLaunchKernel spin ": 1,
		}, work)
	})
}

func TestRealHIPForksAndEndings(t *testing.T) {
	eachRuntime(t, func(t *testing.T, m machine) {
		for _, c := range []struct {
			flags, steps string
			kernels      []int
		}{
			{"", "launch=3 sync _exit", []int{3}},
			{"", "launch=3 graph=2 syncs=1 sync _exit", []int{5}},
			{"", "mark=a fork launch=3 exit join fork launch=4 sync _exit join launch=5", []int{3, 4, 5}},
			{"", "launch=2 fork _exit join launch=1", []int{3}},
			{"--profiler-api", "launch=1 resume launch=2 pause launch=4 resume launch=8", []int{10}},
		} {
			assert.Equal(t, c.kernels, m.record(t, c.flags, c.steps).complete(t).perProcess(tracing.Kernel), c.steps)
		}
		assert.Equal(t, tracing.Loss{Untimed: 3, Unknown: true},
			m.record(t, "", "launch=5 sync spin=60000 launch=2 kill").Stats.Lost)
	})
}

func TestRealHIPOnTwoDevices(t *testing.T) {
	const first, second = "0000:05:00.0", "0000:06:00.0"
	eachRuntime(t, func(t *testing.T, m machine) {
		const steps = "launch=1 sync device=1 launch=2 copy sync peer sync"
		for variable, addresses := range map[string][2]string{
			"HIP_VISIBLE_DEVICES=0,1": {first, second}, "HIP_VISIBLE_DEVICES=1,0": {second, first},
			"ROCR_VISIBLE_DEVICES=1,0": {second, first},
		} {
			o := m.with(variable).record(t, "", steps).complete(t)
			assert.Equal(t, addresses, [2]string{o.Devices[0].PCIAddress, o.Devices[1].PCIAddress}, variable)
			assert.Equal(t, map[string]int{addresses[0]: 1, addresses[1]: 2}, o.perDevice(tracing.Kernel), variable)
			assert.Equal(t, map[string]int{addresses[1]: 2}, o.perDevice(tracing.Copy), variable)
			assert.Equal(t, map[string]int{"copy:host_to_device": 1, "copy:peer_to_peer": 1},
				conformance.Operations(o.In(tracing.Copy)), variable)
		}
		for _, variable := range []string{"HIP_VISIBLE_DEVICES=1", "ROCR_VISIBLE_DEVICES=1"} {
			o := m.with(variable).record(t, "", "launch=2").complete(t)
			assert.Len(t, o.Devices, 1)
			assert.Equal(t, map[string]int{second: 2}, o.perDevice(tracing.Kernel), variable)
		}
	})
}

// The stand-in's counters all read zero, and its thread traces are empty.
func TestRealHIPWithTheProfilingHardware(t *testing.T) {
	eachRuntime(t, func(t *testing.T, m machine) {
		counted := 0
		for _, k := range m.record(t, "--counters SQ_WAVES --launches 2", "launch=3 graph=2").complete(t).Events {
			counted += len(k.Counters)
		}
		assert.Equal(t, 2, counted)
		assert.NotEmpty(t, m.record(t, "--sample-counters SQ_WAVES", "spin=50 sync").complete(t).In(tracing.Sample))
		o := m.record(t, "--thread-trace buffer=1MiB --kernel ^increment$", "launch=2 spin=1").complete(t)
		assert.Len(t, o.ThreadTraces, 2)
		m.refuses(t, "--pc-sampling", "PC sampling", 1)
	})
}

// functionsOf lists the first functions of a stack, innermost first.
func functionsOf(o *tracing.Origin, count int) string {
	var functions []string
	for _, f := range o.Stack[:min(count, len(o.Stack))] {
		functions = append(functions, f.Function)
	}
	return strings.Join(functions, " < ")
}

func TestRealHIPStacks(t *testing.T) {
	eachRuntime(t, func(t *testing.T, m machine) {
		native := map[string]int{}
		for _, e := range m.record(t, "", "launch=3 copy graph=2").complete(t).In(tracing.Kernel, tracing.Copy) {
			native[functionsOf(e.Origin, 3)]++
		}
		assert.Equal(t, map[string]int{
			"launch < step < main": 3, "upload < step < main": 1, "replay < step < main": 2,
		}, native)

		source, err := os.ReadFile("testdata/launches.py")
		require.NoError(t, err)
		lines := strings.Split(string(source), "\n")
		pythons, _ := sdktest.Pythons(t)
		for _, python := range pythons {
			counts := map[string]int{}
			for _, k := range m.recordCommand(t, "", python.Program(),
				"testdata/launches.py").complete(t).In(tracing.Kernel) {
				assert.Regexp(t, "hipModuleLaunchKernel|hipGraphLaunch", lines[k.Origin.Stack[0].Line-1])
				counts[fmt.Sprint(k.Grid[0], " ", functionsOf(k.Origin, 2))]++
			}
			assert.Equal(t, map[string]int{
				"1 launch < forward": 100, "2 launch < worker": 300, "3 replay < <module>": 1, "4 launch < child": 1,
			}, counts, python.Release)
		}
	})
}
