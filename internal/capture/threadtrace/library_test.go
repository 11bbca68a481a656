package threadtrace

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
)

// sdkAnswers holds what rocprofiler-sdk 1.0 answered to each setting.
const sdkAnswers = "notes/rocprofiler-thread-trace.tsv"

// The library refuses these zeros. Here they mean the default, and never reach it.
var zeroIsTheDefault = map[string]bool{"SHADER_ENGINE_MASK=0": true, "BUFFER_SIZE=0": true}

// The library accepts these, and then cuts them short or ignores them.
var onlyCheckRefuses = map[string]bool{
	"TARGET_CU=256": true, "TARGET_CU=271": true, "SIMD_SELECT=256": true,
	"SHADER_ENGINE_MASK=4294967296": true, "SHADER_ENGINE_MASK=18446744073709551615": true,
	"PERFCOUNTERS_CTRL=33": true, "PERFCOUNTERS_CTRL=255": true, "PERFCOUNTERS_CTRL=256": true,
	"same service and agent twice": true,
}

// These are about the C call, or about ids that only a library can judge.
var notASetting = map[string]bool{
	"LAST=0": true, "8=0": true, "PERFCOUNTER=0": true, "PERFCOUNTER=999999": true, "nonexistent agent": true,
	"null shader callback": true, "unknown context": true, "after initialisation": true,
	"other service previously REJECTED on context": true,
}

func TestCheckAgreesWithTheLibrary(t *testing.T) {
	table := sdktest.ReadShared(t, sdkAnswers)
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")[1:]
	require.NotEmpty(t, rows)
	for _, row := range rows {
		cells := strings.Split(row, "\t")
		mode, name, accepted := cells[0], cells[1], cells[2] == "0"
		if notASetting[name] {
			continue
		}
		plan, err := Check(settingsOf(t, mode, name))
		switch {
		case zeroIsTheDefault[name]:
			require.NoError(t, err, row)
			assert.True(t, plan.SameHardware(check(t, inMode(mode))), row)
		case accepted && !onlyCheckRefuses[name]:
			assert.NoError(t, err, row)
		default:
			assert.Error(t, err, row)
		}
	}
}

func inMode(mode string) tracing.ThreadTrace {
	if mode == "device" {
		return tracing.ThreadTrace{Device: new(0)}
	}
	return tracing.ThreadTrace{Choose: always}
}

func settingsOf(t *testing.T, mode, name string) entries {
	s := inMode(mode)
	switch name {
	case "no parameters":
		return entries{s}
	case "null dispatch callback":
		return entries{{}}
	case "same service and agent twice":
		return entries{s, s}
	case "other service already on context":
		return entries{inMode(map[string]string{"device": "dispatch", "dispatch": "device"}[mode]), s}
	}
	for parameter := range strings.SplitSeq(name, ",") {
		key, text, _ := strings.Cut(parameter, "=")
		value, err := strconv.ParseUint(text, 10, 64)
		require.NoError(t, err, name)
		small := int(min(value, math.MaxInt32))
		switch key {
		case "TARGET_CU":
			s.ComputeUnit = &small
		case "SIMD_SELECT":
			s.SIMD = &small
		case "SHADER_ENGINE_MASK":
			s.ShaderEngines = value
		case "BUFFER_SIZE":
			s.BufferSize = int64(value)
		case "SERIALIZE_ALL":
			s.SerializeAll = value != 0
		case "PERFCOUNTERS_CTRL":
			s.CounterPeriod = small
			if value != 0 {
				s.Counters = counterList{{Name: "SQ_WAVES"}}
			}
		default:
			t.Fatalf("unknown case %q", name)
		}
	}
	return entries{s}
}
