//go:build (cupti || rocm) && linux && cgo

package run

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/agent"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestWhyAProcessThatJoinedWasNotRecorded(t *testing.T) {
	for cause, c := range map[string]struct{ start, until, end int64 }{
		"the command ended before the delay": {10, 20, 5},
		"still running when the delay ended": {10, math.MaxInt64, 15},
		"the duration passed":                {0, 20, 20},
	} {
		r := Recorder{header: tracing.Header{Start: c.start}, schedule: agent.Schedule{Until: c.until}}
		r.joined.Add(1)
		notices := r.explainEmpty(c.end)
		require.Len(t, notices, 1)
		assert.Contains(t, notices[0], cause)
	}
}
