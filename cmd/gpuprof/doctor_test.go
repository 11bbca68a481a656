//go:build (cupti || rocm) && linux && cgo

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/cmd/gpuprof/internal/doctor"
)

// examine runs the doctor with env added, and returns its findings by
// "SECTION/CHECK". It holds every run to the rules that all must keep.
func examine(t *testing.T, env []string,
	flags ...string) (findings map[string]doctor.Finding, canRecord map[string]bool) {
	t.Helper()
	scratch := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "gpuprof", append([]string{"doctor", "--format", "json"}, flags...)...)
	cmd.Env = append(append(os.Environ(), env...), "TMPDIR="+scratch)
	output, err := cmd.Output()
	var r doctor.Report
	require.NoError(t, json.Unmarshal(output, &r), "%v: %s", err, output)
	t.Logf("%s", output)
	assert.Equal(t, map[bool]int{true: 0, false: 1}[r.CanRecord], cmd.ProcessState.ExitCode())

	findings, canRecord = map[string]doctor.Finding{}, map[string]bool{}
	for _, v := range append(r.Vendors, doctor.Vendor{Name: "agent", Findings: r.Agent}) {
		canRecord[v.Name] = v.CanRecord
		for _, f := range v.Findings {
			findings[v.Name+"/"+f.Check] = f
			assert.True(t, f.Status != doctor.Failed || f.Remedy != "", "%s has no remedy", f.Check)
		}
	}
	assert.Equal(t, canRecord["cuda"] || canRecord["rocm"], r.CanRecord)
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
	return findings, canRecord
}

func assertFinding(t *testing.T, f doctor.Finding, status doctor.Status, pattern string) {
	t.Helper()
	assert.Equal(t, status, f.Status, f.Check)
	assert.Regexp(t, pattern, f.Detail+"\nRemedy: "+f.Remedy)
}

// Off amd64, or on another Go, a notice says that stacks are read a slower way.
func assertPassed(t *testing.T, f doctor.Finding, pattern string) {
	t.Helper()
	assert.Contains(t, []doctor.Status{doctor.OK, doctor.Warning}, f.Status, f.Check)
	assert.Regexp(t, pattern, f.Detail)
}

func brokenLibrary(t *testing.T) string {
	library := filepath.Join(t.TempDir(), "libbroken.so")
	output, err := exec.Command("gcc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o", library,
		"internal/doctor/testdata/broken.c").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return library
}
