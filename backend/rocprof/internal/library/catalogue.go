//go:build rocm && linux && cgo

package library

import (
	"cmp"
	"maps"
	"os"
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

const (
	// DefinitionsVariable names the folder of the SDK's definitions of counters.
	DefinitionsVariable = "ROCPROFILER_METRICS_PATH"
	findDefinitions     = "install all of rocprofiler-sdk, or name the folder of its counter_defs.yaml in " +
		DefinitionsVariable
)

// ChipCounters reads the SDK's file, as the SDK itself tells only of the GPUs that are present.
func ChipCounters(chip string) ([]tracing.Counter, error) {
	if metrics.ReadFile == nil {
		return nil, capture.Errorf(backend.ErrUnsupported,
			"rocprof: the SDK lists counters only for a GPU that is present: "+
				"use Counters, or run 'gpuprof list counters --chip %s'", chip)
	}
	folder := os.Getenv(DefinitionsVariable)
	if folder == "" {
		sdk, err := find()
		if err != nil {
			return nil, err
		}
		folder = filepath.Join(filepath.Dir(sdk.Path), "../share/rocprofiler-sdk")
	}
	chips, err := metrics.ReadFile(filepath.Join(folder, "counter_defs.yaml"))
	if err != nil {
		return nil, Unavailable("%v: %s", err, findDefinitions)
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
	// Without its file the SDK aborts the process. A newer SDK may keep its definitions elsewhere.
	missing, err := l.hasObstacle(wire.ObstacleNoDefinitions)
	if err != nil {
		return nil, err
	}
	if missing && !l.Release.View.Newer {
		return nil, Unavailable("%s has no definitions of counters: %s", l.SDK.Path, findDefinitions)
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

// HardwareCounters maps the names of an agent's counters to their ids. Derived
// ones are left out.
func (l *Library) HardwareCounters(g GPU) (map[string]uint64, error) {
	definitions, err := l.definitions(g)
	counters := map[string]uint64{}
	for _, d := range definitions {
		if d.Expression == "" {
			counters[d.Name] = d.ID
		}
	}
	return counters, err
}
