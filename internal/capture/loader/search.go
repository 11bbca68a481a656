package loader

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Search says where a library may be. A folder may hold glob patterns and
// $VARIABLES; one that uses an unset variable is skipped.
type Search struct {
	// Override is the variable that names the library outright.
	Override string
	// Names are file names, the most wanted first.
	Names []string
	// Before and After are searched before and after the dynamic loader's path.
	Before, After []string
}

// FindIn prefers a copy that the process has loaded already, since two copies of
// a tracing library would compete for the driver. Its error lists the places tried.
func (s Search) FindIn(p Process) (*Library, error) {
	if path := p.Getenv(s.Override); path != "" {
		library, err := p.Load(path, false)
		if err != nil {
			return nil, fmt.Errorf("%s=%s: %w", s.Override, path, err)
		}
		return library, nil
	}
	for _, name := range s.Names {
		if library, err := p.Load(name, true); err == nil {
			return library, nil
		}
	}
	tried := []string{"the libraries already loaded"}
	// The empty folder stands for the dynamic loader's path.
	for _, folder := range slices.Concat(expand(p, s.Before), []string{""}, expand(p, s.After)) {
		place := folder
		if folder == "" {
			place = "the dynamic loader's path"
		}
		for _, name := range s.Names {
			candidates := []string{name}
			if folder != "" {
				candidates, _ = filepath.Glob(filepath.Join(folder, name)) // a bad pattern matches nothing
			}
			for _, candidate := range candidates {
				library, err := p.Load(candidate, false)
				if err == nil {
					return library, nil
				}
				if !strings.HasPrefix(err.Error(), name+": cannot open") {
					place += fmt.Sprintf(" (%v)", err)
				}
			}
		}
		tried = append(tried, place)
	}
	return nil, fmt.Errorf("found no %s in %s", strings.Join(s.Names, " or "), strings.Join(tried, ", "))
}

func expand(p Process, folders []string) (expanded []string) {
	for _, folder := range folders {
		set := true
		folder = os.Expand(folder, func(name string) string {
			value := p.Getenv(name)
			set = set && value != ""
			return value
		})
		if set {
			expanded = append(expanded, folder)
		}
	}
	return expanded
}
