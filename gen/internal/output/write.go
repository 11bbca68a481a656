// Package output checks generated files and puts them in place.
package output

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/emit"
	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// Replace checks files, then makes them the generated files of their packages
// under root. If the check fails, nothing is changed.
func Replace(root string, files emit.Files) error {
	old, err := existing(root, files)
	if err != nil {
		return err
	}
	if err := check(old, files); err != nil {
		return err
	}
	for _, name := range model.Names(files) {
		if err := WriteFile(filepath.Join(root, name), files[name]); err != nil {
			return err
		}
	}
	for name := range old {
		if files[name] == nil {
			if err := os.Remove(filepath.Join(root, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// packagesOf groups the names of the Go files by folder.
func packagesOf(files emit.Files) map[string][]string {
	dirs := map[string][]string{}
	for _, name := range model.Names(files) {
		if strings.HasSuffix(name, ".go") {
			dirs[path.Dir(name)] = append(dirs[path.Dir(name)], name)
		}
	}
	return dirs
}

// existing reads the generated Go that is now in the packages of files.
func existing(root string, files emit.Files) (emit.Files, error) {
	fsys := os.DirFS(root)
	old := emit.Files{}
	for dir := range packagesOf(files) {
		names, err := fs.Glob(fsys, dir+"/*_gen.go")
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			data, err := fs.ReadFile(fsys, name)
			if err != nil {
				return nil, err
			}
			if emit.IsGenerated(data) {
				old[name] = data
			}
		}
	}
	return old, nil
}

// WriteFile replaces a file in one step, so that no reader sees half of it. It
// leaves alone a file that already has this content.
func WriteFile(name string, data []byte) error {
	if now, err := os.ReadFile(name); err == nil && bytes.Equal(now, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	temp := name + ".tmp"
	if err := os.WriteFile(temp, data, 0o644); err != nil {
		return err
	}
	if err := os.Rename(temp, name); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return nil
}
