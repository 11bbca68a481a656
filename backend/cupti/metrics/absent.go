//go:build !(cupti && linux && cgo)

package metrics

import (
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// Without the build tag, each function of the catalogue gives an error that wraps backend.ErrNoBackend.

func Base(device int) (list []Metric, err error)                   { return nil, library.ErrNotBuilt }
func Counters(device int) (list []tracing.Counter, err error)      { return nil, library.ErrNotBuilt }
func ChipCounters(chip string) (list []tracing.Counter, err error) { return nil, library.ErrNotBuilt }
func Passes(device int, names []string) (int, error)               { return 0, library.ErrNotBuilt }
func CheckPermission() error                                       { return library.ErrNotBuilt }

func Resolve(ordinal int, names []string, sampling bool) (set counters.Set, passes int, err error) {
	return set, 0, library.ErrNotBuilt
}

func StallReasons(ordinal int) (reasons []tracing.StallReason, err error) {
	return nil, library.ErrNotBuilt
}
