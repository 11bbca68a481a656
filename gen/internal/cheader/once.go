package cheader

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing/fstest"
)

var pragmaOnce = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*pragma[ \t]+once\b`)

// guardedFS serves headers by their paths on this machine, with an include guard
// in place of "#pragma once", which the parser ignores. Lines keep their numbers.
type guardedFS struct{}

func (guardedFS) Open(path string) (fs.File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if at := pragmaOnce.FindIndex(text); at != nil {
		guard := fmt.Sprintf("GPUPROF_ONCE_%x", sha256.Sum256([]byte(filepath.Clean(path))))
		text = fmt.Appendf(nil, "%s#ifndef %s%s\n#define %[2]s\n#endif\n", text[:at[0]], guard, text[at[1]:])
	}
	return fstest.MapFS{"header": {Data: text}}.Open("header")
}
