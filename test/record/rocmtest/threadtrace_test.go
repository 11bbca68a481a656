//go:build rocm && linux && cgo

package rocmtest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestThreadTraceOfDispatches(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"0.6", "1.1", "1.3", "future"} {
		t.Run(release, func(t *testing.T) {
			o := double(t, release).record(t,
				"--thread-trace cu=2,engines=3,buffer=2MiB,counter=SQ_WAVES:1,period=4 --kernel ^spin$",
				"launch=5 spin=1 launch=5 spin=20").complete(t)
			require.Len(t, o.ThreadTraces, 4, "two dispatches on two engines")
			for _, trace := range o.ThreadTraces {
				assert.Equal(t, "spin", trace.Dispatch.Kernel)
				assert.Contains(t, string(trace.Data), "gpu 0 engine")
			}
			assert.Len(t, o.In(tracing.Kernel), 12)
			assert.NotEmpty(t, o.CodeObjects)
		})
	}
}

func TestThreadTraceOfADevice(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags, steps string
		traces       int
	}{
		"from HSA's start": {"", "load launch=5", 1},
		"without HSA":      {"", "mark=a", 0},
		"on request":       {"--profiler-api", "resume pause resume launch=1 pause launch=1 resume launch=1", 2},
		"in a child":       {"", "load fork launch=1 exit join", 1},
	} {
		t.Run(name, func(t *testing.T) {
			o := double(t, "1.0").record(t, "--thread-trace device=1 "+c.flags, c.steps).complete(t)
			require.Len(t, o.ThreadTraces, c.traces)
			for _, trace := range o.ThreadTraces {
				assert.Equal(t, "gpu 1 engine 0 dispatch 0\n", string(trace.Data))
			}
		})
	}
}

func TestThreadTraceDiesWithItsProcess(t *testing.T) {
	t.Parallel()
	m := double(t, "1.0")
	assert.Equal(t, tracing.Loss{Dropped: 1, Untimed: 1, Unknown: true},
		m.record(t, "--thread-trace default", "launch=2 reported spin=60000 _exit").Stats.Lost)
	assert.Equal(t, tracing.Loss{Unknown: true},
		m.record(t, "--thread-trace device=0", "launch=2 reported _exit").Stats.Lost)
}
