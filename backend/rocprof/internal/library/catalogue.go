//go:build rocm && linux && cgo

package library

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/backend/rocprof/metrics"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/suggest"
	"github.com/gpuprof/gpuprof/tracing"
)

// ChipCounters reads the SDK's file, as the SDK itself tells only of the GPUs that are present.
func ChipCounters(chip string) ([]tracing.Counter, error) {
	if metrics.ReadFile == nil {
		return nil, capture.Errorf(backend.ErrUnsupported,
			"rocprof: the SDK lists counters only for a GPU that is present: "+
				"use Counters, or run 'gpuprof list counters --chip %s'", chip)
	}
	path, err := findDefinitions()
	if err != nil {
		return nil, err
	}
	chips, err := metrics.ReadFile(path)
	if err != nil {
		return nil, Unavailable("%v: %s", err, definitionsRemedy(filepath.Base(path)))
	}
	name := strings.ToLower(chip)
	if chips[name] == nil {
		known := slices.Sorted(maps.Keys(chips))
		return nil, InvalidCounters("the SDK knows no chip %q%s",
			chip, cmp.Or(suggest.For(name, known), ": choose from "+strings.Join(known, ", ")))
	}
	return metrics.New(name, chips[name]).List(), nil
}

// definitions leaves out the agent's properties, which the SDK lists as counters.
func (l *Library) definitions(g GPU) (list []metrics.Definition, err error) {
	if err := l.CheckDefinitions(); err != nil {
		return nil, err
	}
	layout, _ := l.Release.View.Struct("rocprofiler_counter_info_v0_t")
	ask := func(first, second string) ([]entry, error) {
		return l.list(wire.Query{
			Subject: wire.ListCounters, Argument: g.Agent, Size: uint16(layout.Size),
			Texts: [2]uint16{Offset(layout, first), Offset(layout, second)},
		})
	}
	named, err := ask("name", "description")
	if err != nil {
		return nil, err
	}
	defined, err := ask("block", "expression")
	for i, e := range named[:min(len(named), len(defined))] {
		if e.number(l.Release.View, layout, "is_constant") == 0 {
			list = append(list, metrics.Definition{
				ID: e.id, Name: e.texts[0], Description: e.texts[1], Block: defined[i].texts[0],
				Expression: defined[i].texts[1],
			})
		}
	}
	return list, err
}

// Catalogue returns what a GPU can count. If that is nothing, its error wraps backend.ErrUnsupported.
func (l *Library) Catalogue(g GPU) (*metrics.Catalogue, error) {
	list, err := l.definitions(g)
	if err == nil && len(list) == 0 {
		err = capture.Errorf(backend.ErrUnsupported,
			"rocprof: SDK %s has no counters for device %d (%s): a later ROCm may", l.Name(), g.Ordinal, g.Architecture)
	}
	return metrics.New(g.Architecture, list), err
}

// HardwareCounters maps the names of an agent's counters to the ids by which thread trace knows them.
// Derived ones are left out.
func (l *Library) HardwareCounters(g GPU) (map[string]uint64, error) {
	definitions, err := l.definitions(g)
	counters := map[string]uint64{}
	for _, d := range definitions {
		if d.Expression == "" {
			// ROCm 7.2 puts the agent into the upper half, and thread trace silently ignores such an id.
			counters[d.Name] = uint64(uint32(d.ID))
		}
	}
	return counters, err
}
