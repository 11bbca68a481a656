//go:build rocm && linux && cgo

package rocmtest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
)

// stacks counts a domain's events by their functions, innermost first.
func (o *outcome) stacks(domain tracing.Domain) map[string]int {
	counts := map[string]int{}
	for _, e := range o.In(domain) {
		var functions []string
		if e.Origin != nil {
			for _, f := range e.Origin.Stack {
				functions = append(functions, f.Function)
			}
		}
		counts[strings.Join(functions, " < ")]++
	}
	return counts
}

func latestDouble(t *testing.T) machine {
	return double(t, gputest.ROCmReleases[len(gputest.ROCmReleases)-1])
}

func TestNativeStacks(t *testing.T) {
	t.Parallel()
	m := latestDouble(t)
	o := m.record(t, "", "launch=3 copy graph=2 sync").complete(t)
	assert.Equal(t, map[string]int{"launch < step < main": 3, "replay < step < main": 2}, o.stacks(tracing.Kernel))
	assert.Equal(t, map[string]int{"upload < step < main": 1}, o.stacks(tracing.Copy))
	innermost := o.In(tracing.Kernel)[0].Origin.Stack[0]
	assert.Equal(t, "host.c", filepath.Base(innermost.File))
	assert.Positive(t, innermost.Line)

	o = m.record(t, "--stacks=none", "launch=3 sync").complete(t)
	assert.Equal(t, map[string]int{"": 3}, o.stacks(tracing.Kernel))
}

// The child has a spool of its own, and so must send again the stacks that its parent has sent.
func TestStacksOfAForkedChild(t *testing.T) {
	t.Parallel()
	o := latestDouble(t).record(t, "", "mark=a fork launch=3 sync exit join launch=5 sync").complete(t)
	assert.Equal(t, []int{3, 5}, o.perProcess(tracing.Kernel))
	assert.Equal(t, map[string]int{"launch < step < main": 8}, o.stacks(tracing.Kernel))
}

func TestPythonStacks(t *testing.T) {
	t.Parallel()
	const script = `
import ctypes
hip, size = ctypes.CDLL(None), ctypes.c_size_t(1 << 20)
device, host = ctypes.c_void_p(), ctypes.create_string_buffer(size.value)
def allocate(): assert hip.hipMalloc(ctypes.byref(device), size) == 0
def copy(): assert hip.hipMemcpy(host, device, size, 2) == 0
def wait(): assert hip.hipDeviceSynchronize() == 0
allocate(), copy(), copy(), wait()`
	supported, _ := sdktest.Pythons(t)
	o := latestDouble(t).recordCommand(t, "--trace copy,memory:allocate,runtime:hipDeviceSynchronize",
		supported[0].Program(), "-c", script).complete(t)
	assert.Equal(t, map[string]int{"allocate < <module>": 1}, o.stacks(tracing.Memory))
	assert.Equal(t, map[string]int{"copy < <module>": 2}, o.stacks(tracing.Copy))
	assert.Equal(t, map[string]int{"copy < <module>": 2, "wait < <module>": 1}, o.stacks(tracing.Runtime))
	require.NotEmpty(t, o.In(tracing.Copy))
	assert.Equal(t, tracing.Frame{Function: "copy", File: "<string>", Line: 6}, o.In(tracing.Copy)[0].Origin.Stack[0])
}
