package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// folder returns the contents of the files in dir, by name.
func folder(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		contents, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(contents)
	}
	return files
}

func TestAFailedWriteLeavesWhatWasThere(t *testing.T) {
	dir, failure := t.TempDir(), errors.New("disk full")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "old"), []byte("before"), 0o600))
	for _, name := range []string{"old", "new"} {
		err := Write(Destination{Path: filepath.Join(dir, name)}, func(w io.Writer) error {
			_, err := io.WriteString(w, "half")
			return errors.Join(err, failure)
		})
		assert.ErrorIs(t, err, failure)
	}
	assert.Equal(t, map[string]string{"old": "before"}, folder(t, dir))
}
