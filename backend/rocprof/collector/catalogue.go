//go:build rocm && linux && cgo

package collector

import (
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/tracing"
)

// gpuAt needs the backend's lock.
func gpuAt(device int) (library.GPU, error) {
	switch {
	case loaded == nil:
		return library.GPU{}, errNotOpen
	case len(loaded.GPUs) == 0:
		return library.GPU{}, library.Unavailable(noGPU, loaded.SDK.Path)
	case device < 0 || device >= len(loaded.GPUs):
		return library.GPU{}, library.InvalidCounters("there is no device %d: this process has %d, numbered from 0",
			device, len(loaded.GPUs))
	}
	return loaded.GPUs[device], nil
}

func (b *rocprofBackend) Counters(device int) ([]tracing.Counter, error) {
	b.Lock()
	defer b.Unlock()
	g, err := gpuAt(device)
	if err != nil {
		return nil, err
	}
	c, err := loaded.Catalogue(g)
	if err != nil {
		return nil, err
	}
	return c.List(), nil
}

func (b *rocprofBackend) Passes(device int, names []string) (int, error) {
	b.Lock()
	defer b.Unlock()
	g, err := gpuAt(device)
	if err != nil {
		return 0, err
	}
	if len(names) == 0 {
		return 0, library.InvalidCounters("none is named")
	}
	if _, err := loaded.fit(g, names, false); err != nil {
		return 0, err
	}
	return 1, nil
}

func (*rocprofBackend) ChipCounters(chip string) ([]tracing.Counter, error) {
	return library.ChipCounters(chip)
}

func (b *rocprofBackend) StallReasons(device int) ([]tracing.StallReason, error) {
	b.Lock()
	defer b.Unlock()
	g, err := gpuAt(device)
	if err != nil {
		return nil, err
	}
	offers, err := loaded.Offers(g)
	if err != nil {
		return nil, err
	}
	return reasonsOf(offers[0].Method), nil
}
