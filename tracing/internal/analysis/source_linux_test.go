package analysis_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
)

// toTerminal returns what a terminal may be shown.
func toTerminal(t *testing.T) analysis.Sources {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer terminal.Close() //nolint:errcheck // nothing was written
	return analysis.SourcesFor(terminal)
}

func TestAPipeIsNoSource(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe.cu")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	assert.Empty(t, sourceOf(t, sourcesIn(t, dir), pipe, 1))
	assert.Empty(t, sourceOf(t, toTerminal(t), pipe, 1))
}

func TestWhichSourcesAreQuoted(t *testing.T) {
	top := t.TempDir()
	t.Chdir(top)
	for _, name := range []string{"src/deep/a.cu", "src2/b.cu", "secret"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte("text\n"), 0o600))
	}
	for link, target := range map[string]string{
		"alias": "src", "src/inner": top + "/src/deep/a.cu", "src/outer": "../secret", "src/away": top + "/src2",
	} {
		require.NoError(t, os.Symlink(target, link))
	}
	saved, err := os.Create("saved")
	require.NoError(t, err)
	defer saved.Close() //nolint:errcheck // nothing was written

	for file, within := range map[string]bool{
		top + "/src/deep/a.cu": true, "src/deep/a.cu": true, "alias/deep/../deep/a.cu": true, "src/inner": true,
		top + "/secret": false, "src/../secret": false, "src2/b.cu": false,
		"src/outer": false, "src/away/b.cu": false, "src/away/../secret": false,
	} {
		for _, dir := range []string{"src", top + "/alias/"} {
			assert.Equal(t, within, sourceOf(t, sourcesIn(t, dir), file, 1) != "", "%s in %s", file, dir)
		}
		assert.Equal(t, "text", sourceOf(t, toTerminal(t), file, 1), file)
		assert.Empty(t, sourceOf(t, analysis.SourcesFor(saved), file, 1), file)
	}
	assert.Equal(t, "text", sourceOf(t, sourcesIn(t, "src"), "deep/a.cu", 1))
	assert.Empty(t, sourceOf(t, sourcesIn(t, "src"), "../secret", 1))
}
