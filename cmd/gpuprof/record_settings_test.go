package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestParseThreadTraces(t *testing.T) {
	for _, c := range []struct {
		texts  []string
		kernel string
		want   []tracing.ThreadTrace
	}{
		{},
		{[]string{"default"}, "", []tracing.ThreadTrace{{Kernel: "."}}},
		{[]string{"cu=0, simd=0x3,engines=5,buffer=64MiB,serialize"}, "gemm", []tracing.ThreadTrace{
			{
				Kernel: "gemm", ComputeUnit: new(0), SIMD: new(3), ShaderEngines: 5,
				BufferSize: 64 << 20, SerializeAll: true,
			},
		}},
		{[]string{"device=0,counter=SQ_WAVES,counter=SQ_INSTS:2,period=4", "device=1"}, "", []tracing.ThreadTrace{
			{
				Device: new(0), CounterPeriod: 4,
				Counters: []tracing.ThreadTraceCounter{{Name: "SQ_WAVES"}, {Name: "SQ_INSTS", SIMDMask: 2}},
			},
			{Device: new(1)},
		}},
	} {
		got, err := parseThreadTraces(c.texts, c.kernel)
		require.NoError(t, err, c.texts)
		assert.Equal(t, c.want, got)
	}
	for text, want := range map[string]string{
		"":            "use default",
		"cu=1,size=2": `"size=2": use default`,
		"cu":          "not a number",
		"cu=-1":       "not a number",
		"cu=16":       "from 0 to 15",
		"engines=0":   "cannot be zero",
		"buffer=64MB": "the unit is KiB, MiB or GiB, not MB",
		"buffer=1KiB": "256 KiB",
		"device=0":    "exclude each other",
		"counter=X":   "counter and period need each other",
		"period=4":    "counter and period need each other",
	} {
		_, err := parseThreadTraces([]string{text}, "gemm")
		assert.ErrorContains(t, err, want, text)
	}
}

func TestParsePCSampling(t *testing.T) {
	for _, c := range []struct {
		texts []string
		want  *tracing.PCSampling
	}{
		{},
		{[]string{"default"}, &tracing.PCSampling{}},
		{
			[]string{"period=12,serialize", "buffer=1GiB,scratch=2048KiB,pcs=64,method=host_trap"},
			&tracing.PCSampling{
				Period: 12, Serialize: true, HardwareBuffer: 1 << 30, ScratchBuffer: 2 << 20,
				PCsPerDrain: 64, Method: "host_trap",
			},
		},
		{[]string{"reason=wait,reason=barrier,reason=wait"},
			&tracing.PCSampling{StallReasons: []string{"wait", "barrier"}}},
	} {
		got, err := parsePCSampling(c.texts, false)
		require.NoError(t, err, c.texts)
		assert.Equal(t, c.want, got)
	}
	for text, want := range map[string]string{
		"reason=":      "use default",
		"serialize=no": "use default",
		"period=0":     "cannot be zero",
		"period=32":    "from 5 to 31",
		"buffer=5GiB":  "to 4 GiB",
		"method=guess": "stochastic or host_trap",
	} {
		_, err := parsePCSampling([]string{text}, false)
		assert.ErrorContains(t, err, want, text)
	}
	_, err := parsePCSampling([]string{"default"}, true)
	assert.ErrorContains(t, err, "separate runs")
}

func TestIsPCSetting(t *testing.T) {
	for word, want := range map[string]bool{"period=12,serialize": true, "serialize": true,
		"python": false, "./a=b": false} {
		assert.Equal(t, want, isPCSetting(word), word)
	}
}
