//go:build cupti && linux && cgo

package cudatest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
)

// eachPython runs a test with each supported release. On a GPU it takes the machine's own.
func eachPython(t *testing.T, test func(t *testing.T, program string)) {
	t.Parallel()
	if gputest.HasGPU() {
		test(t, "python3")
		return
	}
	supported, _ := sdktest.Pythons(t)
	for _, python := range supported {
		t.Run(python.Release, func(t *testing.T) {
			t.Parallel()
			test(t, python.Program())
		})
	}
}

// seenByPython adds up the counts by stack that a program's processes have printed.
func seenByPython(t *testing.T, p *process) counts {
	all := counts{}
	for line := range strings.Lines(p.stdout()) {
		var some counts
		require.NoError(t, json.Unmarshal([]byte(line), &some))
		for stack, n := range some {
			all[stack] += n
		}
	}
	return all
}

func TestPythonStacks(t *testing.T) {
	eachPython(t, func(t *testing.T, program string) {
		for _, mode := range []string{"all", "python"} {
			p := record(t, []string{program, stackSource(t, "frames.py")}, "--stacks", mode)
			tr := p.completeTrace()
			assert.Empty(t, tr.Notices)
			assert.Equal(t, seenByPython(t, p), tr.in(tracing.Kernel).countBy(byStack))
			assert.Equal(t, seenByPython(t, p), tr.launches().countBy(byStack))
			// A forked child runs these lines too.
			assert.Equal(t, counts{at(t, "lines", "frames.py", "three times"): 6}, tr.withBlocks(2).countBy(byCaller))
			assert.Equal(t, counts{at(t, "lines", "frames.py", "five times"): 10}, tr.withBlocks(3).countBy(byCaller))
			innermost := tr.withBlocks(2).events[0].Origin.Stack[0]
			assert.Equal(t, stackSource(t, "gpu.py"), innermost.File, "the frames of ctypes and the driver are dropped")
		}
	})
}

func TestNoStacks(t *testing.T) {
	t.Parallel()
	tr := record(t, python(t, "stacks/training.py", "graph"), "--stacks=none").completeTrace()
	assert.Len(t, tr.in(tracing.Kernel).events, 6)
	for _, e := range tr.events {
		assert.Empty(t, stackText(e.Origin)+stackText(e.Capture))
	}

	p := start(t, recorded(t, []string{"true"}, "--stacks=native"))
	assert.Equal(t, "exit status 2", p.wait())
	assert.Contains(t, p.stderr(), "it must be all, python or none")
}

func TestPythonsThatCannotBeRead(t *testing.T) {
	needDouble(t)
	t.Parallel()
	_, others := sdktest.Pythons(t)
	for _, python := range others {
		tr := record(t, []string{python.Program(), stackSource(t, "training.py"), "graph"}).completeTrace()
		want := "is not a final release of CPython 3.10 to 3.14"
		if strings.HasSuffix(python.Release, "t") {
			want = "is a free-threaded or debug build"
		}
		require.Len(t, tr.Notices, 1)
		assert.Contains(t, tr.Notices[0], want)
		assert.Contains(t, tr.Notices[0], "("+strings.TrimSuffix(python.Release, "t")+".")
		assert.Contains(t, byStack(tr.in(tracing.Kernel).events[0]), "_PyEval_EvalFrame", "it has native frames")
	}
}

// The program loads Python after its first launch, and runs it twice.
func TestAnEmbeddedPython(t *testing.T) {
	needDouble(t)
	eachPython(t, func(t *testing.T, program string) {
		prefix := filepath.Dir(filepath.Dir(program))
		libraries, err := filepath.Glob(prefix + "/lib/libpython3.*.so.1.0")
		require.NoError(t, err)
		require.Len(t, libraries, 1)
		const script = "import ctypes\nlaunch = ctypes.CDLL(None).gpu_launch\ndef step():\n\tlaunch(1)\nstep()"
		command := []string{loaderPath(t), libraries[0], "python", script, "call", "Py_IsInitialized", "0"}
		tr := start(t, recorded(t, command), "PYTHONHOME="+prefix).finish().completeTrace()
		assert.Equal(t, counts{"step <string>:4 < <module> <string>:5": 1}, tr.withBlocks(1).countBy(byStack))
		for caller := range tr.withBlocks(100).countBy(byCaller) {
			assert.Contains(t, caller, "main loader.c:")
		}
	})
}

func TestABackwardPassIsUnderItsCall(t *testing.T) {
	t.Parallel()
	tr := record(t, python(t, "stacks/training.py", "train")).completeTrace()
	for blocks, call := range map[uint32]string{
		10: "the first pass", 11: "the second pass", 12: "the pass with its own gradient",
	} {
		stacks := tr.withBlocks(blocks).countBy(byStack)
		require.Len(t, stacks, 1)
		for stack, n := range stacks {
			assert.Equal(t, 5, n)
			assert.True(t, strings.HasPrefix(stack, at(t, "engine", "training.py", "in the pass")), stack)
			assert.Contains(t, stack, " < "+at(t, "train", "training.py", call)+" < <module> ")
			assert.NotContains(t, stack, "__init__.py")
		}
	}
}

func TestAGraphsKernelHasTheStackOfItsCapture(t *testing.T) {
	t.Parallel()
	tr := record(t, python(t, "stacks/training.py", "graph")).completeTrace()
	byCapture := func(e tracing.Event) string { return byCaller(tracing.Event{Origin: e.Capture}) }
	for blocks, node := range map[uint32]string{20: "the first node", 21: "the second node"} {
		assert.Equal(t, counts{at(t, "graph", "training.py", node): 3}, tr.withBlocks(blocks).countBy(byCapture))
		assert.Equal(t, counts{at(t, "graph", "training.py", "the replay"): 3}, tr.withBlocks(blocks).countBy(byCaller))
	}
}

func TestCopiesWaitsAndAllocationsHaveStacks(t *testing.T) {
	t.Parallel()
	on := func(comment string) counts { return counts{at(t, "memory", "training.py", comment): 1} }
	callers := func(tr trace, operation tracing.Operation) counts {
		return tr.where(func(e tracing.Event) bool { return e.Operation == operation }).countBy(byCaller)
	}
	command := python(t, "stacks/training.py", "memory")
	tr := record(t, command, "--trace", "copy,memset,memory,sync").completeTrace()
	assert.Subset(t, callers(tr, tracing.Allocate), on("the allocation"))
	assert.Equal(t, on("the memset"), callers(tr, tracing.Fill))
	assert.Subset(t, callers(tr, tracing.WaitStream), on("the wait"))
	assert.Equal(t, on("the copy"), callers(tr, tracing.DeviceToHost))
	assert.Equal(t, on("the release"), callers(tr, tracing.Free))

	tr = record(t, command, "--trace", "driver").completeTrace()
	assert.Equal(t, on("the allocation"), callers(tr, "cuMemAlloc"))
	assert.Equal(t, on("the wait"), callers(tr, "cuStreamSynchronize"))
}

// Beside a thread that waits for input, others make and free frames and code as fast as they can, and end.
func TestThreadsAreSampledBetweenLaunches(t *testing.T) {
	eachPython(t, func(t *testing.T, program string) {
		loader := at(t, "load", "training.py", "the slow loader")
		isChurn := func(e tracing.Event) bool { return strings.Contains(byStack(e), "churn.py") }
		p := start(t, recorded(t, []string{program, stackSource(t, "training.py"), "churn"}))
		p.awaitTrace("samples", func(tr trace) bool {
			samples := tr.in(tracing.HostSample)
			return samples.countBy(byCaller)[loader] >= 10 && len(samples.where(isChurn).events) >= 3
		})
		tr := p.finish().completeTrace()
		launchers := map[uint32]bool{}
		for _, launch := range tr.launches().events {
			launchers[launch.Thread] = true
		}
		ends := map[uint32]int64{}
		for _, sample := range tr.in(tracing.HostSample).events {
			assert.True(t, launchers[sample.Thread], "the main thread launches nothing, and is not sampled")
			assert.GreaterOrEqual(t, sample.Start, ends[sample.Thread], "a thread's samples do not overlap")
			assert.Greater(t, sample.End, sample.Start)
			ends[sample.Thread] = sample.End
			for _, f := range sample.Origin.Stack {
				if f.File == "churn.py" {
					assert.Regexp(t, `^(down|(down.<locals>.)?<genexpr>|<module>)$`, f.Function)
				}
			}
		}
	})
}

func TestAllOfAShortPauseIsSampled(t *testing.T) {
	eachPython(t, func(t *testing.T, program string) {
		first := at(t, "hurry", "training.py", "the start of a pause")
		second := at(t, "hurry", "training.py", "the end of a pause")
		p := start(t, recorded(t, []string{program, stackSource(t, "training.py"), "hurry"}))
		p.awaitTrace("samples", func(tr trace) bool {
			samples := tr.in(tracing.HostSample).countBy(byCaller)
			return samples[first] >= 10 && samples[second] >= 10
		})
		p.finish().completeTrace()
	})
}

func TestPythonEndsWhileItsDaemonsLaunch(t *testing.T) {
	needDouble(t)
	eachPython(t, func(t *testing.T, program string) {
		p := start(t, recorded(t, []string{program, stackSource(t, "training.py"), "daemons"}))
		assert.Equal(t, "exit status 7", p.wait())
		assert.True(t, p.trace().finished)
	})
}

// The agent and gpuprof both forget old stacks several times in this run.
func TestMoreStacksThanAreRemembered(t *testing.T) {
	needDouble(t)
	t.Parallel()
	const script = `
import gpu
gpu.start()
gpu.describe = lambda frame: ""
def steady(): gpu.launch(1)
for i in range(3000):
    exec(compile(f"def f{i}(): gpu.launch({i + 2})\nf{i}()", "x" * 3000, "exec"))
    steady()
gpu.finish()`
	p := prepare(t, recorded(t, []string{"python3", "-c", script}), "PYTHONPATH="+stackSource(t, ""))
	tr := p.start().finish().completeTrace()
	assert.Empty(t, tr.Notices)
	assert.Equal(t, counts{"steady <string>:5 < <module> <string>:8": 3000}, tr.withBlocks(1).countBy(byStack))
	for _, e := range tr.in(tracing.Kernel).events {
		if e.Grid[0] > 1 {
			require.Regexp(t, fmt.Sprintf("^f%d x+:1$", e.Grid[0]-2), byCaller(e))
		}
	}
	size, err := os.Stat(p.tracePath())
	require.NoError(t, err)
	assert.Less(t, size.Size(), int64(1<<20), "the file's name is stored once")
}
