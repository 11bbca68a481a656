package counters

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

// testChip spells its counters in upper case, and takes them in any.
func testChip(known ...string) Chip {
	return Chip{
		Name: "toy",
		Portable: []Formula{
			{Name: tracing.DRAMReadBytes, Terms: []Term{{Name: "READS", Weight: 32}}},
			{
				Name: tracing.L2HitRate, Terms: []Term{{Name: "HITS", Weight: 100}},
				Per: []Term{{Name: "HITS", Weight: 1}, {Name: "MISSES", Weight: 1}}, Rate: true,
			},
			{
				Name: tracing.FLOPs, Terms: []Term{
					{Name: "ADDS", Weight: 1}, {Name: "FMAS", Weight: 2}, {Name: "TENSOR", Weight: 1, Optional: true},
				},
			},
		},
		Lookup: func(name string) (string, bool, bool) {
			name = strings.ToUpper(name)
			return name, name == "BUSY", slices.Contains(known, name)
		},
		Known: func() []string { return known },
	}
}

func TestResolveSharesTermsAndDropsRepeats(t *testing.T) {
	chip := testChip("HITS", "MISSES", "ADDS", "FMAS", "BUSY")
	chip.Known = nil // valid names must not need the whole list
	set, err := chip.Resolve([]string{"hits", tracing.L2HitRate, tracing.FLOPs, "HITS", "busy", tracing.FLOPs})
	require.NoError(t, err)
	assert.Equal(t, []string{"HITS", "MISSES", "ADDS", "FMAS", "BUSY"}, set.Native)
	assert.Len(t, chip.Portable[2].Terms, 3, "the chip's own formula keeps its optional term")

	text, err := json.Marshal(set)
	require.NoError(t, err)
	var read Set
	require.NoError(t, json.Unmarshal(text, &read))
	assert.Equal(t, []tracing.CounterValue{
		{Name: "HITS", Value: 3},
		{Name: tracing.L2HitRate, Value: 75, Rate: true},
		{Name: tracing.FLOPs, Value: 210},
		{Name: "BUSY", Value: 0.5, Rate: true},
	}, read.Values([]float64{3, 1, 10, 100, 0.5}))
}

func TestResolveExplains(t *testing.T) {
	chip := testChip(append(strings.Fields("A1 A2 A3 A4 A5 A6 A7 A8 A9 l2__sectors"), "HITS", "ADDS")...)
	for name, want := range map[string]string{
		"HIST":                `toy has no counter "HIST": did you mean HITS?`,
		"l2__sektros.sum":     `toy has no counter "l2__sektros.sum": did you mean l2__sectors?`,
		"flop":                `toy has no counter "flop": did you mean flops?`,
		"temperature":         `toy has no counter "temperature": see 'gpuprof list counters'`,
		tracing.DRAMReadBytes: "toy cannot give dram_read_bytes: it has no counter READS",
		tracing.L2HitRate:     "toy cannot give l2_hit_rate: it has no counter MISSES",
	} {
		set, err := chip.Resolve([]string{"ADDS", name})
		assert.EqualError(t, err, want)
		assert.Zero(t, set)
	}
}

func TestValuesLeaveOutWhatIsNoNumber(t *testing.T) {
	set, err := testChip("HITS", "MISSES").Resolve([]string{tracing.L2HitRate, "HITS"})
	require.NoError(t, err)
	assert.Equal(t, []tracing.CounterValue{{Name: "HITS"}}, set.Values([]float64{0, 0}))
	assert.Equal(t, []tracing.CounterValue{{Name: "HITS", Value: 2}}, set.Values([]float64{2}), "too few values")
	assert.Empty(t, set.Values([]float64{math.Inf(1), 1}))
	set.Native = nil
	assert.Empty(t, set.Values([]float64{1, 1}), "terms that were not collected")
}

func TestListPortable(t *testing.T) {
	chip := testChip("HITS", "MISSES", "ADDS", "FMAS")
	chip.Portable = append(chip.Portable, Formula{Name: Duration, Terms: []Term{{Name: "HITS", Weight: 1}}})
	assert.Equal(t, []tracing.Counter{
		{
			Name: tracing.L2HitRate, Unit: "percent", Block: "portable",
			Description: "Share of accesses that the L2 cache served: 100 * HITS, over HITS + MISSES",
		},
		{
			Name: tracing.FLOPs, Unit: "operation", Block: "portable",
			Description: "Floating-point operations, with a fused multiply-add as two: ADDS + 2 * FMAS",
		},
	}, chip.ListPortable())
}
