package metrics_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof/metrics"
	_ "github.com/gpuprof/gpuprof/backend/rocprof/metrics/definitions"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestWhatAddsUp(t *testing.T) {
	for expression, rate := range map[string]bool{
		"A": false, "(A*32 + (B-A)*64)/1024": false, "reduce(A, sum)*UNITS/simd_count": false,
		"reduce(A,avr)": false, "0.5*SUM": false,
		"reduce(accumulate(A, HIGH_RES),sum)": false, "reduce(select(A,[DIMENSION_XCC=[0]]),sum,[DIMENSION_SE])": false,

		"A/B": true, "A*B": true, "A+1": true, "1/A": true, "UNITS": true, "reduce(A,max)*UNITS": true,
		"reduce(A/B,sum)": true, "novel(A)": true,
		"X+A": true, "(A": true, "A)": true, "A+": true,
		strings.Repeat("(", 1000) + "A" + strings.Repeat(")", 1000): true,
	} {
		c := metrics.New("gfx0", []metrics.Definition{
			{Name: "A", Block: "SQ"}, {Name: "B", Block: "TCC"}, {Name: "SUM", Expression: "A+B"},
			{Name: "UNITS", Expression: "simd_count/simd_per_cu"}, {Name: "X", Expression: expression},
		})
		assert.Equal(t, rate, c.Rate("X"), expression)
	}
}

func TestBothFormsOfTheFile(t *testing.T) {
	read := func(text string) (map[string][]metrics.Definition, error) {
		path := filepath.Join(t.TempDir(), "counter_defs.yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return metrics.ReadFile(path)
	}
	plain := metrics.Definition{Name: "A", Description: "Things.", Block: "SQ"}
	want := map[string][]metrics.Definition{
		"gfx1": {plain}, "gfx2": {plain}, "gfx3": {{Name: "A", Description: "Things.", Expression: "2*B"}},
	}
	for _, text := range []string{
		"schema-version: 1\nA: {description: Things., architectures: {gfx1/gfx2: {block: SQ, event: 1}, gfx3: " +
			"{expression: 2*B}}}",
		"rocprofiler-sdk: {counters: [{name: A, description: Things., definitions: [{architectures: " +
			"[gfx1, gfx2], block: SQ}, {architectures: [gfx3], expression: 2*B}]}]}",
	} {
		got, err := read(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "[1, 2]", "{"} {
		_, err := read(text)
		assert.ErrorContains(t, err, "counter_defs.yaml")
	}
}

func TestRealDefinitions(t *testing.T) {
	sdktest.EachROCm(t, false, func(t *testing.T, sdk sdktest.SDK) {
		chips, err := metrics.ReadFile(filepath.Join(sdk.Lib, "../share/rocprofiler-sdk/counter_defs.yaml"))
		require.NoError(t, err)
		all := []string{
			tracing.DRAMReadBytes, tracing.L2HitRate, tracing.DRAMWriteBytes, tracing.Occupancy, tracing.FLOPs,
		}
		for chip, portable := range map[string][]string{"gfx90a": all, "gfx942": all, "gfx1030": all[:4],
			"gfx1100": all[:4], "gfx1201": all[:2]} {
			c := metrics.New(chip, chips[chip])
			for _, device := range []*metrics.Device{nil, {ComputeUnits: 304, Dies: 8}} {
				set, _, err := c.Resolve(portable, device)
				require.NoError(t, err)
				for _, name := range set.Native {
					assert.Equal(t, name == "OccupancyPercent", c.Rate(name), "%s of %s", name, chip)
				}
			}
			for _, counter := range c.List() {
				if counter.Block != "portable" &&
					(counter.Unit == "percent" || strings.HasSuffix(counter.Name, "_max")) {
					assert.True(t, c.Rate(counter.Name), counter.Name)
				} else if strings.HasSuffix(counter.Name, "_sum") {
					assert.False(t, c.Rate(counter.Name), counter.Name)
				}
			}
			// The sampled formula restates this one.
			if i := slices.IndexFunc(chips[chip],
				func(d metrics.Definition) bool { return d.Name == "OccupancyPercent" }); i >= 0 {
				factor := map[bool]string{true: "400", false: "100"}[strings.HasPrefix(chip, "gfx9")]
				assert.Equal(t, factor+"*reduce(SQ_WAVE_CYCLES,sum)/reduce(GRBM_GUI_ACTIVE,max)/CU_NUM/32",
					chips[chip][i].Expression)
			}
		}
	})
}
