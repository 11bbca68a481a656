package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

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
