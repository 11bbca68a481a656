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
	"github.com/gpuprof/gpuprof/backend/rocprof/metrics"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/suggest"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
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
		sdk, err := search().Find()
		if err != nil {
			return nil, Unavailable("%v: install ROCm's rocprofiler-sdk, or name it in %s", err, OverrideVariable)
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
	// Without its file the SDK aborts the process. A newer one may keep them elsewhere.
	missing, err := l.list(Query{subject: listObstacles, argument: obstacleNoDefinitions})
	if err != nil {
		return nil, err
	} else if len(missing) > 0 && !l.Release.View.Newer {
		return nil, Unavailable("%s has no definitions of counters: %s", l.SDK.Path, findDefinitions)
	}
	layout, _ := l.Release.View.Struct("rocprofiler_counter_info_v0_t")
	ask := func(first, second string) ([]entry, error) {
		return l.list(Query{
			subject: listCounters, argument: g.Agent, size: uint16(layout.Size),
			texts: [2]uint16{Offset(layout, first), Offset(layout, second)},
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

func (l *Library) Catalogue(g GPU) (*metrics.Catalogue, error) {
	list, err := l.definitions(g)
	if err == nil && len(list) == 0 {
		err = capture.Errorf(backend.ErrUnsupported,
			"rocprof: SDK %s has no counters for device %d (%s): a later ROCm may", l.Name(), g.Ordinal, g.Architecture)
	}
	return metrics.New(g.Architecture, list), err
}
