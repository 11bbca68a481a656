package outfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADatabaseIsNotOverwritten(t *testing.T) {
	script, err := os.ReadFile("../../../../tracing/internal/imports/testdata/nsight.sql")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "export")
	db, err := sqlite3.Open(path)
	require.NoError(t, err)
	require.NoError(t, errors.Join(db.Exec(string(script)), db.Close()))
	whole, err := os.ReadFile(path)
	require.NoError(t, err)

	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err = w.Write(whole)
	require.NoError(t, errors.Join(err, w.Close()))

	for _, c := range []struct {
		file    []byte
		message string
	}{{whole, "is a trace"}, {zipped.Bytes(), "is a trace"}, {whole[:len(whole)/2], "may be a trace"}} {
		require.NoError(t, os.WriteFile(path, c.file, 0o600))
		assert.ErrorContains(t, Destination{Path: path}.Check(), c.message)
		assert.NoError(t, Destination{Path: path, Force: true}.Check())
	}
}
