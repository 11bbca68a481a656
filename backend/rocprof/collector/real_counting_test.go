//go:build rocm && linux && cgo

package collector_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof/collector"
	_ "github.com/gpuprof/gpuprof/backend/rocprof/metrics/definitions"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// standInTotal is what each hardware counter of testdata/hsa reads, over its instances.
const standInTotal = 2000

func TestRealCatalogue(t *testing.T) {
	eachSDK(t, true, func(t *testing.T, _ sdktest.SDK) {
		p := listOnly(t)
		fromSDK, err := p.Counters(0)
		require.NoError(t, err)
		fromFile, err := collector.Backend().ChipCounters("GFX942")
		require.NoError(t, err)
		assert.Greater(t, len(fromSDK), 300)
		assert.Equal(t, fromFile, fromSDK)

		_, err = p.Passes(0, []string{
			tracing.DRAMReadBytes, tracing.DRAMWriteBytes, tracing.L2HitRate, tracing.Occupancy,
		})
		assert.ErrorContains(t, err, "2 runs: dram_read_bytes,occupancy | dram_write_bytes,l2_hit_rate")
		_, err = p.Passes(0, []string{tracing.FLOPs})
		assert.ErrorContains(t, err, "2 runs: flops_fp16 | flops_fp32,flops_fp64")

		t.Setenv("ROCPROFILER_METRICS_PATH", t.TempDir())
		_, err = p.Counters(0)
		assert.ErrorIs(t, err, profiler.ErrUnavailable)
	})
}

func TestRealCountersOfKernels(t *testing.T) {
	eachSDK(t, true, func(t *testing.T, _ sdktest.SDK) {
		names := []string{"SQ_WAVES", tracing.DRAMWriteBytes, tracing.L2HitRate, tracing.Occupancy, "flops_fp64"}
		p, err := reserve(names, nil)
		require.NoError(t, err)
		call := startStandIn(t, p)
		for _, launches := range []int{200, 3} {
			trace := conformance.Record(t, p, profiler.Config{Counters: tracing.KernelCounters{Names: names,
				Kernel: `^saxpy\(`, Launches: launches}}, func() {
				for range 200 {
					call("launch", 1, 64, 0, 1000, 0)
				}
			})
			require.Equal(t, tracing.Loss{}, trace.Stats.Lost)
			require.Len(t, trace.In(tracing.Kernel), 200)
			for _, k := range trace.In(tracing.Kernel) {
				if k.Counters != nil {
					launches--
					require.InDeltaMapValues(t, map[string]float64{
						"SQ_WAVES": standInTotal, tracing.DRAMWriteBytes: 64 * standInTotal, tracing.L2HitRate: 50,
						tracing.Occupancy: 400.0 * 2 / 304 / 32,
						"flops_fp64":      768 * standInTotal, tracing.FLOPs: 768 * standInTotal,
					}, valuesOf(k), 1e-6)
				}
			}
			assert.Zero(t, launches)
		}
	})
}

func TestRealSampledCounters(t *testing.T) {
	eachSDK(t, true, func(t *testing.T, _ sdktest.SDK) {
		p, err := reserve(nil, []string{"SQ_WAVES", "GPU_UTIL"})
		require.NoError(t, err)
		sample := func(name string, work func()) (values []float64) {
			sampling := tracing.CounterSampling{Names: []string{name}, Period: time.Millisecond}
			trace := conformance.Record(t, p, profiler.Config{SampleCounters: sampling}, func() {
				work()
				time.Sleep(50 * sampling.Period) // the samples of so many periods are what is tested
			})
			require.Equal(t, tracing.Loss{}, trace.Stats.Lost)
			for _, e := range trace.In(tracing.Sample) {
				values = append(values, valuesOf(e)[name])
			}
			require.NotEmpty(t, values)
			return values
		}
		// The totals never move, so only the first interval has any. HSA starts within it.
		waves := sample("SQ_WAVES", func() { startStandIn(t, p) })
		assert.Equal(t, append([]float64{standInTotal}, make([]float64, len(waves)-1)...), waves)
		for _, share := range sample("GPU_UTIL", func() {}) {
			assert.Equal(t, 100.0, share)
		}
	})
}
