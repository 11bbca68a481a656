package gputest

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Command builds gpuprof with the given tags, and its agent beside it. It returns the command's path.
func Command(t testing.TB, tags string) string {
	t.Helper()
	folder := t.TempDir()
	path := filepath.Join(folder, "gpuprof")
	for _, words := range [][]string{
		{"go", "build", "-tags", tags, "-ldflags=-s", "-o", path, "github.com/gpuprof/gpuprof/cmd/gpuprof"},
		{path, "agent", "-o", filepath.Join(folder, "libgpuprof-agent.so")},
	} {
		output, err := exec.Command(words[0], words[1:]...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return path
}
