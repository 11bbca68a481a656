// Package cheader reads one release of an SDK from its C headers.
package cheader

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"modernc.org/cc/v4"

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
		return nil, fmt.Errorf("%w of %s: %s is not in %s", ErrNoHeaders, p.Title, p.Headers.Version, strings.Join(dirs, ", "))
	}
	return s, nil
}

func (s *Source) scan(dir string) error {
	fsys := os.DirFS(dir)
	skip := map[string]bool{}
	for pattern, reason := range s.profile.Headers.Skip {
		names, err := fs.Glob(fsys, pattern)
		if err != nil {
			return fmt.Errorf("header pattern %q: %w", pattern, err)
		}
		for _, name := range names {
			skip[name] = true
			s.skipped[pattern] = reason
		}
	}
	for _, pattern := range s.profile.Headers.Own {
		names, err := fs.Glob(fsys, pattern)
		if err != nil {
			return fmt.Errorf("header pattern %q: %w", pattern, err)
		}
		for _, name := range names {
			if !skip[name] && s.own[name] == "" {
				s.own[name] = filepath.Join(dir, name)
			}
		}
	}
	return nil
}

// Unit returns C that includes every header to describe.
func (s *Source) Unit() string { return s.unit(slices.Sorted(maps.Keys(s.own))...) }

func (s *Source) unit(headers ...string) string {
	var b strings.Builder
	b.WriteString(s.profile.Headers.Prelude + "\n")
	for _, h := range headers {
		fmt.Fprintf(&b, "#include <%s>\n", h)
	}
	return b.String()
}

// IncludePath returns the folders in which Unit's includes are looked up. The
// first is scratch, where it writes the profile's empty headers.
func (s *Source) IncludePath(scratch string) ([]string, error) {
	for _, name := range s.profile.Headers.Empty {
		if err := os.MkdirAll(filepath.Join(scratch, path.Dir(name)), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(scratch, name), []byte("\n"), 0o644); err != nil {
			return nil, err
		}
	}
	return append([]string{scratch}, s.dirs...), nil
}

// hostConfig asks the C compiler for its macros and its system headers.
var hostConfig = sync.OnceValues(func() (*cc.Config, error) {
	return cc.NewConfig("linux", runtime.GOARCH)
})

func (s *Source) translate(unit string) (*cc.AST, error) {
	host, err := hostConfig()
	if err != nil {
		return nil, fmt.Errorf("reading headers needs a C compiler: %w", err)
	}
	scratch, err := os.MkdirTemp("", "gpuprof-gen")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // a leftover empty header is harmless
	dirs, err := s.IncludePath(scratch)
	if err != nil {
		return nil, err
	}

	cfg := *host
	cfg.IncludePaths = slices.Concat([]string{""}, dirs, host.IncludePaths)
	cfg.SysIncludePaths = slices.Concat(dirs, host.SysIncludePaths)
	cfg.ABILayout = true // or packing is ignored
	cfg.EvalAllMacros = true
	cfg.Header = true
	cfg.UnsignedEnums = true
	ast, err := cc.Translate(&cfg, []cc.Source{
		{Name: "<predefined>", Value: cfg.Predefined},
		{Name: "<builtin>", Value: cc.Builtin},
		{Name: "<headers>", Value: unit},
	})
	if err != nil {
		// The first error has the file, line and cause. The rest follow from it.
		first, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("parse the headers: %s", first)
	}
	return ast, nil
}
