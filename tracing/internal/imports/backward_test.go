package imports_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

// The threads of a training.
const (
	mainThread = 1 + iota
	otherThread
	autogradThread
)

// training writes a trace of PyTorch's, in which each operator takes 10 µs.
type training struct {
	events []string
	now    int
	// old leaves out the flows and the threads' names, as older releases do.
	old bool
}

func (tr *training) add(phase, category, name string, thread, start, duration int, rest string) {
	const format = `{"ph":%q,"cat":%q,"name":%q,"pid":1,"tid":%d,"ts":%d,"dur":%d,%s}`
	tr.events = append(tr.events, fmt.Sprintf(format, phase, category, name, thread, start, duration, rest))
}

func (tr *training) within(thread int, name string, work func()) {
	start := tr.now
	work()
	tr.add("X", "user_annotation", name, thread, start, tr.now-start, `"args":{}`)
}

func (tr *training) operator(thread int, name, args string) {
	tr.add("X", "cpu_op", name, thread, tr.now+1, 8, `"args":{`+args+`}`)
	tr.now += 10
}

// launch adds a kernel whose call is within the last operator.
func (tr *training) launch(thread int, kernel string) {
	args := fmt.Sprintf(`"args":{"correlation":%d}`, tr.now)
	tr.add("X", "cuda_runtime", "cudaLaunchKernel", thread, tr.now-6, 1, args)
	tr.add("X", "kernel", kernel, 7, tr.now-4, 1, args)
}

func (tr *training) flow(phase string, thread, id int) {
	if !tr.old && id != 0 {
		tr.add(phase, "fwdbwd", "fwdbwd", thread, tr.now-8, 0, fmt.Sprint(`"id":`, id))
	}
}

func (tr *training) forward(thread, flow int) {
	tr.operator(thread, "aten::mm", `"Sequence number":5,"Fwd thread id":0`)
	tr.flow("s", thread, flow)
}

func (tr *training) seed(thread int) { tr.operator(thread, "aten::ones_like", "") }

// node has no forward operator if flow is zero.
func (tr *training) node(flow int, kernel string) {
	tr.operator(autogradThread, "autograd::engine::evaluate_function: MmBackward0", "")
	tr.flow("f", autogradThread, flow)
	tr.launch(autogradThread, kernel)
}

// origins returns each kernel's regions, and after "?" the thread that its origin names.
func (tr *training) origins(t *testing.T) map[string]string {
	if !tr.old {
		for _, name := range []string{"pt_autograd_0", "python3"} {
			tr.add("M", "", "thread_name", autogradThread, 0, 0, `"args":{"name":"thread 3 (`+name+`)"}`)
		}
	}
	slices.Reverse(tr.events[1:]) // the first names the process
	got := map[string]string{}
	trace := read(t, "["+strings.Join(tr.events, ",")+"]")
	for _, k := range trace.In(tracing.Kernel) {
		require.NotNil(t, k.Origin, k.Name)
		got[k.Name] = strings.Join(k.Origin.Regions, "/")
		if thread := k.Origin.Thread; thread.ID != 0 {
			got[k.Name] += fmt.Sprintf("?%d%s", thread.ID, thread.Name)
		}
	}
	return got
}

func TestABackwardPassHasItsWaitersRegions(t *testing.T) {
	for _, old := range []bool{false, true} {
		for _, seeded := range []bool{false, true} {
			tr := training{now: 100, old: old}
			tr.within(otherThread, "load", func() {
				tr.within(mainThread, "ProfilerStep#1", func() {
					tr.within(mainThread, "forward", func() { tr.forward(mainThread, 1) })
					tr.within(mainThread, "backward", func() {
						if seeded {
							tr.seed(mainThread)
						}
						tr.operator(otherThread, "aten::div", "")
						tr.launch(otherThread, "scale")
						tr.node(1, "gradient")
						tr.operator(mainThread, "autograd::engine::evaluate_function: AccumulateGrad", "")
						tr.within(autogradThread, "nccl", func() { tr.node(0, "reduce") })
						tr.now += 10
						tr.launch(9, "stranger")
					})
				})
			})
			assert.Equal(t, map[string]string{
				"scale": "ProfilerStep#1/load", "stranger": "ProfilerStep#1?9",
				"gradient": "ProfilerStep#1/backward", "reduce": "ProfilerStep#1/backward/nccl",
			}, tr.origins(t), "old %v, seeded %v", old, seeded)
		}
	}
}

func TestTwoThreadsThatTrainAtOnce(t *testing.T) {
	const unknown = "?3pt_autograd_0"
	for name, c := range map[string]struct {
		old, bothSeeded bool
		a, b, either    string
	}{
		"with flows":            {false, true, "a", "b", unknown},
		"with flows and a seed": {false, false, "a", unknown, unknown},
		"without flows":         {true, true, "?3", "?3", "?3"},
		"without flows, a seed": {true, false, "?3", "?3", "?3"},
	} {
		tr := training{now: 100, old: c.old}
		tr.within(mainThread, "a", func() {
			tr.within(otherThread, "b", func() {
				tr.forward(mainThread, 1)
				tr.forward(otherThread, 2)
				tr.seed(mainThread)
				if c.bothSeeded {
					tr.seed(otherThread)
				}
				tr.node(1, "a")
				tr.node(2, "b")
				tr.node(0, "either")
			})
		})
		assert.Equal(t, map[string]string{"a": c.a, "b": c.b, "either": c.either}, tr.origins(t), name)
	}
}

func TestAForwardPassOnAThreadThatHasEnded(t *testing.T) {
	tr := training{now: 100}
	tr.within(otherThread, "replica", func() { tr.forward(otherThread, 1) })
	tr.within(mainThread, "backward", func() {
		tr.seed(mainThread)
		tr.node(1, "gradient")
		tr.now += 10
		tr.launch(autogradThread, "of a thread that is not profiled")
	})
	want := map[string]string{"gradient": "backward", "of a thread that is not profiled": "?3pt_autograd_0"}
	assert.Equal(t, want, tr.origins(t))
}

// The figures are those of the kernels whose calls, on any thread, lie in the range's time.
func TestARealBackwardPass(t *testing.T) {
	if testing.Short() {
		t.Skip("a large trace")
	}
	var kernels, total int64
	trace := read(t, shared(t, "kineto_a100_cudagraph.json.gz"))
	for _, k := range trace.In(tracing.Kernel) {
		if k.Origin != nil && slices.Contains(k.Origin.Regions, "## backward ##") {
			kernels++
			total += k.End - k.Start
		}
	}
	assert.Equal(t, []int64{1755, 253_072_000}, []int64{kernels, total})
}

func TestRealThreadsWithNoOrigin(t *testing.T) {
	if testing.Short() {
		t.Skip("a large trace")
	}
	kernels := map[tracing.Thread]int{}
	unzipped, err := gzip.NewReader(strings.NewReader(shared(t, "kineto_mi300_resnet_ddp.json.gz")))
	require.NoError(t, err)
	file, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	// With its Python frames, all of its work has an origin.
	trace := read(t, strings.ReplaceAll(string(file), `"python_function"`, `"Trace"`))
	for _, k := range trace.In(tracing.Kernel) {
		kernels[k.Origin.Thread]++
	}
	want := map[tracing.Thread]int{{ID: 108, Name: "pt_autograd_0"}: 1310, {ID: 1, Name: "python3"}: 1045, {}: 5}
	assert.Equal(t, want, kernels)
}
