package threadtrace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

const dispatchMode = -1 // as a Service's Device

const (
	defaultComputeUnit = 1
	defaultEngines     = 1
	defaultBufferSize  = 128 << 20
	allSIMDs           = 0xF

	maxComputeUnit = 15
	minBufferSize  = 256 << 10
	maxBufferSize  = math.MaxInt32
	// The library accepts more than these, and fails later or drops the rest.
	maxEngines       = math.MaxUint32
	maxCounters      = 8
	maxCounterPeriod = 32
	counterPrefix    = "SQ_"
)

// Check returns the plan for some settings, or the first fault in them. It
// leaves out what only a library knows: which devices and counters exist, and
// whether its release needs a larger buffer.
func Check(settings []tracing.ThreadTrace) (Plan, error) {
	var plan Plan
	for i := range settings {
		if err := plan.add(&settings[i]); err != nil {
			if len(settings) > 1 {
				return Plan{}, fmt.Errorf("thread trace, entry %d of %d: %w", i+1, len(settings), err)
			}
			return Plan{}, fmt.Errorf("thread trace: %w", err)
		}
	}
	return plan, nil
}

func (p *Plan) add(t *tracing.ThreadTrace) error {
	device, err := checkMode(t)
	if err != nil {
		return err
	}
	for _, earlier := range p.Services {
		switch {
		case earlier.Device == dispatchMode && device == dispatchMode:
			return errors.New("dispatch mode is configured twice: let one entry's Kernel or Choose pick all " +
				"the dispatches")
		case earlier.Device == dispatchMode || device == dispatchMode:
			return errors.New("dispatch mode (Kernel, Choose) and device mode (Device) exclude each other: " +
				"give all entries one mode")
		case earlier.Device == device:
			return fmt.Errorf("device %d is configured twice: give each Device one entry", device)
		}
	}
	if t.Kernel != "" {
		choose, err := counters.Chooser(t.Kernel)
		if err != nil {
			return fmt.Errorf("setting Kernel is not a regular expression: %w", err)
		}
		p.Kernel = cached(choose)
	}
	service, err := checkService(t, device)
	p.Services = append(p.Services, service)
	p.Choose = t.Choose
	return err
}

// checkMode returns the Device of an entry's Service.
func checkMode(t *tracing.ThreadTrace) (int, error) {
	dispatch := t.Kernel != "" || t.Choose != nil
	switch {
	case dispatch && t.Device != nil:
		return 0, errors.New("dispatch mode (Kernel, Choose) and device mode (Device) exclude each other: set only one")
	case dispatch:
		return dispatchMode, nil
	case t.Device == nil:
		return 0, errors.New("no mode is chosen: set Kernel or Choose to trace dispatches, or Device to trace a device")
	case t.SerializeAll:
		return 0, errors.New("setting SerializeAll is for dispatch mode only: " +
			"clear it, or set Kernel or Choose in place of Device")
	}
	return *t.Device, inRange("Device", *t.Device, math.MaxInt32)
}

func checkService(t *tracing.ThreadTrace, device int) (s Service, err error) {
	s = Service{
		Device:        device,
		ComputeUnit:   *cmp.Or(t.ComputeUnit, new(defaultComputeUnit)),
		SIMD:          *cmp.Or(t.SIMD, new(allSIMDs)),
		CounterPeriod: t.CounterPeriod,
		ShaderEngines: cmp.Or(t.ShaderEngines, defaultEngines),
		BufferSize:    cmp.Or(t.BufferSize, defaultBufferSize),
		SerializeAll:  t.SerializeAll,
	}
	switch {
	case s.ShaderEngines > maxEngines:
		return s, fmt.Errorf("setting ShaderEngines is %#x, and must be a mask from 0x1 to %#x",
			s.ShaderEngines, uint64(maxEngines))
	case s.BufferSize < minBufferSize || s.BufferSize > maxBufferSize:
		return s, fmt.Errorf("setting BufferSize is %d, and must be from %d (256 KiB) to %d (2 GiB less 1) bytes",
			s.BufferSize, minBufferSize, maxBufferSize)
	}
	s.Counters, err = checkCounters(t.Counters, t.CounterPeriod)
	return s, cmp.Or(inRange("ComputeUnit", s.ComputeUnit, maxComputeUnit), inRange("SIMD", s.SIMD, allSIMDs), err)
}

// checkCounters returns a copy of the counters, with their masks filled in.
func checkCounters(given []tracing.ThreadTraceCounter, period int) ([]tracing.ThreadTraceCounter, error) {
	switch {
	case len(given) == 0 && period == 0:
		return nil, nil
	case len(given) == 0:
		return nil, fmt.Errorf("setting CounterPeriod is %d, and must be 0 without Counters, or from 1 to %d with them",
			period, maxCounterPeriod)
	case period < 1 || period > maxCounterPeriod:
		return nil, fmt.Errorf("setting CounterPeriod is %d, and must be from 1 to %d for Counters to be sampled",
			period, maxCounterPeriod)
	case len(given) > maxCounters:
		return nil, fmt.Errorf("setting Counters has %d, and at most %d fit", len(given), maxCounters)
	}
	counters := make([]tracing.ThreadTraceCounter, len(given))
	for i, c := range given {
		if !strings.HasPrefix(c.Name, counterPrefix) {
			return nil, fmt.Errorf("setting Counters has %q, and only a counter whose name begins with %s "+
				"can be sampled", c.Name, counterPrefix)
		}
		if err := inRange(fmt.Sprintf("SIMDMask of counter %q", c.Name), c.SIMDMask, allSIMDs); err != nil {
			return nil, err
		}
		counters[i] = tracing.ThreadTraceCounter{Name: c.Name, SIMDMask: cmp.Or(c.SIMDMask, allSIMDs)}
	}
	return counters, nil
}

func inRange(setting string, value, most int) error {
	if value < 0 || value > most {
		return fmt.Errorf("setting %s is %d, and must be from 0 to %d", setting, value, most)
	}
	return nil
}
