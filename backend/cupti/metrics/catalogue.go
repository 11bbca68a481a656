//go:build cupti && linux && cgo

package metrics

import (
	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// Counters lists what a device can count: the portable counters, and then its own.
func Counters(device int) (list []tracing.Counter, err error) {
	l, err := library.Load()
	if err != nil {
		return nil, err
	}
	legacy, err := predatesHostAPI(l, device)
	if err != nil {
		return nil, err
	}
	if legacy {
		return legacyCounters(cupti.Device(device))
	}
	err = withDeviceChip(l, device, func(c hostChip) (err error) {
		list, err = c.counters()
		return err
	})
	return list, err
}

// ChipCounters is Counters for a chip such as "GH100". It needs no GPU.
func ChipCounters(chip string) (list []tracing.Counter, err error) {
	l, err := library.LoadCatalogue(nil)
	if err != nil {
		return nil, err
	}
	err = withHostAPI(l, func(h hostAPI) error {
		name, err := h.chipNamed(chip)
		if err != nil {
			return err
		}
		return h.withChip(name, func(c hostChip) (err error) {
			list, err = c.counters()
			return err
		})
	})
	return list, err
}

// Passes returns how often a device runs a kernel to collect the named counters.
func Passes(device int, names []string) (int, error) {
	if err := counters.Check(tracing.KernelCounters{Names: names}, tracing.CounterSampling{}, false); err != nil {
		return 0, capture.Errorf(backend.ErrInvalidConfig, "cupti: %w", err)
	}
	_, passes, err := Resolve(device, names, false)
	return passes, err
}

// Base lists the base metrics of a device, by name.
func Base(device int) (list []Metric, err error) {
	l, err := loadFor(device)
	if err != nil {
		return nil, err
	}
	err = withDeviceChip(l, device, func(c hostChip) (err error) {
		list, err = c.metrics(true)
		return err
	})
	return list, err
}

// CheckPermission fails if the driver denies counters to this user.
func CheckPermission() error {
	l, err := library.Load()
	if err != nil {
		return err
	}
	return withHostAPI(l, hostAPI.checkPermission)
}

func withDeviceChip(l *library.Library, ordinal int, use func(hostChip) error) error {
	return withHostAPI(l, func(h hostAPI) error {
		name, err := h.chipOf(ordinal)
		if err != nil {
			return err
		}
		return h.withChip(name, use)
	})
}

func (h hostAPI) withChip(name string, use func(hostChip) error) error {
	c, err := h.openChip(name, cupti.ProfilerTypeRangeProfiler)
	if err != nil {
		return err
	}
	defer c.close()
	return use(c)
}

func (c hostChip) counters() ([]tracing.Counter, error) {
	metrics, err := c.metrics(false)
	if err != nil {
		return nil, err
	}
	list := c.vocabulary().ListPortable()
	if *c.lookupErr != nil {
		return nil, *c.lookupErr
	}
	for _, m := range metrics {
		list = append(list, m.Counter)
	}
	return list, nil
}
