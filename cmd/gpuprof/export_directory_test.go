//go:build unix

package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADirectoryIsPrivateOrAsItWas(t *testing.T) {
	mode := func(path string) fs.FileMode {
		info, err := os.Stat(path)
		require.NoError(t, err)
		return info.Mode().Perm()
	}
	fresh, existing, errFill := filepath.Join(t.TempDir(), "new"), t.TempDir(), errors.New("no more")
	require.NoError(t, os.Chmod(existing, 0o755))
	for _, path := range []string{fresh, existing} {
		require.ErrorIs(t, writeDirectory(path,
			func(d *directory) error { return errors.Join(d.add("a", nil), errFill) }), errFill)
	}
	assert.NoDirExists(t, fresh)
	assert.Equal(t, fs.FileMode(0o755), mode(existing))
	for _, path := range []string{fresh, existing} {
		require.NoError(t, writeDirectory(path, func(d *directory) error { return d.add("a", nil) }))
		assert.Equal(t, fs.FileMode(0o700), mode(path))
	}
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
