package usage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

var selector = regexp.MustCompile(`\.\s*(\w+)`)

// Selectors returns the names that follow a dot in the hand-written Go of a folder, which need not exist.
// It reads the files as text, because they do not compile until the methods that they call are generated.
func Selectors(dir string) (map[string]bool, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := map[string]bool{}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".go" || isGenerated(entry.Name()) {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		for _, match := range selector.FindAllSubmatch(text, -1) {
			names[string(match[1])] = true
		}
	}
	return names, nil
}
