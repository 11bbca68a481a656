package sdktest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// SharedPath returns the path of a file in ../shared, an optional folder beside
// the checkout that holds test inputs which the repository may not. Where there
// is no such folder the test is skipped, even in CI. Where the folder lacks the
// file, the test ends as with Skip.
func SharedPath(t testing.TB, name string) string {
	t.Helper()
	folder := filepath.Join(checkout(t), "..", "shared")
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		t.Skipf("skipped: needs ../shared/%s beside the checkout", name)
	}
	path := filepath.Join(folder, name)
	if _, err := os.Stat(path); err != nil {
		Skip(t, err.Error())
	}
	return path
}

// ReadShared returns the contents of the file that SharedPath names.
func ReadShared(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(SharedPath(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// checkout returns the nearest folder at or above the working one that has a
// go.mod, or else the root of the file system.
func checkout(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}
