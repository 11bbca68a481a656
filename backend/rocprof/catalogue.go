//go:build rocm && linux && cgo

package rocprof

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
	definitionsVariable = "ROCPROFILER_METRICS_PATH"
	findDefinitions     = "install all of rocprofiler-sdk, or name the folder of its counter_defs.yaml in " +
		definitionsVariable
)

func invalidCounters(format string, args ...any) error {
	return capture.Errorf(backend.ErrInvalidConfig, "rocprof: counters: "+format, args...)
}

// gpuAt needs the backend's lock.
func gpuAt(device int) (gpu, error) {
	switch {
	case loaded == nil:
		return gpu{}, errNotOpen
	case len(loaded.gpus) == 0:
		return gpu{}, unavailable(noGPU, loaded.sdk.Path)
	case device < 0 || device >= len(loaded.gpus):
		return gpu{}, invalidCounters("there is no device %d: this process has %d, numbered from 0",
			device, len(loaded.gpus))
	}
	return loaded.gpus[device], nil
}

func (b *rocprofBackend) Counters(device int) ([]tracing.Counter, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	g, err := gpuAt(device)
	if err != nil {
		return nil, err
	}
	c, err := loaded.catalogue(b.release, g)
	if err != nil {
		return nil, err
	}
	return c.List(), nil
}

func (b *rocprofBackend) Passes(device int, names []string) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	g, err := gpuAt(device)
	if err != nil {
		return 0, err
	}
	if len(names) == 0 {
		return 0, invalidCounters("none is named")
	}
	if _, err := loaded.fit(b.release, g, names, false); err != nil {
		return 0, err
	}
	return 1, nil
}

// ChipCounters reads the SDK's file, as the SDK itself tells only of the GPUs that are present.
func (*rocprofBackend) ChipCounters(chip string) ([]tracing.Counter, error) {
	if metrics.ReadFile == nil {
		return nil, capture.Errorf(backend.ErrUnsupported,
			"rocprof: the SDK lists counters only for a GPU that is present: "+
				"use Counters, or run 'gpuprof list counters --chip %s'", chip)
	}
	folder := os.Getenv(definitionsVariable)
	if folder == "" {
		sdk, err := search().Find()
		if err != nil {
			return nil, unavailable("%v: install ROCm's rocprofiler-sdk, or name it in %s", err, overrideVariable)
		}
		folder = filepath.Join(filepath.Dir(sdk.Path), "../share/rocprofiler-sdk")
	}
	chips, err := metrics.ReadFile(filepath.Join(folder, "counter_defs.yaml"))
	if err != nil {
		return nil, unavailable("%v: %s", err, findDefinitions)
	}
	name := strings.ToLower(chip)
	if chips[name] == nil {
		known := slices.Sorted(maps.Keys(chips))
		return nil, invalidCounters("the SDK knows no chip %q%s",
			chip, cmp.Or(suggest.For(name, known), ": choose from "+strings.Join(known, ", ")))
	}
	return metrics.New(name, chips[name]).List(), nil
}

// definitions leaves out the agent's properties, which the SDK lists as counters.
func (l *library) definitions(r *release, g gpu) (list []metrics.Definition, err error) {
	// Without its file the SDK aborts the process. A newer one may keep them elsewhere.
	missing, err := l.list(query{subject: listObstacles, argument: obstacleNoDefinitions})
	if err != nil {
		return nil, err
	} else if len(missing) > 0 && !r.view.Newer {
		return nil, unavailable("%s has no definitions of counters: %s", l.sdk.Path, findDefinitions)
	}
	layout, _ := r.view.Struct("rocprofiler_counter_info_v0_t")
	ask := func(first, second string) ([]entry, error) {
		return l.list(query{
			subject: listCounters, argument: g.Agent, size: uint16(layout.Size),
			texts: [2]uint16{offset(layout, first), offset(layout, second)},
		})
	}
	named, err := ask("name", "description")
	if err != nil {
		return nil, err
	}
	defined, err := ask("block", "expression")
	for i, e := range named[:min(len(named), len(defined))] {
		if e.number(r.view, layout, "is_constant") == 0 {
			list = append(list, metrics.Definition{
				ID: e.id, Name: e.texts[0], Description: e.texts[1], Block: defined[i].texts[0],
				Expression: defined[i].texts[1],
			})
		}
	}
	return list, err
}

func (l *library) catalogue(r *release, g gpu) (*metrics.Catalogue, error) {
	list, err := l.definitions(r, g)
	if err == nil && len(list) == 0 {
		err = capture.Errorf(backend.ErrUnsupported,
			"rocprof: SDK %s has no counters for device %d (%s): a later ROCm may", l.name(), g.Ordinal, g.Architecture)
	}
	return metrics.New(g.Architecture, list), err
}
