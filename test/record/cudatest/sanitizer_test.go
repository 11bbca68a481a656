//go:build cupti && linux && cgo

package cudatest

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAgentUnderSanitizers(t *testing.T) {
	needDouble(t)
	t.Parallel()
	const flags = "-O0 -g -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
	agent, program := filepath.Join(t.TempDir(), "agent.so"), filepath.Join(t.TempDir(), "host")
	start(t, []string{gpuprof(t), "agent", "-o", agent}, "CFLAGS="+flags).finish()
	files, err := filepath.Glob(filepath.Join(testdata(t), "host", "*.c"))
	require.NoError(t, err)
	mustRun(t, "gcc", slices.Concat(files, strings.Fields(flags), []string{"-pthread", "-ldl", "-o", program})...)

	// gpuprof has no sanitizer's runtime, so only the host can load this agent. The
	// rest is as in gputest.Stress.
	launcher := []string{
		"env", "CUDA_INJECTION64_PATH=" + agent, "NVTX_INJECTION64_PATH=" + agent, "ASAN_OPTIONS=detect_leaks=0",
		"setarch", "--addr-no-randomize", program,
	}
	for name, c := range map[string]struct {
		steps   string
		flags   []string
		kernels counts
	}{
		"markers": {
			strings.Repeat("push=deep ", 3) + "mark=" + strings.Repeat("long", 100) +
				" pop register=a init register=b empty=2000 pop pop pop graph=3",
			nil, counts{"empty": 2000, "increment": 30},
		},
		"children": {
			"push=early fork init empty=1 sync _exit=0 end init empty=2 fork init-refused pop end wait sync " +
				"exec init empty=4",
			nil, counts{"empty": 7},
		},
		"windows": {
			"push=early init empty=1 windows=5 pop start increment=10", []string{"--profiler-api"},
			counts{"empty": 5, "increment": 10},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := record(t, slices.Concat(launcher, strings.Fields(c.steps)), c.flags...)
			assert.Equal(t, c.kernels, p.completeTrace().kernels())
		})
	}
}
