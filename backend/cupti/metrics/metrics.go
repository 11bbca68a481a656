// Package metrics is the catalogue of what NVIDIA's GPUs can count, as CUPTI lists it.
//
// Its functions load CUPTI at first use, and are safe for concurrent use. They need
// Linux, cgo and the build tag cupti: otherwise their errors wrap backend.ErrNoBackend.
// A device is named by its ordinal.
package metrics

import (
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// Metric is a base metric: its Name has no suffix such as ".sum".
type Metric struct {
	tracing.Counter
	// Type is "counter", "ratio" or "throughput".
	Type string
}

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
	return listOfChip(l, device, hostAPI.chipOf, hostChip.counters)
}

// ChipCounters is Counters for a chip such as "GH100". It needs no GPU.
func ChipCounters(chip string) (list []tracing.Counter, err error) {
	l, err := library.LoadCatalogue(nil)
	if err != nil {
		return nil, err
	}
	return listOfChip(l, chip, hostAPI.chipNamed, hostChip.counters)
}

// Passes returns how often a device runs a kernel to collect the named counters.
func Passes(device int, names []string) (int, error) {
	if err := counters.Check(tracing.KernelCounters{Names: names}, tracing.CounterSampling{}, false); err != nil {
		return 0, library.Invalid("%w", err)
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
	return listOfChip(l, device, hostAPI.chipOf, func(c hostChip) ([]Metric, error) { return c.metrics(true) })
}

// CheckPermission fails if the driver denies counters to this user.
func CheckPermission() error {
	l, err := library.Load()
	if err != nil {
		return err
	}
	return withHostAPI(l, hostAPI.checkPermission)
}

// listOfChip opens the chip that find names, given a device or a name, for as long as read takes.
func listOfChip[K, T any](l *library.Library, key K, find func(hostAPI, K) (string, error),
	read func(hostChip) ([]T, error)) (list []T, err error) {
	err = withHostAPI(l, func(h hostAPI) error {
		name, err := find(h, key)
		if err != nil {
			return err
		}
		return h.withChip(name, func(c hostChip) (err error) {
			list, err = read(c)
			return err
		})
	})
	return list, err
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
