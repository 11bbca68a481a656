package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

// eachSetting gives set the parts of a flag's comma-separated value.
func eachSetting(text string, set func(setting string) error) error {
	for setting := range strings.SplitSeq(text, ",") {
		if err := set(strings.TrimSpace(setting)); err != nil {
			return fmt.Errorf("%q: %w", setting, err)
		}
	}
	return nil
}

// settingValues parses the values of settings, and keeps the first error.
type settingValues struct{ err error }

func (v *settingValues) fail(err error) { v.err = cmp.Or(v.err, err) }

func (v *settingValues) number(text string) int {
	n, err := strconv.ParseUint(text, 0, 32)
	if err != nil {
		v.fail(fmt.Errorf("%q is not a number of up to 32 bits", text))
	}
	return int(n)
}

// positive refuses zero, which to the library would mean the default.
func (v *settingValues) positive(text string) int {
	n := v.number(text)
	if n == 0 {
		v.fail(errors.New("it cannot be zero"))
	}
	return n
}

// size returns bytes.
func (v *settingValues) size(text string) int64 {
	digits := strings.TrimRight(text, "KMGiB")
	unit, known := map[string]int64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}[text[len(digits):]]
	if !known {
		v.fail(fmt.Errorf("the unit is KiB, MiB or GiB, not %s", text[len(digits):]))
	}
	return int64(v.positive(digits)) * unit
}

// parsePCSampling returns nil for no texts. Others is as for stalls.Check.
func parsePCSampling(texts []string, others bool) (*tracing.PCSampling, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	s := &tracing.PCSampling{}
	set := func(setting string) error { return setPCSampling(s, setting) }
	if err := eachSetting(strings.Join(texts, ","), set); err != nil {
		return nil, err
	}
	return s, stalls.Check(s, others)
}

func setPCSampling(s *tracing.PCSampling, setting string) error {
	var v settingValues
	switch key, value, _ := strings.Cut(setting, "="); {
	case setting == "default":
	case setting == "serialize":
		s.Serialize = true
	case key == "period":
		s.Period = v.positive(value)
	case key == "buffer":
		s.HardwareBuffer = v.size(value)
	case key == "scratch":
		s.ScratchBuffer = v.size(value)
	case key == "pcs":
		s.PCsPerDrain = v.positive(value)
	case key == "method" && value != "":
		s.Method = value
	case key == "reason" && value != "":
		if !slices.Contains(s.StallReasons, value) {
			s.StallReasons = append(s.StallReasons, value)
		}
	default:
		return errors.New("use default, serialize, or a value for period, reason, buffer, scratch, pcs or method")
	}
	return v.err
}

// isPCSetting reports whether a word that was taken for the command was meant for
// --pc-sampling, whose value is optional and so must follow an equals sign.
func isPCSetting(word string) bool {
	first, _, _ := strings.Cut(word, ",")
	return setPCSampling(&tracing.PCSampling{}, first) == nil
}

// parseThreadTraces reads one service from each text. One that names no device
// follows single kernels.
func parseThreadTraces(texts []string, kernel string) (traces []tracing.ThreadTrace, err error) {
	for _, text := range texts {
		t := tracing.ThreadTrace{Kernel: kernel}
		if err := eachSetting(text, func(setting string) error { return setThreadTrace(&t, setting) }); err != nil {
			return nil, err
		}
		if (len(t.Counters) == 0) != (t.CounterPeriod == 0) {
			return nil, errors.New("counter and period need each other, as in counter=SQ_WAVES,period=4")
		}
		if t.Device == nil {
			t.Kernel = cmp.Or(kernel, ".")
		}
		traces = append(traces, t)
	}
	_, err = threadtrace.Check(traces)
	return traces, err
}

func setThreadTrace(t *tracing.ThreadTrace, setting string) error {
	var v settingValues
	switch key, value, _ := strings.Cut(setting, "="); {
	case setting == "default":
	case setting == "serialize":
		t.SerializeAll = true
	case key == "device":
		t.Device = new(v.number(value))
	case key == "cu":
		t.ComputeUnit = new(v.number(value))
	case key == "simd":
		t.SIMD = new(v.number(value))
	case key == "period":
		t.CounterPeriod = v.number(value)
	case key == "engines":
		t.ShaderEngines = uint64(v.positive(value))
	case key == "buffer":
		t.BufferSize = v.size(value)
	case key == "counter":
		name, mask, _ := strings.Cut(value, ":")
		t.Counters = append(t.Counters, tracing.ThreadTraceCounter{Name: name, SIMDMask: v.number(cmp.Or(mask, "0"))})
	default:
		return errors.New("use default, serialize, or a value for device, cu, engines, buffer, simd, counter or period")
	}
	return v.err
}
