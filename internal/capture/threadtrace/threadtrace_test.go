package threadtrace

import (
	"math/bits"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

type (
	entries     = []tracing.ThreadTrace
	counterList = []tracing.ThreadTraceCounter
)

func always(tracing.Dispatch) bool { return true }

func check(t *testing.T, settings ...tracing.ThreadTrace) Plan {
	t.Helper()
	plan, err := Check(settings)
	require.NoError(t, err)
	return plan
}

func TestDefaultsAreFilledIn(t *testing.T) {
	assert.Zero(t, check(t))

	plan := check(t, tracing.ThreadTrace{Kernel: "^gemm", Choose: always})
	assert.Equal(t, []Service{{Device: -1, ComputeUnit: 1, SIMD: 15, ShaderEngines: 1, BufferSize: 128 << 20}},
		plan.Services)
	for symbol, chosen := range map[string]bool{"gemm_nt": true, "_Z4gemmPf": true, "_Z5sgemmPf": false} {
		assert.Equal(t, chosen, plan.Kernel(symbol), symbol)
	}
	assert.NotNil(t, plan.Choose)
	assert.Nil(t, check(t, tracing.ThreadTrace{Choose: always}).Kernel)

	given := counterList{{Name: "SQ_WAVES"}, {Name: "SQ_WAVES", SIMDMask: 2}}
	plan = check(t, tracing.ThreadTrace{
		Device: new(0), ComputeUnit: new(0), SIMD: new(0), ShaderEngines: 0x21, BufferSize: 1 << 20,
		Counters: given, CounterPeriod: 32,
	})
	assert.Equal(t, Plan{Services: []Service{{
		ShaderEngines: 0x21, BufferSize: 1 << 20, CounterPeriod: 32,
		Counters: counterList{{Name: "SQ_WAVES", SIMDMask: 15}, {Name: "SQ_WAVES", SIMDMask: 2}},
	}}}, plan)
	assert.Zero(t, given[0].SIMDMask, "the caller's slice is left alone")
}

func TestAnErrorNamesTheSettingAndItsRange(t *testing.T) {
	waves := counterList{{Name: "SQ_WAVES"}}
	for want, settings := range map[string]entries{
		"thread trace: no mode":                         {{}},
		"exclude each other: set only one":              {{Choose: always, Device: new(0)}},
		"entry 2 of 2: dispatch mode (Kernel, Choose)":  {{Kernel: "k"}, {Device: new(0)}},
		"entry 3 of 3: dispatch mode (Kernel, Choose)":  {{Device: new(0)}, {Device: new(1)}, {Kernel: "k"}},
		"dispatch mode is configured twice":             {{Kernel: "k"}, {Choose: always}},
		"device 1 is configured twice":                  {{Device: new(1)}, {Device: new(0)}, {Device: new(1)}},
		"SerializeAll is for dispatch mode":             {{Device: new(0), SerializeAll: true}},
		"Kernel is not a regular expression":            {{Kernel: "gemm("}},
		"Device is -1, and must be from 0":              {{Device: new(-1)}},
		"ComputeUnit is -1, and must be from 0 to 15":   {{Kernel: "k", ComputeUnit: new(-1)}},
		"SIMD is 256, and must be from 0 to 15":         {{Kernel: "k", SIMD: new(256)}},
		"0x100000001, and must be a mask from 0x1 to":   {{Kernel: "k", ShaderEngines: 1<<32 | 1}},
		"BufferSize is -1, and must be from 262144":     {{Kernel: "k", BufferSize: -1}},
		"CounterPeriod is 4, and must be 0 without":     {{Kernel: "k", CounterPeriod: 4}},
		"CounterPeriod is 0, and must be from 1 to 32":  {{Kernel: "k", Counters: waves}},
		"CounterPeriod is 33, and must be from 1 to 32": {{Kernel: "k", Counters: waves, CounterPeriod: 33}},
		"Counters has 9, and at most 8": {
			{Kernel: "k", Counters: make(counterList, 9), CounterPeriod: 1},
		},
		`"TCC_HIT", and only a counter whose name begins`: {
			{Kernel: "k", Counters: counterList{{Name: "TCC_HIT"}}, CounterPeriod: 1},
		},
		`"SQ_WAVES" is 16, and must be from 0 to 15`: {
			{Kernel: "k", Counters: counterList{{Name: "SQ_WAVES", SIMDMask: 16}}, CounterPeriod: 1},
		},
	} {
		plan, err := Check(settings)
		assert.ErrorContains(t, err, want)
		assert.Zero(t, plan, want)
	}
}

func TestSameHardware(t *testing.T) {
	a, b := tracing.ThreadTrace{Device: new(0)}, tracing.ThreadTrace{Device: new(1), SIMD: new(3)}
	assert.True(t, check(t, a, b).SameHardware(check(t, b, a)))
	assert.False(t, check(t, a).SameHardware(check(t, a, b)))
	assert.False(t, check(t, a).SameHardware(Plan{}))
	assert.True(t, Plan{}.SameHardware(Plan{}))

	for name, change := range map[string]func(*tracing.ThreadTrace){
		"Device":        func(s *tracing.ThreadTrace) { s.Choose, s.Device = nil, new(0) },
		"ComputeUnit":   func(s *tracing.ThreadTrace) { s.ComputeUnit = new(0) },
		"SIMD":          func(s *tracing.ThreadTrace) { s.SIMD = new(0) },
		"ShaderEngines": func(s *tracing.ThreadTrace) { s.ShaderEngines = 2 },
		"BufferSize":    func(s *tracing.ThreadTrace) { s.BufferSize = 1 << 20 },
		"CounterPeriod": func(s *tracing.ThreadTrace) { s.CounterPeriod = 2 },
		"SIMDMask":      func(s *tracing.ThreadTrace) { s.Counters[0].SIMDMask = 1 },
		"SerializeAll":  func(s *tracing.ThreadTrace) { s.SerializeAll = true },
	} {
		base := check(t, tracing.ThreadTrace{Kernel: "k", Counters: counterList{{Name: "SQ_WAVES"}}, CounterPeriod: 1})
		spelt := tracing.ThreadTrace{
			Choose: always, ComputeUnit: new(1),
			Counters: counterList{{Name: "SQ_WAVES", SIMDMask: 15}}, CounterPeriod: 1,
		}
		require.True(t, base.SameHardware(check(t, spelt)))
		change(&spelt)
		assert.False(t, base.SameHardware(check(t, spelt)), name)
	}
}

func TestFilled(t *testing.T) {
	for _, c := range []struct {
		engines     uint64
		size, share int
	}{
		{0x1, 128 << 20, 128<<20 - 63*4096},
		{0x21, 1 << 20, 97 * 4096},
		{0x7, 1<<20 + 5, 65 * 4096},
		{0x1, 256 << 10, 4096},
		{0xffffffff, 256 << 10, 4096},
	} {
		s := Service{ShaderEngines: c.engines, BufferSize: int64(c.size)}
		const gfx9Header = 8
		for _, bytes := range []int{c.share - 32, c.share, c.share + gfx9Header, c.size / bits.OnesCount64(c.engines)} {
			assert.True(t, s.Filled(bytes), "%d bytes of %+v", bytes, c)
		}
		assert.False(t, s.Filled(max(c.share-4097, gfx9Header)), "%+v", c)
	}
}
