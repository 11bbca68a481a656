//go:build cupti && linux && cgo

package collector

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// The agent must go on flushing in the waits of a Go program, such as this one.
func TestTheEndingOfAGoProgramIsNotHeard(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, source))
	path := filepath.Join(dir, "libendings.so")
	gcc := exec.Command("gcc", "-shared", "-fPIC", "-o", path, dir+"/agent/endings.c", dir+"/imports.c", "-ldl")
	output, err := gcc.CombinedOutput()
	require.NoError(t, err, "%s", output)
	library, err := loader.Open(path)
	require.NoError(t, err)
	assert.Zero(t, uint8(library.Proc("gpuprof_hear_endings").Call(0)))
}
