//go:build cupti && linux && cgo

package cudatest

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestKernelCounts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		steps, stdout string
		kernels       counts
	}{
		"many": {
			"init zero increment=20000 empty=7 scale=3 count", "count 20000\n",
			counts{"increment": 20000, "empty": 7, cuda.Scale: 3},
		},
		"graph":        {"init zero graph=30 count", "count 300\n", counts{"increment": 300}},
		"only-capture": {"init zero graph=0 count", "count 0\n", counts{}},
		"unloaded":     {"init scale=5 sync unload load empty=6 sync unload", "", counts{cuda.Scale: 5, "empty": 6}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := record(t, host(t, c.steps))
			assert.Equal(t, c.stdout, p.stdout())
			assert.Equal(t, c.kernels, p.completeTrace().kernels())
		})
	}
}

// CUPTI 13 takes a buffer for each thread, however little that launches.
func TestManyThreadsLoseNothing(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string]string{"idle": "init", "behind-work": "init spin=500"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, recorded(t, host(t, steps+" threads=2000 sync")), "DOUBLE_THREAD_BUFFERS=1").finish()
			assert.Equal(t, 2000, p.completeTrace().kernels()["empty"])
		})
	}
}

func TestShortRecords(t *testing.T) {
	t.Parallel()
	command := recorded(t, host(t, "init zero increment=2000 graph=30 scale=3 count"))
	p := start(t, command, append(gputest.Env132(t), gputest.ShortVariable+"=1")...).finish()
	assert.Equal(t, "2300", p.printed("count"))
	assert.Equal(t, counts{"increment": 2300, cuda.Scale: 3}, p.completeTrace().kernels())
	assert.NotContains(t, p.stderr(), "no effect")
}

func TestGraphsThatKernelsLaunch(t *testing.T) {
	needDouble(t)
	t.Parallel()
	command := host(t, "init zero device-graph=3 sync")
	byNode := start(t, recorded(t, command), gputest.Env132(t)...).finish()
	assert.Contains(t, byNode.stderr(), "INCOMPLETE")
	whole := start(t, recorded(t, command, "--trace", "kernel,cuda.graph_trace"), gputest.Env132(t)...).finish()
	assert.Equal(t, counts{"graph 2": 6}, whole.completeTrace().kernels(),
		"each replay, and the graph that it launched")
}

func TestKernelsFollowTheirLaunches(t *testing.T) {
	t.Parallel()
	began := now(t)
	p := record(t, host(t, "pid=host init empty=50 sync"))
	tr := p.completeTrace()
	first, last := tr.span(t)
	assert.Greater(t, first, began.Nanoseconds())
	assert.Less(t, last, now(t).Nanoseconds())

	id := uint32(p.number("host"))
	assert.Equal(t, map[uint32]int{id: 50}, tr.kernelsByProcess(t))
	require.Len(t, tr.processes, 1)
	assert.Equal(t, "host", tr.processes[0].Name)
	assert.Equal(t, tracing.CUDA, tr.processes[0].Vendor)
	assert.Equal(t, counts{"cuLaunchKernel": 50}, tr.launches().countBy(func(e tracing.Event) string {
		assert.Equal(t, id, e.Thread)
		return string(e.Operation)
	}))
	byCorrelation := func(e tracing.Event) string { return strconv.FormatUint(e.Correlation, 10) }
	assert.Equal(t, tr.launches().countBy(byCorrelation), tr.in(tracing.Kernel).countBy(byCorrelation))
}

func TestDescendantsShareOneTrace(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		steps   string
		kernels counts // by the label of the process
	}{
		"fork-before-init": {
			"fork pid=a init empty=10 sync end fork pid=b init empty=20 sync _exit=0 end pid=parent init " +
				"empty=40 sync wait",
			counts{"a": 10, "b": 20, "parent": 40},
		},
		"fork-after-init": {
			"pid=parent init empty=10 fork init-refused end fork _exit=0 end wait empty=20 sync",
			counts{"parent": 30},
		},
		"fork-then-exec": {
			"pid=parent init empty=10 fork exec pid=child init empty=20 sync end wait empty=30 sync",
			counts{"parent": 40, "child": 20},
		},
		"spawn": {
			"pid=parent init empty=40 spawn pid=a init empty=10 sync end spawn pid=b init empty=20 sync end sync wait",
			counts{"a": 10, "b": 20, "parent": 40},
		},
		"exec": {"pid=both init empty=10 sync exec init empty=20 sync", counts{"both": 30}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := record(t, host(t, c.steps))
			want := map[uint32]int{}
			for label, n := range c.kernels {
				want[uint32(p.number(label))] = n
			}
			assert.Equal(t, want, p.completeTrace().kernelsByProcess(t))
		})
	}
}

// nvtxEnvironment tells the host where NVTX's functions are. The double has them in its driver.
func nvtxEnvironment(t *testing.T) []string {
	if !gputest.HasGPU() {
		return nil
	}
	return []string{"HOST_NVTX=" + gputest.Companion(t, "libnvtx3interop.so.1", "libnvToolsExt.so.1").Path}
}

func TestNVTX(t *testing.T) {
	t.Parallel()
	env := nvtxEnvironment(t)
	for name, c := range map[string]struct {
		steps            string
		markers, regions counts
	}{
		"after-init": {
			"init empty=1 push=outer empty=2 push=inner empty=4 pop mark=here pop empty=8 sync",
			counts{"outer": 1, "inner": 1, "here": 1}, counts{"": 9, "outer": 2, "outer/inner": 4},
		},
		"before-init": {
			"push=early init empty=2 push=inner empty=4 pop pop empty=8 sync",
			counts{"early": 1, "inner": 1}, counts{"": 8, "early": 2, "early/inner": 4},
		},
		"before-fork": {
			"push=early pop fork init push=child empty=2 pop sync end wait",
			counts{"child": 1}, counts{"child": 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := start(t, recorded(t, host(t, c.steps)), env...).finish().completeTrace()
			finished := tr.in(tracing.Marker).where(func(e tracing.Event) bool {
				return e.Flags&tracing.Unfinished == 0
			})
			assert.Subset(t, finished.countBy(byName), c.markers)
			assert.Equal(t, c.regions, tr.in(tracing.Kernel).countBy(byRegions))
		})
	}
}

func TestNVTXStringsAreKeptOnce(t *testing.T) {
	needDouble(t)
	t.Parallel()
	p := record(t, host(t, "register=early init register=late register=early"))
	assert.Equal(t, "handles 1\nhandles 1\nhandles 1\n", p.stdout())
	assert.Equal(t, counts{"early": 2, "late": 1}, p.completeTrace().in(tracing.Marker).countBy(byName))
}
