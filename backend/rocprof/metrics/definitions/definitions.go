// Package definitions reads the file in which rocprofiler-sdk defines its counters.
// Importing it sets metrics.ReadFile.
package definitions

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/gpuprof/gpuprof/backend/rocprof/metrics"
)

func init() { metrics.ReadFile = read }

// members walks a mapping. Unlike decoding it, that allows a key twice, as the SDK does.
func members(n *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i].Value, n.Content[i+1]) {
				return
			}
		}
	}
}

// member returns an empty node if there is none.
func member(n *yaml.Node, name string) *yaml.Node {
	for key, value := range members(n) {
		if key == name {
			return value
		}
	}
	return new(yaml.Node)
}

func read(path string) (map[string][]metrics.Definition, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	chips := map[string][]metrics.Definition{}
	add := func(chip, name string, counter, definition *yaml.Node) {
		chips[chip] = append(chips[chip], metrics.Definition{
			Name:        name,
			Description: cmp.Or(member(definition, "description").Value, member(counter, "description").Value),
			Block:       member(definition, "block").Value,
			Expression:  member(definition, "expression").Value,
		})
	}
	for _, root := range document.Content {
		for _, counter := range member(member(root, "rocprofiler-sdk"), "counters").Content {
			for _, definition := range member(counter, "definitions").Content {
				for _, chip := range member(definition, "architectures").Content {
					add(chip.Value, member(counter, "name").Value, counter, definition)
				}
			}
		}
		// Before 1.0 the counters are keys, and so are lists of chips.
		for name, counter := range members(root) {
			for list, definition := range members(member(counter, "architectures")) {
				for chip := range strings.SplitSeq(list, "/") {
					add(chip, name, counter, definition)
				}
			}
		}
	}
	if len(chips) == 0 {
		return nil, errors.New(path + " defines no counters in a form that gpuprof knows")
	}
	return chips, nil
}
