// Package realpath resolves paths as the system does.
package realpath

import (
	"os"
	"path/filepath"
)

// Of returns an absolute path without links.
func Of(path string) (string, error) {
	if !filepath.IsAbs(path) {
		current, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = current + string(filepath.Separator) + path // Join would take .. before it follows links
	}
	return filepath.EvalSymlinks(path)
}
