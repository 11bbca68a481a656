package analysis

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gpuprof/gpuprof/internal/realpath"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

// Sources says which files a report may quote. An untrusted trace can name any file, and a saved
// report may be passed on to others. The zero value allows none.
type Sources struct {
	// dir is absolute and has no links.
	dir      string
	anywhere bool
}

// SourcesIn allows the files within a directory.
func SourcesIn(dir string) (Sources, error) {
	resolved, err := realpath.Of(dir)
	if err != nil {
		return Sources{}, err
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return Sources{}, fmt.Errorf("%s is not a directory", dir)
	}
	return Sources{dir: resolved}, nil
}

// SourcesFor allows any file if w is a terminal, and otherwise none.
func SourcesFor(w io.Writer) Sources { return Sources{anywhere: display.IsTerminal(w)} }

// open returns nil for a file that may not be quoted, or is no regular file.
func (s Sources) open(path string) *os.File {
	// Merely looking at another host's share on Windows can have effects.
	if s == (Sources{}) || len(filepath.VolumeName(path)) > len("C:") {
		return nil
	}
	const flags = os.O_RDONLY | withoutWaiting
	if s.anywhere {
		if !isRegular(path) {
			return nil
		}
		file, _ := os.OpenFile(path, flags, 0) // nil says enough
		return file
	}
	within, found := s.find(path)
	if !found && !filepath.IsAbs(path) {
		within, found = s.find(s.dir + string(filepath.Separator) + path)
	}
	if !found {
		return nil
	}
	// Opening through a root stays within the directory, even if a link has been added since the
	// check.
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return nil
	}
	defer root.Close()                         //nolint:errcheck // it was only read
	file, _ := root.OpenFile(within, flags, 0) // nil says enough
	return file
}

// find returns where a regular file lies within the directory, once all links are followed.
func (s Sources) find(path string) (within string, found bool) {
	resolved, err := realpath.Of(path)
	if err != nil {
		return "", false
	}
	within, err = filepath.Rel(s.dir, resolved)
	return within, err == nil && filepath.IsLocal(within) && isRegular(resolved)
}

// isRegular is checked before a file is opened, because opening a device can have effects.
func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
