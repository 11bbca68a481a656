package doctor

import (
	_ "embed"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// Only a backend can import its tables, so the names come from the same descriptions.
//
//go:generate sh -c "env -C ../../../../gen/abi grep -o '^release [^ ]*' cupti.abi rocprof.abi >releases_gen.txt"
//go:embed releases_gen.txt
var releases string

// SDK describes what this program knows of a vendor's tracing library.
type SDK struct {
	Vendor tracing.Vendor `json:"vendor"`
	Name   string         `json:"sdk"`
	// BuiltIn says that this program can record with it. Any can read its traces.
	BuiltIn bool `json:"built_in"`
	// Releases are those in the tables, oldest first.
	Releases []string `json:"releases"`
}

// SDKs describes every vendor's.
func SDKs() []SDK { return []SDK{cudaSection.sdk, rocmSection.sdk} }

func releasesIn(description string) (names []string) {
	for line := range strings.Lines(releases) {
		if name, ok := strings.CutPrefix(line, description+":release "); ok {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}
