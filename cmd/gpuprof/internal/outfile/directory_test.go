//go:build unix

package outfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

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
		require.ErrorIs(t, WriteDirectory(path,
			func(d *Directory) error { return errors.Join(d.Add("a", nil), errFill) }), errFill)
	}
	assert.NoDirExists(t, fresh)
	assert.Equal(t, fs.FileMode(0o755), mode(existing))
	for _, path := range []string{fresh, existing} {
		require.NoError(t, WriteDirectory(path, func(d *Directory) error { return d.Add("a", nil) }))
		assert.Equal(t, fs.FileMode(0o700), mode(path))
	}
}
