//go:build cupti && linux && cgo

package clients

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

// lineWith returns the number of the only line of a file of testdata that ends in a text.
func lineWith(t *testing.T, file, end string) string {
	t.Helper()
	text, err := os.ReadFile(source(file))
	require.NoError(t, err)
	var found []string
	for i, line := range strings.Split(string(text), "\n") {
		if strings.HasSuffix(line, end) {
			found = append(found, strconv.Itoa(i+1))
		}
	}
	require.Len(t, found, 1, "the lines of %s that end in %q", file, end)
	return found[0]
}

// frames returns an event's stack. That of a graph's work is the one that captured it.
func frames(e *tracing.Event) []tracing.Frame {
	if o := cmp.Or(e.Capture, e.Origin); o != nil {
		return o.Stack
	}
	return nil
}

// lineIn is the innermost line of a file on an event's stack, or nothing.
func lineIn(file string) property {
	return func(e *tracing.Event) string {
		for _, f := range frames(e) {
			if filepath.Base(f.File) == file && f.Line > 0 {
				return strconv.Itoa(f.Line)
			}
		}
		return ""
	}
}

func stack(e *tracing.Event) string {
	var text []string
	for _, f := range frames(e) {
		if f.File == "" {
			text = append(text, f.Function)
		} else {
			text = append(text, fmt.Sprintf("%.80s %s:%d", f.Function, filepath.Base(f.File), f.Line))
		}
	}
	if e.Origin != nil && e.Origin.Thread != (tracing.Thread{}) {
		text = append(text, "thread "+e.Origin.Thread.Name)
	}
	return strings.Join(text, " < ")
}

func (all events) under(function string) events {
	return all.where(func(e *tracing.Event) bool {
		return slices.ContainsFunc(frames(e), func(f tracing.Frame) bool { return f.Function == function })
	})
}

func logStacks(t *testing.T, what string, all events, shown int) {
	t.Helper()
	times := map[string]time.Duration{}
	for _, e := range all {
		times[stack(e)] += time.Duration(e.End - e.Start)
	}
	stacks := slices.SortedFunc(maps.Keys(times), func(a, b string) int { return cmp.Compare(times[b], times[a]) })
	t.Logf("%s: %d events, %v, %d stacks", what, len(all), all.time(), len(stacks))
	for _, s := range stacks[:min(shown, len(stacks))] {
		t.Logf("  %v: %.900s", times[s], s)
	}
}

// recordStacks records a command, and checks that 99% of its kernels' time is explained.
func recordStacks(t *testing.T, name string, command []string, explained func(*tracing.Event) bool,
	flags ...string) recording {
	t.Helper()
	r := record(t, name, command, flags...)
	r.checkComplete(t)
	file, err := os.ReadFile(filepath.Join(r.folder, traceName))
	require.NoError(t, err)
	t.Logf("%s: %d bytes for %d launches; notices: %q", name, len(file), len(r.launches()), r.Notices)
	if keep := os.Getenv(keepTracesVariable); keep != "" {
		assert.NoError(t, os.MkdirAll(keep, 0o755))
		assert.NoError(t, os.WriteFile(filepath.Join(keep, name+".gpuprof"), file, 0o644))
	}
	for _, notice := range r.Notices {
		assert.NotRegexp(t, `(?i)stack|addresses`, notice)
	}
	kernels := r.kernels()
	logStacks(t, name+": kernels", kernels, 6)
	logStacks(t, name+": unexplained", kernels.where(func(e *tracing.Event) bool { return !explained(e) }), 4)
	logStacks(t, name+": samples", r.in(tracing.HostSample), 3)
	share := kernels.where(explained).time().Seconds() / kernels.time().Seconds()
	t.Logf("%s: %.2f%% of kernel time is explained", name, 100*share)
	assert.GreaterOrEqual(t, share, 0.99, name)
	return r
}

func hasLineIn(file string) func(*tracing.Event) bool {
	return func(e *tracing.Event) bool { return lineIn(file)(e) != "" }
}

func TestStacksOfTraining(t *testing.T) {
	t.Parallel()
	const file = "train.py"
	r := recordStacks(t, "train", python(t, file, "torch", "transformers"), hasLineIn(file))
	line := lineIn(file)
	t.Logf("kernels by line: %v", r.kernels().countBy(line))

	backward := r.kernels().under("MmBackward0")
	assert.Equal(t, counts{lineWith(t, file, "loss.backward()"): len(backward)}, backward.countBy(line))
	assert.NotEmpty(t, backward.under("aten::mm"))
	assert.NotEmpty(t, r.kernels().with(line, lineWith(t, file, "labels=ids)")).under("aten::linear"))

	copies := r.in(tracing.Copy)
	assert.Len(t, copies.with(line, lineWith(t, file, "a pageable copy of 64 MiB")).under("aten::copy_"), 12)
	assert.Len(t, copies.with(line, lineWith(t, file, "a wait in every step")), 12)
	waits, allocations := r.in(tracing.Sync), r.in(tracing.Memory).with(operation, string(tracing.Allocate))
	t.Logf("waits by line: %v; allocations by line: %v", waits.countBy(line), allocations.countBy(line))
	assert.GreaterOrEqual(t, len(waits.with(line, lineWith(t, file, "a wait in every step"))), 12)
	assert.Greater(t, allocations.with(line, lineWith(t, file, "labels=ids)")).bytes(), uint64(8*250<<20), "the leak")

	// The loader sleeps for 384 ms, in 12 parts.
	loader := r.in(tracing.HostSample).with(line, lineWith(t, file, "a slow loader")).time()
	t.Logf("the loader's samples stand for %v", loader)
	assert.Greater(t, loader, 100*time.Millisecond)
}

// These passes have no seed, or run Python on autograd's thread.
func TestStacksOfBackwardPasses(t *testing.T) {
	t.Parallel()
	const file = "backward.py"
	r := recordStacks(t, "backward", python(t, file, "torch"), hasLineIn(file))
	line := lineIn(file)
	for operator, end := range map[string]string{
		"SinBackward0": "# with a gradient", "CosBackward0": "# as a function", "ExpBackward0": "# in a graph",
	} {
		assert.Equal(t, []string{lineWith(t, file, end)},
			slices.Collect(maps.Keys(r.kernels().under(operator).countBy(line))), operator)
	}
	own := r.kernels().with(line, lineWith(t, file, "# in Python"))
	require.Len(t, own, 5)
	assert.True(t, strings.HasSuffix(stack(own[0]), file+":"+lineWith(t, file, "# of Python")), stack(own[0]))
}

func TestStacksOfGeneration(t *testing.T) {
	t.Parallel()
	const file = "generate.py"
	r := recordStacks(t, "generate", python(t, file, "torch", "transformers"), hasLineIn(file))
	assert.Greater(t, len(r.kernels().with(lineIn(file), lineWith(t, file, "model.generate("))), 3*16*4*4)
}

func TestStacksOfTriton(t *testing.T) {
	t.Parallel()
	const file = "matmul_softmax.py"
	for _, mode := range []string{"plain", "graph"} {
		r := recordStacks(t, "triton-"+mode, python(t, file+" "+mode+" 20", "torch", "triton"), hasLineIn(file))
		assert.Equal(t, counts{lineWith(t, file, "num_warps=8, num_stages=3)"): 21},
			r.kernels().with(name, "matmul").countBy(lineIn(file)), mode)
		assert.Equal(t, counts{lineWith(t, file, "(x, y, N, num_warps=8)"): 21},
			r.kernels().with(name, "softmax").countBy(lineIn(file)), mode)
	}
}

// XLA launches some of its work from threads of its own, which run no Python.
func TestStacksOfJAX(t *testing.T) {
	t.Parallel()
	const file = "jax_steps.py"
	command := append([]string{"env", "JAX_PLATFORMS=cuda", "XLA_PYTHON_CLIENT_PREALLOCATE=false"},
		python(t, file, "jax", "jax_plugins")...)
	r := recordStacks(t, "jax", command, func(e *tracing.Event) bool {
		namesThread := e.Origin != nil && e.Origin.Thread != (tracing.Thread{}) && len(e.Origin.Stack) > 0
		return lineIn(file)(e) != "" || namesThread
	})
	t.Logf("kernels by line: %v", r.kernels().countBy(lineIn(file)))
}

func TestStacksOfCUDA(t *testing.T) {
	const file = "lines.cu"
	t.Parallel()
	for _, flags := range []string{"-g -O0 -cudart=shared", "-g -O3"} {
		t.Run(strings.ReplaceAll(flags, " ", ""), func(t *testing.T) {
			t.Parallel()
			program := compile(t, file, append(strings.Fields(flags), "-Xlinker=-rpath=/usr/local/cuda/lib64")...)
			r := recordStacks(t, "lines"+strings.Fields(flags)[1], []string{program},
				hasLineIn(file))
			at := func(comment string) string { return lineWith(t, file, "// "+comment) }
			assert.Equal(t, counts{
				at("first scale"): 10, at("second scale"): 10, at("shift"): 10, at("Thrust"): 1, at("in a thread"): 1,
				at("captured"): 3,
			}, r.kernels().countBy(lineIn(file)))
			assert.Equal(t, counts{"main lines.cu:" + at("first scale"): 10},
				r.kernels().with(lineIn(file), at("first scale")).countBy(stack), "the runtime's frames are dropped")
			assert.Equal(t, counts{at("memset"): 1}, r.in(tracing.Memset).countBy(lineIn(file)))
			assert.Equal(t, counts{at("copy"): 1}, r.in(tracing.Copy).countBy(lineIn(file)))
			assert.Contains(t, r.in(tracing.Memory).countBy(lineIn(file)), at("allocation"))
			assert.Contains(t, r.in(tracing.Sync).countBy(lineIn(file)), at("wait"))
		})
	}
}

func TestStacksAgreeWithTorchProfiler(t *testing.T) {
	t.Parallel()
	const file = "forward.py"
	r := recordStacks(t, "forward", python(t, file, "torch"), hasLineIn(file))
	var theirs counts
	profiled := run(t, "profiled", python(t, file+" profile", "torch"))
	require.NoError(t, json.Unmarshal([]byte(profiled.printed("lines")), &theirs), profiled.output())
	t.Logf("torch.profiler's kernels by line: %v", theirs)
	assert.Greater(t, len(theirs), 8)
	assert.Equal(t, theirs, r.kernels().within("forward").countBy(lineIn(file)))
}
