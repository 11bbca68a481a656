// Package text has only tests, of the repository's text: the manual's links, and
// the width of the code's lines.
package text

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var checkout = os.DirFS("../..")

// read returns the text of each file that has one of the extensions, by its path
// in the checkout. It leaves out hidden folders, and those that make writes.
func read(t *testing.T, extensions ...string) map[string]string {
	texts := map[string]string{}
	require.NoError(t, fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		isOutput := slices.Contains([]string{"bin", "build", "dist"}, name)
		if entry.IsDir() && (isOutput || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		if !entry.Type().IsRegular() || !slices.Contains(extensions, path.Ext(name)) {
			return nil
		}
		data, err := fs.ReadFile(checkout, name)
		texts[name] = string(data)
		return err
	}))
	require.NotEmpty(t, texts)
	return texts
}
