package cheader

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sort"
	"strings"
	"sync"

	"modernc.org/cc/v4"
)

// hostConfig asks the C compiler for its macros and its system headers.
var hostConfig = sync.OnceValues(func() (*cc.Config, error) {
	return cc.NewConfig("linux", runtime.GOARCH)
})

// parse reads some of the SDK's own headers, in order, as one translation unit.
func (s *Source) parse(prelude string, headers []string) (*cc.AST, error) {
	scratch, err := os.MkdirTemp("", "gpuprof-gen")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }() // a leftover empty header is harmless
	cfg, err := s.config(scratch)
	if err != nil {
		return nil, err
	}
	ast, err := translate(cfg, prelude, headers)
	if err == nil {
		return ast, nil
	}

	// A header that is cut short fails only in the next one, or with no position.
	// So find the first header that fails when nothing follows it.
	culprit := sort.Search(len(headers)-1, func(i int) bool {
		_, shorter := translate(cfg, prelude, headers[:i+1])
		if shorter != nil {
			err = shorter
		}
		return shorter != nil
	})
	return nil, fmt.Errorf("parse the headers: %s", locate(err, s.own[headers[culprit]]))
}

// config returns the parser's settings. It writes the profile's empty headers to scratch.
func (s *Source) config(scratch string) (cc.Config, error) {
	host, err := hostConfig()
	if err != nil {
		return cc.Config{}, fmt.Errorf("reading headers needs a C compiler: %w", err)
	}
	for _, name := range s.profile.Headers.Empty {
		file := filepath.Join(scratch, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return cc.Config{}, err
		}
		if err := os.WriteFile(file, []byte("\n"), 0o644); err != nil {
			return cc.Config{}, err
		}
	}
	cfg := *host
	// "" is the including file's folder.
	cfg.IncludePaths = slices.Concat([]string{"", scratch}, s.dirs, host.IncludePaths)
	cfg.SysIncludePaths = slices.Concat([]string{scratch}, s.dirs, host.SysIncludePaths)
	cfg.FS = guardedFS{}
	cfg.ABILayout = true // or packing is ignored
	cfg.EvalAllMacros = true
	cfg.Header = true
	cfg.UnsignedEnums = true
	return cfg, nil
}

func translate(cfg cc.Config, prelude string, headers []string) (*cc.AST, error) {
	var unit strings.Builder
	unit.WriteString(prelude + "\n")
	for _, h := range headers {
		fmt.Fprintf(&unit, "#include <%s>\n", h)
	}
	return cc.Translate(&cfg, []cc.Source{
		{Name: "<predefined>", Value: cfg.Predefined},
		{Name: "<builtin>", Value: cc.Builtin},
		{Name: "<headers>", Value: unit.String()},
	})
}

// locate returns the parser's first error, from which the others follow. One
// that has no position is placed at the end of the last header read.
func locate(err error, last string) string {
	first, _, _ := strings.Cut(err.Error(), "\n")
	cause, unplaced := strings.CutPrefix(first, "-: ")
	text, readErr := os.ReadFile(last)
	if !unplaced || readErr != nil {
		return first
	}
	line := bytes.Count(bytes.TrimRight(text, "\n"), []byte("\n")) + 1
	return fmt.Sprintf("%s:%d: %s: this header, or one that it includes, is cut short", last, line, cause)
}
