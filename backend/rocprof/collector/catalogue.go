//go:build rocm && linux && cgo

package collector

import (
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/tracing"
)

// askGPU calls ask for the GPU of an ordinal, with the backend's lock.
func askGPU[T any](device int, ask func(library.GPU) (T, error)) (none T, err error) {
	theBackend.Lock()
	defer theBackend.Unlock()
	switch {
	case loaded == nil:
		return none, errNotOpen
	case len(loaded.GPUs) == 0:
		return none, library.Unavailable(noGPU, loaded.SDK.Path)
	case device < 0 || device >= len(loaded.GPUs):
		return none, library.InvalidCounters("there is no device %d: this process has %d, numbered from 0",
			device, len(loaded.GPUs))
	}
	return ask(loaded.GPUs[device])
}

func (*rocprofBackend) Counters(device int) ([]tracing.Counter, error) {
	return askGPU(device, func(g library.GPU) ([]tracing.Counter, error) {
		c, err := loaded.Catalogue(g)
		if err != nil {
			return nil, err
		}
		return c.List(), nil
	})
}

func (*rocprofBackend) Passes(device int, names []string) (int, error) {
	return askGPU(device, func(g library.GPU) (int, error) {
		if len(names) == 0 {
			return 0, library.InvalidCounters("none is named")
		}
		if _, err := loaded.fit(g, names, false); err != nil {
			return 0, err
		}
		return 1, nil
	})
}

func (*rocprofBackend) ChipCounters(chip string) ([]tracing.Counter, error) {
	return library.ChipCounters(chip)
}

func (*rocprofBackend) StallReasons(device int) ([]tracing.StallReason, error) {
	return askGPU(device, func(g library.GPU) ([]tracing.StallReason, error) {
		offers, err := loaded.Offers(g)
		if err != nil {
			return nil, err
		}
		return reasonsOf(offers[0].Method), nil
	})
}
