//go:build rocm && linux && cgo

package rocmtest

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestCounts(t *testing.T) {
	t.Parallel()
	for _, release := range gputest.ROCmReleases {
		t.Run(release, func(t *testing.T) {
			o := double(t, release).record(t, "",
				"mark=first push=step launch=1000 graph=20 copy pop spin=30").complete(t)
			assert.Equal(t, map[string]int{"increment": 1020, "spin": 1}, o.names(tracing.Kernel))
			assert.Equal(t, map[string]int{"first": 1, "step": 1}, o.names(tracing.Marker))
			assert.Len(t, o.In(tracing.Copy), 1)
			launches := conformance.Launches(&o.Trace)
			for _, e := range o.In(tracing.Kernel) {
				require.Contains(t, launches, e.Correlation)
			}
			assert.NotContains(t, conformance.Operations(o.Events), "runtime:hipDeviceSynchronize")
			require.Len(t, o.Processes, 1)
			assert.Equal(t, "host", o.Processes[0].Name)
			require.Len(t, o.Devices, 2)
			assert.Equal(t, tracing.Device{
				Process: o.Processes[0].ID, Ordinal: 1, Vendor: tracing.ROCm,
				Name: "AMD Instinct Double", Architecture: "gfx90a",
				UUID: "GPU-0123456789abcde1", PCIAddress: "0001:c3:01.1", Processors: 104,
			}, o.Devices[1])
		})
	}
}

func TestProcessesInOneTrace(t *testing.T) {
	t.Parallel()
	o := double(t, "1.0").recordCommand(t, "", "sh", "-c", "$0 launch=3 & $0 launch=5; wait",
		filepath.Join(sharedDir, "host"))
	assert.Equal(t, []int{3, 5}, o.complete(t).perProcess(tracing.Kernel))
}

func TestFork(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags, steps     string
		kernels, markers []int
	}{
		"before HSA": {
			"", "load mark=a fork launch=3 sync _exit join fork mark=b mark=c launch=4 exit join launch=5",
			[]int{3, 4, 5}, []int{1, 2},
		},
		"idle child":   {"", "load mark=a fork exit join launch=5", []int{5}, []int{1}},
		"after HSA":    {"", "mark=a launch=2 sync fork mark=b exit join launch=5", []int{7}, []int{1}},
		"in the delay": {"--delay 500ms", "load fork sleep=800 launch=3 exit join launch=5", []int{3, 5}, nil},
		"while paused": {"--profiler-api", "load fork launch=1 resume launch=3 exit join launch=5", []int{3}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := double(t, "1.0").record(t, c.flags, c.steps).complete(t)
			assert.Equal(t, c.kernels, o.perProcess(tracing.Kernel))
			assert.Equal(t, c.markers, o.perProcess(tracing.Marker))
			assert.NotContains(t, o.output, "the child's status")
		})
	}
}

func TestAChildExitsThoughWorkWasInFlight(t *testing.T) {
	t.Parallel()
	childExits(t, double(t, "1.0"))
}

func childExits(t *testing.T, m machine) {
	o := m.record(t, "", "spin=300 fork print=goodbye exit=7 join").complete(t)
	assert.Contains(t, o.output, "goodbye\n")
	assert.Contains(t, o.output, "the child's status is 7")
	assert.Len(t, o.In(tracing.Kernel), 1)
}

func TestAChildDoesNotRepeatBufferedRecords(t *testing.T) {
	t.Parallel()
	o := double(t, "1.0").record(t, "--trace marker,rocm.correlation_id_retirement", "marks=7 fork marks=2 exit join")
	assert.Zero(t, o.status)
	assert.Equal(t, []int{2, 7}, o.perProcess("rocm.correlation_id_retirement"))
}

// In these the double reports work late, as the runtime's own thread may.
func TestEndingWithoutExitHandlers(t *testing.T) {
	for name, c := range map[string]struct {
		steps   string
		status  int
		kernels int
		lost    tracing.Loss
	}{
		"after a sync":  {"lag=1 launch=20 sync _exit=7", 7, 20, tracing.Loss{}},
		"after a copy":  {"lag=1 launch=20 sync copy _exit", 0, 20, tracing.Loss{}},
		"after a graph": {"lag=1 graph=20 sync _exit", 0, 20, tracing.Loss{}},
		"killed idle":   {"launch=20 reported kill", -1, 20, tracing.Loss{}},
		"killed busy": {
			"launch=20 reported spin=60000 launch=4 graph=6 kill", -1, 20, tracing.Loss{Untimed: 11, Unknown: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := double(t, "1.0").record(t, "", c.steps)
			// The wait for reports is bounded, and a busy machine can starve their thread for longer.
			for tries := 1; tries < 3 && o.Stats.Lost != c.lost; tries++ {
				o = double(t, "1.0").record(t, "", c.steps)
			}
			assert.Equal(t, c.status, o.status)
			assert.Len(t, o.In(tracing.Kernel), c.kernels)
			assert.Equal(t, c.lost, o.Stats.Lost)
		})
	}
}

func TestDropsJustBeforeTheEnd(t *testing.T) {
	t.Parallel()
	o := double(t, "1.0").record(t, "--trace marker", "load hold=1 marks=300000 hold=0 _exit")
	assert.Less(t, len(o.Events), 300000)
	assert.True(t, o.Stats.Lost.Unknown)
}

// The long kernel on another stream makes every wait for reports time out.
func TestWaitingForReportsIsBounded(t *testing.T) {
	t.Parallel()
	o := double(t, "1.0").record(t, "", "spin=60000 push=syncs syncs=2000 pop _exit")
	require.Len(t, o.In(tracing.Marker), 1)
	e := o.In(tracing.Marker)[0]
	assert.Less(t, time.Duration(e.End-e.Start), time.Second)
}

func TestBounds(t *testing.T) {
	t.Parallel()
	const calls = "launch=1 resume mark=a launch=2 pause mark=b launch=4 pause resume resume launch=8 pause " +
		"launch=16 resume launch=32"
	for name, c := range map[string]struct {
		flags, steps     string
		kernels, markers int
	}{
		"on request":   {"--profiler-api", calls, 42, 1},
		"not asked to": {"", calls, 63, 2},
		"delay":        {"--delay 2s", "mark=a launch=1 sleep=2300 mark=b launch=2", 2, 1},
		"duration":     {"--duration 2s", "mark=a launch=1 sleep=2300 mark=b launch=2", 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := double(t, "1.0").record(t, c.flags, c.steps).complete(t)
			assert.Equal(t, map[string]int{"increment": c.kernels}, o.names(tracing.Kernel))
			assert.Len(t, o.In(tracing.Marker), c.markers)
		})
	}
}
