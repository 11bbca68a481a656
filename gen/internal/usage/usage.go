// Package usage finds the hand-written code that mentions parts of an SDK.
//
// It reads the files as text, because they may not compile until what they use is generated.
package usage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	sourceFile  = regexp.MustCompile(`\.(go|c|h)$`)
	skippedFile = regexp.MustCompile(`_gen\.\w+$|(^|/)(testdata/|\.\w)`)
	// word matches a comment, a string, or a name with the name and the dot that may come before it.
	word = regexp.MustCompile(`//.*|"(?:\\.|[^"\\])*"|(\w+\.)?(\w+)`)
)

// Find returns the mentions in the module at root, as "FILE:LINE: NAME" in order of place.
// It leaves out tests.
func Find(root, backend string, q Query) (uses []string, err error) {
	qualifier := path.Base(backend) + "."
	err = eachLine(root, ".", func(file string, number int, line string) {
		for _, match := range word.FindAllStringSubmatch(line, -1) {
			var name string
			if match[1] == qualifier || path.Dir(file) == backend {
				name = q.Go[match[2]]
			}
			if name == "" && strings.HasPrefix(file, backend+"/") {
				name = cmp.Or(q.Text[match[0]], q.Text[match[2]])
			}
			if name == "" || strings.HasSuffix(file, "_test.go") {
				continue
			}
			if use := fmt.Sprintf("%s:%d: %s", file, number, name); !slices.Contains(uses, use) {
				uses = append(uses, use)
			}
		}
	})
	return uses, err
}

var selector = regexp.MustCompile(`\.\s*(\w+)`)

// Selectors returns the names that follow a dot in the backend's own package.
func Selectors(root, backend string) (map[string]bool, error) {
	names := map[string]bool{}
	return names, eachLine(root, backend, func(file string, _ int, line string) {
		if path.Dir(file) == backend {
			for _, match := range selector.FindAllStringSubmatch(line, -1) {
				names[match[1]] = true
			}
		}
	})
}

// eachLine visits the hand-written Go and C under a folder of root, which need not exist.
func eachLine(root, folder string, visit func(file string, number int, line string)) error {
	module := os.DirFS(root)
	return fs.WalkDir(module, folder, func(file string, _ fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || !sourceFile.MatchString(file) || skippedFile.MatchString(file) {
			return err
		}
		text, err := fs.ReadFile(module, file)
		for i, line := range strings.Split(string(text), "\n") {
			visit(file, i+1, line)
		}
		return err
	})
}
