package pprof_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/pprof"
)

func TestGoToolPprofAnnotatesPython(t *testing.T) {
	if testing.Short() {
		t.Skip("go builds pprof at its first use")
	}
	script := filepath.Join(t.TempDir(), "train.py")
	require.NoError(t, os.WriteFile(script, []byte(tracetest.TrainingSource), 0o600))
	file, err := os.Create(script + ".pprof")
	require.NoError(t, err)
	w, err := pprof.NewWriter(file, tracing.Header{})
	require.NoError(t, err)
	require.NoError(t, w.Write(&tracing.Batch{Events: tracetest.Training(script)}))
	require.NoError(t, w.Close(tracing.Stats{}))
	require.NoError(t, file.Close())
	tool := func(flag string) string {
		out, err := exec.Command("go", "tool", "pprof", flag, file.Name()).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}

	listing := tool("-list=step|<module>|cublas")
	assert.Regexp(t, `6ms +2: +loss = model\(batch\)\n.* 12ms +3: +loss.backward\(\)`, listing)
	assert.Regexp(t, `(?s)<module> in .*18ms +6: +step\(batch\)`, listing)
	assert.NotContains(t, listing, "libcublas", "a library is no source")
	assert.Regexp(t, `gemm_backward\s+aten::mm\s+MmBackward0\s+backward\s+step\s+<module>\n`, tool("-traces"))
}

func TestIdleTimeStandsUnderItsPlaceAndCause(t *testing.T) {
	var file bytes.Buffer
	w, err := pprof.NewIdleWriter(&file, tracing.Header{})
	require.NoError(t, err)
	require.NoError(t, w.Write(&tracing.Batch{Events: tracetest.Training("train.py")}))
	require.NoError(t, w.Close(tracing.Stats{}))
	p, err := profile.Parse(&file)
	require.NoError(t, err)
	idle, err := p.SampleIndexByName("")
	require.NoError(t, err)
	assert.Equal(t, "idle_time", p.SampleType[idle].Type)
	busy, err := p.SampleIndexByName("gpu_time")
	require.NoError(t, err)

	times := map[string]time.Duration{}
	for _, s := range p.Sample {
		leaf, root := s.Location[0].Line[0], s.Location[len(s.Location)-1].Line[0]
		if s.Value[idle] > 0 {
			times[fmt.Sprint(leaf.Function.Name, ", line ", root.Line)] += time.Duration(s.Value[idle])
		}
		times["busy"] += time.Duration(s.Value[busy])
	}
	assert.Equal(t, map[string]time.Duration{
		"[idle] the host was busy, line 5":            19800 * time.Microsecond,
		"[idle] launches did not keep up, line 6":     10 * time.Microsecond,
		"[idle] queued work had yet to start, line 6": 190 * time.Microsecond,
		"busy": 18 * time.Millisecond,
	}, times)
}
