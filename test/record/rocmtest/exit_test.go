//go:build rocm && linux && cgo

package rocmtest

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The SDK's exit handler waits for every kernel in flight. Without gpuprof, the host waits for none.
func exitsWithKernelsInFlight(t *testing.T, m machine) {
	const afterwards = "resume launch=1 sync pause spin=600000"
	for name, c := range map[string]struct {
		flags, steps string
		untimed      uint64
	}{
		"hung":                     {"", "spin=600000", 1},
		"hung since the recording": {"--profiler-api", "resume spin=600000 pause", 1},
		"hung after counters":      {"--profiler-api --counters SQ_WAVES", afterwards, 0},
		"hung after a trace":       {"--profiler-api --thread-trace buffer=1MiB", afterwards, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := m.record(t, c.flags, c.steps+" print=goodbye exit=7")
			assert.Equal(t, 7, o.status)
			assert.Contains(t, o.output, "goodbye\n")
			assert.Equal(t, c.untimed, o.Stats.Lost.Untimed)
		})
	}
	// Together they take longer than the agent allows one kernel. The handler is older than the SDK's.
	t.Run("getting on", func(t *testing.T) {
		t.Parallel()
		o := m.record(t, "", "farewell spin=2000 spin=2000 spin=2000 spin=2000 exit=7")
		assert.Equal(t, 7, o.status)
		assert.Contains(t, o.output, "the exit handler ran")
	})
}

func TestAProgramExitsWithKernelsInFlight(t *testing.T) {
	t.Parallel()
	exitsWithKernelsInFlight(t, double(t, "1.1").with("DOUBLE_ROCPROFILER_AWAITS_WORK=1"))
}

func TestEachExitIsStored(t *testing.T) {
	t.Parallel()
	o := double(t, "1.1").recordCommand(t, "", "sh", "-c", "$0 launch=3 sync; $0 launch=5 sync",
		filepath.Join(sharedDir, "host"))
	require.Len(t, o.Exits, 2)
	for _, exit := range o.Exits {
		for _, e := range o.Events {
			assert.True(t, e.Process != exit.Process || e.End <= exit.Time, "%+v follows %+v", e, exit)
		}
	}
}

func TestRealHIPExitsWithKernelsInFlight(t *testing.T) { eachRuntime(t, exitsWithKernelsInFlight) }

// A HIP that was loaded after the SDK had started destroys its queues before the SDK's exit handler runs.
func TestAProgramExitsThoughItsQueueHasAHungKernel(t *testing.T) {
	t.Parallel()
	assert.Equal(t, 7, double(t, "1.1").record(t, "", "load teardown spin=600000 exit=7").status)
}
