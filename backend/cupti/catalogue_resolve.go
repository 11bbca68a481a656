//go:build cupti && linux && cgo

package cupti

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/counters"
)

// resolveCounters checks names for a device, and returns what to collect there and
// in how many passes. With sampling that is one.
func (l *library) resolveCounters(r *release, ordinal int, names []string,
	sampling bool) (set counters.Set, passes int, err error) {
	if err := l.requireHostAPI(ordinal); err != nil {
		return set, 0, err
	}
	err = l.withHostAPI(r, func(h hostAPI) error {
		chip, err := h.chipOf(ordinal)
		if err != nil {
			return err
		}
		if sampling && (strings.HasPrefix(chip, "TU") || chip == "GA100") {
			return capture.Errorf(backend.ErrUnsupported,
				"cupti: %s cannot sample counters by time: count single kernels instead", chip)
		}
		set, passes, err = h.resolveOnChip(chip, names, sampling)
		return err
	})
	return set, passes, err
}

func (h hostAPI) resolveOnChip(name string, names []string, sampling bool) (counters.Set, int, error) {
	kind, verb := ProfilerTypeRangeProfiler, "collect"
	if sampling {
		kind, verb = ProfilerTypePMSampling, "sample"
	}
	c, err := h.openChip(name, kind)
	if err != nil {
		return counters.Set{}, 0, err
	}
	defer c.close()
	chip := c.vocabulary()
	try := func(names []string) (set counters.Set, passes int, err error) {
		if set, err = chip.Resolve(names); err != nil {
			return set, 0, capture.Errorf(backend.ErrInvalidConfig, "cupti: %w", err)
		}
		if !sampling {
			set = withDuration(set)
		}
		if len(set.Native) == 0 {
			return set, 1, nil
		}
		if passes, err = c.passes(set.Native); sampling && passes > 1 {
			err = capture.Errorf(backend.ErrInvalidConfig, "they need %d passes, and sampling has one", passes)
		}
		return set, passes, err
	}
	set, passes, err := try(names)
	if *c.doubt != nil {
		return counters.Set{}, 0, *c.doubt
	}
	if err == nil {
		return set, passes, nil
	}
	if len(set.Native) > 0 && errors.Is(err, backend.ErrInvalidConfig) {
		err = fmt.Errorf("cupti: %s cannot %s these counters: %w: %s", name, verb,
			err, counters.Split(names, func(names []string) bool {
				_, _, err := try(names)
				return err == nil
			}))
	}
	return counters.Set{}, 0, err
}

func (l *library) requireHostAPI(ordinal int) error {
	legacy, err := l.predatesHostAPI(ordinal)
	if legacy {
		return capture.Errorf(backend.ErrUnsupported,
			"cupti: device %d is below compute capability 7.5: collect its events and metrics with the typed API of "+
				"the package backend/cupti", ordinal)
	}
	return err
}

// predatesHostAPI reports whether a device is one of those that the Event and
// Metric API serves.
func (l *library) predatesHostAPI(ordinal int) (bool, error) {
	const majorAttribute, minorAttribute = 75, 76 // of CUdevice_attribute
	getAttribute := l.driver.Proc("cuDeviceGetAttribute")
	if getAttribute == 0 {
		return false, unavailable("%s is not the NVIDIA driver: it lacks cuDeviceGetAttribute", l.driver.Path)
	}
	device, err := l.driverDevice(ordinal)
	if err != nil {
		return false, err
	}
	var major, minor int32
	for attribute, value := range map[uintptr]*int32{majorAttribute: &major, minorAttribute: &minor} {
		if code := uint32(getAttribute.Call(uintptr(unsafe.Pointer(value)), attribute, uintptr(device))); code != 0 {
			return false, unavailable("cuDeviceGetAttribute for device %d: %s", ordinal, l.driverError(code))
		}
	}
	return major*10+minor < 75, nil
}
