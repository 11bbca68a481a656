//go:build cupti && linux && cgo

package cudatest

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/tracing"
)

// PyTorch's kernels are templates whose names hold these.
const (
	sine   = "sin_kernel"
	cosine = "cos_kernel"
)

// needPython skips a test unless there is a GPU and a package to drive it.
func needPython(t *testing.T, module string) {
	t.Helper()
	gputest.NeedGPU(t)
	t.Parallel()
	needModule(t, module)
}

func needModule(t testing.TB, module string) {
	t.Helper()
	gputest.NeedGPU(t)
	const find = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
	if err := exec.Command("python3", "-c", find, module).Run(); err != nil {
		t.Skipf("skipped: needs python3 with %s: %v", module, err)
	}
}

func TestPyTorchEager(t *testing.T) {
	needPython(t, "torch")
	p := record(t, python(t, "pytorch.py", "eager"))
	assert.Equal(t, "result 0.7391\n", p.stdout(), "the cosine's fixed point")
	tr := p.completeTrace()
	kernels := tr.in(tracing.Kernel)
	assert.Equal(t, counts{"": 200}, kernels.named(sine).countBy(byRegions))
	assert.Equal(t, counts{"cosines": 100}, kernels.named(cosine).countBy(byRegions))
	assert.Equal(t, 300, len(kernels.events))
	assert.Equal(t, 1, tr.in(tracing.Marker).countBy(byName)["cosines"])
}

func TestPyTorchGraph(t *testing.T) {
	needPython(t, "torch")
	sines := record(t, python(t, "pytorch.py", "graph")).completeTrace().in(tracing.Kernel).named(sine)
	assert.Equal(t, 201, len(sines.events))
	assert.Equal(t, 200, len(sines.where(func(e tracing.Event) bool { return e.Graph != 0 }).events))
}

func TestPyTorchProcesses(t *testing.T) {
	needPython(t, "torch")
	for workload, want := range map[string][]int{"loader": {32}, "fork": {10, 20, 40}, "spawn": {10, 20, 40}} {
		t.Run(workload, func(t *testing.T) {
			t.Parallel()
			tr := record(t, python(t, "pytorch.py", workload)).completeTrace()
			assert.Equal(t, want, slices.Sorted(maps.Values(tr.named(sine).kernelsByProcess(t))))
		})
	}
}

func TestPyTorchCountsEqualItsOwnProfilers(t *testing.T) {
	needPython(t, "torch")
	profiled := start(t, python(t, "pytorch.py", "train-profiled"))
	ours := record(t, python(t, "pytorch.py", "train")).completeTrace().kernels()
	data, err := os.ReadFile(filepath.Join(profiled.finish().Dir, "counts.json"))
	require.NoError(t, err)
	var theirs counts
	require.NoError(t, json.Unmarshal(data, &theirs))
	require.Greater(t, len(theirs), 10, "torch.profiler saw too few kernels to compare")

	// torch.profiler leaves a long name mangled, and demanglers differ in their spaces.
	spell := func(kernels counts) (spelt counts, total int) {
		spelt = counts{}
		for name, n := range kernels {
			spelt[strings.ReplaceAll(names.Demangle(name), " ", "")] += n
			total += n
		}
		return spelt, total
	}
	want, wantTotal := spell(theirs)
	got, gotTotal := spell(ours)
	t.Logf("%d kernels of %d names", gotTotal, len(got))
	assert.Equal(t, wantTotal, gotTotal)
	for name, n := range want {
		if got[name] != n {
			t.Errorf("torch.profiler has %d and gpuprof %d of %s", n, got[name], name)
		}
	}
	for symbol, n := range ours {
		if name := names.Demangle(symbol); want[strings.ReplaceAll(name, " ", "")] == 0 {
			t.Errorf("only gpuprof has %d of %s (%s)", n, name, symbol)
		}
	}
}

func TestPyTorchProfilerInARecordedProcess(t *testing.T) {
	needPython(t, "torch")
	command := python(t, "pytorch.py", "rival")
	alone := start(t, command)
	p := record(t, command)
	assert.Equal(t, alone.finish().stdout(), p.stdout())
	// Some versions give up when they find CUPTI taken, and others take it over.
	if strings.Contains(p.stderr(), "MULTIPLE_SUBSCRIBERS") && !strings.Contains(p.stderr(), "another profiler") {
		assert.NotEmpty(t, p.completeTrace().kernels())
		return
	}
	assert.Contains(t, p.stderr(), "another profiler")
	assert.Contains(t, strings.Join(p.incompleteTrace().Notices, "\n"), "another profiler")
}

func TestTriton(t *testing.T) {
	needPython(t, "triton")
	p := record(t, python(t, "triton_kernel.py"))
	assert.Equal(t, "result 51200\n", p.stdout())
	tr := p.completeTrace()
	assert.Equal(t, counts{"add_one": 50}, tr.kernels())
	launches := tr.launches().where(func(e tracing.Event) bool {
		return strings.HasPrefix(string(e.Operation), "cuLaunchKernel")
	})
	assert.Equal(t, 50, len(launches.events))
}

func TestCUDARuntime(t *testing.T) {
	gputest.NeedGPU(t)
	t.Parallel()
	program := compileCUDA(t, "runtime.cu")
	const add, result = "_ZN4demo3addILi10EEEvPi", "result 7205: cudaSuccess\n"

	t.Run("whole", func(t *testing.T) {
		p := record(t, []string{program})
		assert.Equal(t, result, p.stdout())
		tr := p.completeTrace()
		assert.Equal(t, counts{"before": 5, add: 20, "after": 7}, tr.kernels())
		assert.Equal(t, counts{"main": 1, "step": 1, "stepped": 1}, tr.in(tracing.Marker).countBy(byName))
		assert.Equal(t, counts{"main": 12, "main/step": 20}, tr.in(tracing.Kernel).countBy(byRegions))
		assert.Equal(t, 2, len(tr.in(tracing.Copy).events))
	})
	t.Run("profiler-api", func(t *testing.T) {
		p := record(t, []string{program}, "--profiler-api")
		assert.Equal(t, result, p.stdout())
		tr := p.completeTrace()
		assert.Equal(t, counts{add: 20}, tr.kernels())
		assert.Subset(t, tr.in(tracing.Marker).countBy(byName), counts{"step": 1, "stepped": 1})
	})
}
