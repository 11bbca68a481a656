package stacks

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

// tool returns what go tool pprof prints, which must have no complaint.
func tool(t *testing.T, stats tracing.Stats, args ...string) string {
	return toolOn(t, served(), stats, args...)
}

func toolOn(t *testing.T, s *Sum, stats tracing.Stats, args ...string) string {
	if testing.Short() {
		t.Skip("go builds pprof at its first use, and again for each GOEXPERIMENT")
	}
	path := filepath.Join(t.TempDir(), "gpu.pprof")
	require.NoError(t, os.WriteFile(path, encode(t, s, stats), 0o600))
	cmd := exec.Command("go", append(append([]string{"tool", "pprof"}, args...), path)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	require.Empty(t, stderr.String())
	return string(out)
}

func TestGoToolPprof(t *testing.T) {
	top := tool(t, tracing.Stats{}, "-top", "-lines")
	assert.Contains(t, top, "Type: kernel_time")
	assert.Contains(t, top, "of 650ns total")
	assert.Regexp(t, `600ns 92.31% .* saxpy\(int, float, float\*, float\*\)`, top)
	assert.Contains(t, top, "main.replay /src/main.go:7")
	assert.Regexp(t, `request: Total 600.*\n +600.*: 7\n`, tool(t, tracing.Stats{}, "-tags"))
	assert.Regexp(t, `saxpy.*\s+\[region\] attention\s+main.build\s+\[graph captured at\]\s+`+
		`\[region\] decode<1> \(x\)\s+\[region\] serve\s+main.replay\s+main.main\n`,
		tool(t, tracing.Stats{}, "-traces"))
}

func TestLossesShowInTheDefaultView(t *testing.T) {
	stats := tracing.Stats{Lost: tracing.Loss{Dropped: 12, Untimed: 2, Unknown: true}}
	top := tool(t, stats, "-top")
	assert.Contains(t, top, "INCOMPLETE: 12 events dropped, 2 launched but never timed, and more may be missing")
	assert.Contains(t, top, "of 650ns total")
	assert.Regexp(t, `650ns +100% +\[INCOMPLETE: records were lost\]`, top)
	assert.Regexp(t, `(?s) 12 .*\[lost\] dropped.* 2 .*\[lost\] untimed.* 1 .*\[lost\] an unknown number`,
		tool(t, stats, "-top", "-sample_index=lost"))
	assert.NotContains(t, tool(t, stats, "-top", "-hide=INCOMPLETE"), "[INCOMPLETE")
}
