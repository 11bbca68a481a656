//go:build rocm && linux && cgo

package rocmtest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

// leave records a command that starts a host in the background, and ends once that
// has made its first launch. The host gets a session of its own, as a daemon does.
func (m machine) leave(t *testing.T, flags, steps string) *outcome {
	const script = `{ setsid stdbuf -oL "$0" launch=1 sync print=ready $1 2>/dev/null & } | read -r line`
	return m.recordCommand(t, flags, "sh", "-c", script, filepath.Join(sharedDir, "host"), steps)
}

func TestDescendantThatOutlivesTheCommand(t *testing.T) {
	t.Parallel()
	const cutOff = `host \(process \d+\): It outlived the command and was still using the GPU`
	busy := strings.Repeat("sleep=500 launch=1 sync ", 16)
	t.Run("busy", func(t *testing.T) {
		t.Parallel()
		o := double(t, "1.0").leave(t, "", busy)
		assert.Zero(t, o.status)
		assert.True(t, o.Stats.Lost.Unknown)
		assert.Regexp(t, cutOff, o.Stats.Notices)
		assert.Regexp(t, cutOff, o.output)
		assert.Contains(t, o.output, "INCOMPLETE")
	})
	t.Run("idle, with counters that are sampled", func(t *testing.T) {
		t.Parallel()
		o := double(t, "1.0").leave(t, "--sample-counters SQ_WAVES", "sleep=300 launch=2 sync sleep=6000").complete(t)
		assert.Len(t, o.In(tracing.Kernel), 3)
		assert.Contains(t, o.output, "nothing to record")
	})
	t.Run("busy at the end of the duration", func(t *testing.T) {
		t.Parallel()
		o := double(t, "1.0").leave(t, "--duration 2s", busy).complete(t)
		assert.NotContains(t, o.output, "outlived")
	})
}
