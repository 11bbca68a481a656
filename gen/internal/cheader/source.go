// Package cheader reads one release of an SDK from its C headers.
package cheader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// ErrNoHeaders means that the folders do not hold the SDK.
var ErrNoHeaders = errors.New("no headers")

// A Source is the headers of one release.
type Source struct {
	profile *profile.Profile
	dirs    []string
	// own maps the name of each header to describe, as it is included, to its path.
	own map[string]string
	// skipped gives the reason for each pattern of headers that is present but not read.
	skipped map[string]string
}

// Open finds the SDK's headers in the include folders. As for a compiler, the
// first folder that has a header supplies it.
func Open(p *profile.Profile, dirs []string) (*Source, error) {
	s := &Source{profile: p, own: map[string]string{}, skipped: map[string]string{}}
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		if _, err := os.ReadDir(dir); err != nil {
			return nil, fmt.Errorf("include folder: %w", err)
		}
		s.dirs = append(s.dirs, dir)
		if err := s.scan(dir); err != nil {
			return nil, err
		}
	}
	if s.own[p.Headers.Version] == "" {
		return nil, fmt.Errorf("%w of %s: %s is not in %s", ErrNoHeaders, p.Title, p.Headers.Version,
			strings.Join(dirs, ", "))
	}
	return s, nil
}

func (s *Source) scan(dir string) (err error) {
	matches := func(pattern string) []string {
		names, malformed := fs.Glob(os.DirFS(dir), pattern)
		if malformed != nil {
			err = fmt.Errorf("header pattern %q: %w", pattern, malformed)
		}
		return names
	}
	for _, pattern := range s.profile.Headers.Own {
		for _, name := range matches(pattern) {
			if s.own[name] == "" {
				s.own[name] = filepath.Join(dir, name)
			}
		}
	}
	for pattern, reason := range s.profile.Headers.Skip {
		for _, name := range matches(pattern) {
			delete(s.own, name)
			s.skipped[pattern] = reason
		}
	}
	return err
}
