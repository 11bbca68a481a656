package imports_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/callers"
)

// call adds a Python frame around some work. As in PyTorch's files, it comes after what it holds.
func (tr *training) call(thread int, name string, work func()) {
	start := tr.now
	work()
	tr.add("X", "python_function", name, thread, start, tr.now-start, `"args":{"Python id":1}`)
}

func (tr *training) read(t *testing.T) tracetest.Trace {
	return read(t, `{"traceEvents":[`+strings.Join(tr.events, ",")+`]}`)
}

func stacksOf(trace tracetest.Trace) map[string]string {
	stacks := map[string]string{}
	for _, e := range trace.In(tracing.Kernel) {
		stacks[e.Name] = strings.ReplaceAll(callers.Text(callers.StackOf(&e)), "\n", " < ")
	}
	return stacks
}

func TestPythonFramesAndOperatorsAreStacks(t *testing.T) {
	tr := &training{now: 1000}
	tr.call(mainThread, "my (old)/train.py(41): main", func() {
		tr.call(otherThread, "other.py(1): idle", func() {
			tr.call(mainThread, "nn.Module: Linear_12", func() {
				tr.call(mainThread, "<built-in method mm of type object at 0x7f00>", func() {
					tr.forward(mainThread, 1)
					tr.launch(mainThread, "forward")
				})
			})
		})
		tr.call(mainThread, "torch/_tensor.py(570): backward", func() {
			tr.seed(mainThread)
			tr.node(1, "backward")
		})
	})
	tr.operator(mainThread, "aten::add_", "")
	tr.launch(mainThread, "after")
	trace := tr.read(t)
	assert.Equal(t, map[string]string{
		"forward": "aten::mm < nn.Module: Linear < main my (old)/train.py:41",
		"backward": "autograd::engine::evaluate_function: MmBackward0 < backward torch/_tensor.py:570 < " +
			"main my (old)/train.py:41",
		"after": "aten::add_",
	}, stacksOf(trace))
	for _, e := range trace.In(tracing.Kernel) {
		assert.Equal(t, e.Name == "after", e.Origin.Thread.ID != 0, "%s has no origin", e.Name)
	}
	assert.Contains(t, notices(trace), "one line for all its calls")
}

func TestAStackThatIsTooDeepIsCutWithANotice(t *testing.T) {
	tr := &training{now: 5000}
	tr.operator(mainThread, "aten::mm", "")
	tr.launch(mainThread, "deep")
	for i := range 1100 {
		tr.add("X", "python_function", fmt.Sprintf("a.py(%d): f", i+1), mainThread, 3000+i, 4000-2*i, `"args":{}`)
	}
	trace := tr.read(t)
	assert.Len(t, trace.In(tracing.Kernel)[0].Origin.Stack, 1000)
	assert.Contains(t, notices(trace), "only their outermost 1000 frames")
}

func TestARealBackwardPassIsUnderItsCall(t *testing.T) {
	trace := read(t, shared(t, "kineto_mi300_resnet_ddp.json.gz"))
	var backward int
	for _, e := range trace.In(tracing.Kernel) {
		stack := callers.Text(e.Origin.Stack)
		require.Contains(t, stack, "main train_single_gpu.py:41\n")
		if strings.Contains(stack, "evaluate_function") {
			require.Contains(t, stack, "\nbackward torch/_tensor.py:")
			backward++
		}
	}
	assert.Equal(t, 1310, backward, "the kernels of autograd's thread")
}
