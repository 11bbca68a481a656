//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnInterruptedExportLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.Command("gpuprof", "export", "/dev/stdin", "--format", "perfetto", "-o", filepath.Join(dir, "out"))
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	// With the pipe left open, the export waits for the rest of the trace.
	_, err = stdin.Write(sampleTraces(t)["cut.gpuprof"])
	require.NoError(t, err)
	assert.Eventually(t, func() bool {
		entries, _ := os.ReadDir(dir)
		if len(entries) == 0 {
			return false
		}
		info, err := entries[0].Info()
		return err == nil && info.Size() > 0
	}, time.Minute, 5*time.Millisecond)

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.EqualError(t, cmd.Wait(), "exit status 143")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestAnInterruptedATTExportLeavesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "att")
	cmd := exec.CommandContext(t.Context(), "gpuprof", "export", "/dev/stdin", "--format", "att", "-o", dir)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = stdin.Write(threadTraceSamples(t)["waves-cut.gpuprof"])
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		entries, _ := os.ReadDir(dir)
		return len(entries) == 2
	}, time.Minute, time.Millisecond)
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.EqualError(t, cmd.Wait(), "exit status 143")
	assert.NoDirExists(t, dir)
}
