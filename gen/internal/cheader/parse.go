package cheader

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sort"
	"strings"
	"sync"
	"testing/fstest"

	"modernc.org/cc/v4"
)

// hostConfig asks the C compiler for its macros and its system headers.
var hostConfig = sync.OnceValues(func() (*cc.Config, error) {
	return cc.NewConfig("linux", runtime.GOARCH)
})

// parse reads some of the SDK's own headers, in order, as one translation unit.
func (s *Source) parse(prelude string, headers []string) (*cc.AST, error) {
	host, err := hostConfig()
	if err != nil {
		return nil, fmt.Errorf("reading headers needs a C compiler: %w", err)
	}
	cfg := *host
	// "" is the including file's folder.
	cfg.IncludePaths = slices.Concat([]string{"", emptyDir}, s.dirs, host.IncludePaths)
	cfg.SysIncludePaths = slices.Concat([]string{emptyDir}, s.dirs, host.SysIncludePaths)
	cfg.FS = headerFS{s.profile.Headers.Empty}
	cfg.ABILayout = true // or packing is ignored
	cfg.EvalAllMacros = true
	cfg.Header = true
	cfg.UnsignedEnums = true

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

var pragmaOnce = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*pragma[ \t]+once\b`)

// emptyDir is the made-up folder in which headerFS has the profile's empty headers.
const emptyDir = "/gpuprof-empty-headers/"

// headerFS serves headers by their paths on this machine, with an include guard
// in place of "#pragma once", which the parser ignores. Lines keep their numbers.
type headerFS struct{ empty []string }

func (h headerFS) Open(path string) (fs.File, error) {
	text, err := os.ReadFile(path)
	if name, ok := strings.CutPrefix(path, emptyDir); ok && slices.Contains(h.empty, name) {
		text, err = []byte("\n"), nil
	}
	if err != nil {
		return nil, err
	}
	if at := pragmaOnce.FindIndex(text); at != nil {
		guard := fmt.Sprintf("GPUPROF_ONCE_%x", sha256.Sum256([]byte(filepath.Clean(path))))
		text = fmt.Appendf(nil, "%s#ifndef %s%s\n#define %[2]s\n#endif\n", text[:at[0]], guard, text[at[1]:])
	}
	return fstest.MapFS{"header": {Data: text}}.Open("header")
}
