//go:build cupti && linux && cgo

package metrics

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
)

var portableNames = []string{
	tracing.DRAMReadBytes, tracing.DRAMWriteBytes, tracing.L2HitRate, tracing.Occupancy, tracing.FLOPs,
}

// TestCatalogueOfRealLibraries hides the GPU, and leaves each library's folder off the loader's path.
func TestCatalogueOfRealLibraries(t *testing.T) {
	releases := slices.DeleteFunc(sdktest.Releases(t), func(sdk sdktest.SDK) bool {
		return sdk.Lib == "" || sdk.Release < "12.4"
	})
	if len(releases) == 0 {
		sdktest.Skip(t, "no CUPTI is installed")
	}
	for _, sdk := range releases {
		t.Run(sdk.Release, func(t *testing.T) {
			override := library.OverrideVariable + "=" + gputest.CUPTIPath(t, sdk)
			if !gputest.InChild(t, override, "CUDA_VISIBLE_DEVICES=-1", "LD_LIBRARY_PATH=") {
				return
			}
			list, err := ChipCounters("gh100")
			_, noHost := os.Stat(filepath.Join(sdk.Lib, "libnvperf_host.so"))
			switch {
			case sdk.Release < "12.6":
				require.ErrorIs(t, err, backend.ErrUnsupported)
				require.ErrorContains(t, err, "12.6 or later")
			case sdk.Release >= "13.2":
				require.ErrorContains(t, err, "needs a driver")
			case noHost != nil:
				require.ErrorIs(t, err, backend.ErrUnavailable)
				require.ErrorContains(t, err, "libnvperf_host.so")
			default:
				require.NoError(t, err)
				checkHopperList(t, list)
				checkRealHostAPI(t, sdk.Release)
			}
		})
	}
}

func checkHopperList(t *testing.T, list []tracing.Counter) {
	byName := map[string]tracing.Counter{}
	for i, c := range list {
		byName[c.Name] = c
		if i < len(portableNames) {
			assert.Equal(t, portableNames[i], c.Name)
		}
	}
	assert.Len(t, byName, len(list))
	for name, want := range map[string][2]string{
		"dram__bytes_read.sum":                             {"byte", "dram"},
		"lts__t_sector_hit_rate.pct":                       {"percent", "lts"},
		"sm__average_threads_launched_per_warp.ratio":      {"thread/warp", "sm"},
		"sm__throughput.avg.pct_of_peak_sustained_elapsed": {"percent", "sm"},
	} {
		assert.Equal(t, want, [2]string{byName[name].Unit, byName[name].Block}, name)
		assert.NotEmpty(t, byName[name].Description, name)
	}
	_, err := ChipCounters("GV11B") // which 12.x lists and refuses
	require.ErrorIs(t, err, backend.ErrInvalidConfig)
	assert.Regexp(t, `no chip "GV11B": choose from .*GA100, GA102`, err.Error())
	assert.Equal(t, 1, strings.Count(err.Error(), "GV11B"))
}

func checkRealHostAPI(t *testing.T, release string) {
	l, err := library.LoadCatalogue(nil)
	require.NoError(t, err)
	require.NoError(t, withHostAPI(l, func(h hostAPI) error {
		checkResolving(t, func(sampling bool, names ...string) (counters.Set, int, error) {
			return h.resolveOnChip("GH100", names, sampling)
		})
		_, _, err := h.resolveOnChip("GH100", portableNames[:4], true)
		if release >= "12.9" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "sampler cannot give dram_read_bytes")
		}
		for _, chip := range []string{"GA100", "GH100"} {
			_, _, err := h.resolveOnChip(chip, strings.Fields(`sm__throughput gpu__compute_memory_throughput
				gpu__dram_throughput flops dram_read_bytes dram_write_bytes`), false)
			assert.NoError(t, err, "%s: the counters that tell what bounds a kernel", chip)
		}
		chips, err := h.chips()
		require.NoError(t, err)
		for _, chip := range chips {
			if regexp.MustCompile(`^(TU|GA|AD|GH|GB)`).MatchString(chip) {
				checkPortable(t, h, chip)
			}
		}
		return h.withChip("GH100", func(c hostChip) error {
			metrics, err := c.metrics(false)
			types := map[string]int{}
			for i, m := range metrics {
				types[m.Type]++
				if i%16 == 0 {
					native, _, _ := c.lookup(m.Name)
					assert.Equal(t, m.Name, native)
				}
			}
			if release == "13.1" {
				assert.Equal(t, map[string]int{"counter": 3389, "ratio": 205, "throughput": 56}, types)
			}
			return err
		})
	}))
}

// checkResolving holds for the real GH100 and for the double's.
func checkResolving(t *testing.T, resolve func(sampling bool, names ...string) (counters.Set, int, error)) {
	for name, want := range map[string]struct {
		native string
		rate   bool
	}{
		"sm__ctas_launched":                     {"sm__ctas_launched.sum", false},
		"sm__ctas_launched.sum":                 {"sm__ctas_launched.sum", false},
		"sm__ctas_launched.max":                 {"sm__ctas_launched.max", true},
		"dram__bytes_read.sum.per_second":       {"dram__bytes_read.sum.per_second", true},
		"lts__t_sector_hit_rate":                {"lts__t_sector_hit_rate.pct", true},
		"sm__average_threads_launched_per_warp": {"sm__average_threads_launched_per_warp.ratio", true},
		"sm__throughput":                        {"sm__throughput.avg.pct_of_peak_sustained_elapsed", true},
	} {
		set, _, err := resolve(false, name)
		require.NoError(t, err, name)
		assert.Equal(t, []tracing.CounterValue{{Name: want.native, Value: 7, Rate: want.rate}},
			set.Values([]float64{7}))
		assert.Equal(t, []string{want.native}, set.Native[:1])
	}
	for _, name := range []string{
		"", "sm__ctas_launched.", "sm__ctas_launched.pct", "sm__throughput.avg",
		"sm__ctas_launched.sum\x00.sum",
	} {
		_, _, err := resolve(false, name)
		assert.ErrorIs(t, err, backend.ErrInvalidConfig, name)
		assert.ErrorContains(t, err, "has no counter", name)
	}
	for _, name := range []string{
		"dram__bytes_raed", "dram_bytes_raed", "dram__byte_raed.sum", "dram__bytes_read.total",
	} {
		_, _, err := resolve(false, name)
		assert.ErrorContains(t, err, "did you mean dram__bytes_read?", name)
	}

	set, passes, err := resolve(false, tracing.DRAMReadBytes, "gpu__time_duration")
	require.NoError(t, err)
	assert.Equal(t, 1, passes)
	assert.Equal(t, []string{"dram__bytes_read.sum", "gpu__time_duration.sum"}, set.Native)
	assert.Contains(t, set.Values([]float64{1, 2}), tracing.CounterValue{Name: counters.Duration, Value: 2})

	set, passes, err = resolve(false, tracing.L2HitRate)
	require.NoError(t, err)
	assert.Equal(t, 2, passes)
	assert.Equal(t, []tracing.CounterValue{{Name: tracing.L2HitRate, Value: 75, Rate: true}},
		set.Values([]float64{3, 1}))

	_, _, err = resolve(true, tracing.Occupancy, "lts__t_sector_hit_rate")
	assert.ErrorIs(t, err, backend.ErrInvalidConfig)
	assert.ErrorContains(t, err, "passes, and sampling has one: leave out lts__t_sector_hit_rate,")
	_, _, err = resolve(true, tracing.FLOPs)
	assert.ErrorIs(t, err, backend.ErrInvalidConfig)
}

func checkPortable(t *testing.T, h hostAPI, chip string) {
	names := portableNames
	// These share the CPU's memory, and have no counters for it. 12.9 has none for GB20B's L2 either.
	if regexp.MustCompile(`0[BC]$`).MatchString(chip) {
		_, _, err := h.resolveOnChip(chip, names[:1], false)
		assert.ErrorContains(t, err, "cannot give dram_read_bytes", chip)
		names = names[2:]
		if chip == "GB20B" && h.Version < tables.Version13 {
			names = names[1:]
		}
	}
	set, passes, err := h.resolveOnChip(chip, names, false)
	require.NoError(t, err, chip)
	t.Logf("%s: %d passes for %v", chip, passes, names)
	_, _, err = h.resolveOnChip(chip, []string{tracing.Occupancy}, true)
	assert.NoError(t, err, chip)

	require.NoError(t, h.withChip(chip, func(c hostChip) error {
		bases, err := c.baseMetrics(cupti.MetricTypeCounter)
		for _, base := range bases {
			if !strings.HasPrefix(base, "sm__ops_path_tensor_src_") || strings.Contains(base, "src_int") {
				continue
			}
			// A longer name counts a part of what its prefix does.
			covering := slices.DeleteFunc(slices.Clone(set.Native), func(term string) bool {
				return !strings.HasPrefix(base+"_", strings.TrimSuffix(term, ".sum")+"_")
			})
			assert.Len(t, covering, 1, "%s on %s", base, chip)
		}
		return err
	}))
}

func TestCatalogueOfTheDouble(t *testing.T) {
	for name, version := range map[string]int{"12.9": gputest.CUPTI129, "13.2": gputest.CUPTI132} {
		t.Run(name, func(t *testing.T) { gputest.WithDouble(t, version, checkDoubleCatalogue) })
	}
}

func checkDoubleCatalogue(t *testing.T, double gputest.Double) {
	metrics, err := Base(0)
	require.NoError(t, err)
	assert.Contains(t, metrics, Metric{
		Counter: tracing.Counter{Name: "sm__ctas_launched", Unit: "cta", Block: "sm", Description: "Blocks started"},
		Type:    "counter",
	})
	list, err := Counters(0)
	require.NoError(t, err)
	assert.Len(t, list, len(portableNames)+len(metrics))

	resolve := func(sampling bool, names ...string) (counters.Set, int, error) {
		return Resolve(0, names, sampling)
	}
	checkResolving(t, resolve)

	set, _, err := resolve(true, portableNames[:4]...)
	require.NoError(t, err)
	assert.Len(t, set.Formulas, 4, "samples have a time of their own")
	_, _, err = resolve(true, tracing.DRAMReadBytes, "sm__average_threads_launched_per_warp", tracing.Occupancy)
	assert.ErrorContains(t, err,
		"split the list into 2 runs: dram_read_bytes,occupancy | sm__average_threads_launched_per_warp")

	set, _, err = resolve(false, tracing.FLOPs)
	require.NoError(t, err)
	for part, want := range map[string]float64{"_fadd_": 1, "_dfma_": 2, "_hmul_": 2, "_hfma_": 4, "_tensor_": 1} {
		values := make([]float64, len(set.Native))
		values[slices.IndexFunc(set.Native, func(name string) bool { return strings.Contains(name, part) })] = 1
		assert.Equal(t, tracing.CounterValue{Name: tracing.FLOPs, Value: want}, set.Values(values)[0], part)
	}

	passes, err := Passes(0, portableNames)
	require.NoError(t, err)
	assert.Equal(t, 3, passes)
	for _, device := range []int{-1, 1, 1 << 32} {
		_, err = Passes(device, portableNames)
		assert.ErrorIs(t, err, backend.ErrInvalidConfig, device)
	}

	for _, fault := range []struct {
		function string
		result   cupti.Result
		class    error
		remedy   string
	}{
		{"cuptiProfilerInitialize", cupti.ErrorInsufficientPrivileges, backend.ErrPermission, "run as root"},
		{"cuptiDeviceGetChipName", cupti.ErrorNotSupported, backend.ErrUnsupported, "suits the driver"},
		{"cuptiProfilerHostInitialize", cupti.ErrorNotInitialized, backend.ErrUnavailable, "libnvperf_host.so"},
		{"cuptiProfilerHostConfigAddMetrics", cupti.ErrorInvalidParameter,
			backend.ErrInvalidConfig, "leave out occupancy"},
		{"cuptiProfilerHostConfigAddMetrics", cupti.ErrorInsufficientPrivileges, backend.ErrPermission, "run as root"},
		{"cuptiProfilerHostGetNumOfPasses", cupti.ErrorUnknown, backend.ErrUnavailable, "suits the driver"},
	} {
		double.Fail(fault.function, uint32(fault.result))
		_, err := Passes(0, []string{tracing.Occupancy})
		require.ErrorIs(t, err, fault.class, fault.function)
		assert.Regexp(t, fault.function+".*"+fault.result.String()+".*"+fault.remedy, err.Error())
	}
}

func TestCatalogueOfAnOldDevice(t *testing.T) {
	if !gputest.InChild(t, append(gputest.DoubleEnv(t, gputest.CUPTI129), "DOUBLE_LEGACY=1")...) {
		return
	}
	list, err := Counters(0)
	require.NoError(t, err)
	var events, metrics int
	for _, c := range list {
		if c.Block == "metric" {
			metrics++
			_, err = cupti.Device(0).MetricByName(c.Name)
		} else {
			events++
			_, err = cupti.Device(0).EventByName(c.Name)
		}
		assert.NoError(t, err)
		assert.NotEmpty(t, c.Description, c.Name)
	}
	assert.Positive(t, events)
	assert.Positive(t, metrics)
	assert.True(t, slices.ContainsFunc(list, func(c tracing.Counter) bool { return c.Unit == "byte/second" }))

	_, err = Passes(0, []string{list[0].Name})
	assert.ErrorIs(t, err, backend.ErrUnsupported)
	assert.ErrorContains(t, err, "typed API")
}
