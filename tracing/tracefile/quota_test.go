package tracefile_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

func TestTooManyProcessesOrDevicesAreRefused(t *testing.T) {
	named := make([]tracing.Process, 1<<10)
	for i := range named {
		named[i].Name = strings.Repeat("n", 4000)
	}
	for want, c := range map[string]struct {
		batch   tracing.Batch
		repeats int
	}{
		"more processes than the limit": {tracing.Batch{Processes: make([]tracing.Process, 1<<10)}, 1<<7 + 1},
		"more devices than the limit":   {tracing.Batch{Devices: make([]tracing.Device, 1<<10)}, 1<<9 + 1},
		"more recorded intervals":       {tracing.Batch{Intervals: make([]tracing.Interval, 1<<10)}, 1<<11 + 1},
		"more than the limit of 64 MiB": {tracing.Batch{Processes: named}, 17},
	} {
		batches := make([]tracing.Batch, c.repeats)
		for i := range batches {
			batches[i] = c.batch
		}
		file := tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, batches...)
		r, err := tracefile.NewReader(bytes.NewReader(file))
		require.NoError(t, err)
		for err == nil {
			_, err = r.Next()
		}
		assert.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, tracefile.ErrIncomplete)
	}
}
