//go:build rocm && linux && cgo

package rocmtest

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
)

// rocprofv3 runs testdata/host under AMD's profiler, and returns the folder of its output.
func (m machine) rocprofv3(t *testing.T, flags, steps string) string {
	var rocm string
	for _, variable := range m {
		if value, ok := strings.CutPrefix(variable, "ROCM_PATH="); ok {
			rocm = value
		}
	}
	tool := filepath.Join(rocm, "bin/rocprofv3")
	if _, err := os.Stat(tool); err != nil {
		t.Skip("skipped: ", err)
	}
	require.NoError(t, build())
	folder := t.TempDir()
	require.NoError(t, run(slices.Concat(
		[]string{"env", "-C", folder}, m, []string{"python3", tool, "-d", folder, "-o", "run"}, strings.Fields(flags),
		[]string{"--", filepath.Join(sharedDir, "host")}, strings.Fields(steps))...))
	return folder
}

func imported(t *testing.T, path string) *outcome {
	files, err := load.Open(path)
	require.NoError(t, err)
	defer func() { assert.NoError(t, files.Close()) }()
	var trace tracetest.Trace
	batch, err := files.Next()
	for ; err == nil; batch, err = files.Next() {
		trace.Add(batch)
	}
	require.ErrorIs(t, err, io.EOF)
	assert.True(t, files.Stats().Lost.Complete(), files.Stats().Notices)
	return &outcome{Trace: trace}
}

func TestRealRocprofv3IsImported(t *testing.T) {
	eachRuntime(t, func(t *testing.T, m machine) {
		folder := m.rocprofv3(t, "--runtime-trace --pmc SQ_WAVES -f rocpd json",
			"push=step launch=3 copy pop mark=done sync device=1 launch=1 sync peer sync")
		database := imported(t, filepath.Join(folder, "run_results.db"))

		assert.Equal(t, map[string]int{"0000:05:00.0": 3, "0000:06:00.0": 1}, database.perDevice(tracing.Kernel))
		assert.Equal(t, map[string]int{"copy:host_to_device": 1, "copy:peer_to_peer": 1},
			conformance.Operations(database.In(tracing.Copy)))
		assert.Equal(t, map[string]int{"step": 1, "done": 1}, database.names(tracing.Marker))
		launches, regions := conformance.Launches(&database.Trace), map[string]int{}
		for _, k := range database.In(tracing.Kernel) {
			assert.EqualValues(t, "hipModuleLaunchKernel", launches[k.Correlation].Operation)
			assert.Equal(t, []tracing.CounterValue{{Name: "SQ_WAVES"}}, k.Counters)
			regions[conformance.Regions(k.Origin)]++
		}
		assert.Equal(t, map[string]int{"step": 3, "": 1}, regions)

		assert.ElementsMatch(t, imported(t, filepath.Join(folder, "run_results.json")).Events, database.Events)
	})
}
