//go:build cupti && linux && cgo

package collector_test

import (
	"cmp"
	"io"
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	blocksLaunched = "sm__ctas_launched.sum"
	fusedOps       = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"
)

func counting(names ...string) profiler.Config {
	return profiler.Config{Counters: tracing.KernelCounters{Names: names}, StopTimeout: 10 * time.Second}
}

func valuesOf(e tracing.Event) map[string]float64 {
	values := map[string]float64{}
	for _, c := range e.Counters {
		values[c.Name] = c.Value
	}
	return values
}

func eventsIn(trace *tracetest.Trace, domain tracing.Domain) []tracing.Event {
	return slices.DeleteFunc(slices.Clone(trace.Events), func(e tracing.Event) bool { return e.Domain != domain })
}

// saxpy returns a function that launches y = 2x + y over ones, and one that reads y.
func saxpy(q *queue) (n int, launch func(), result func() []float32) {
	n = 1 << 16
	if gputest.HasGPU() {
		n = 1 << 26
	}
	kernel, x, y, host := q.LoadModule().Kernel("saxpy"), q.Alloc(4*n), q.Alloc(4*n), slices.Repeat([]float32{1}, n)
	driver.Upload(q.Device, x, host)
	driver.Upload(q.Device, y, host)
	q.Device.Synchronize()
	return n, func() {
			q.stream.Launch(kernel, n/256, 256, uint64(n), uint64(math.Float32bits(2)),
				x, y)
		}, func() []float32 {
			q.Synchronize()
			driver.Download(q.Device, host, y)
			return host
		}
}

func TestCounters(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, err := profiler.Open(profiler.Options{})
		require.NoError(t, err)
		if _, err := p.Passes(0, []string{blocksLaunched}); err != nil && p.Info().Version != "13.0" ||
			p.Info().Version == "13.9" {
			t.Skipf("skipped: this copy of CUPTI has no counters, or launches through an unknown function: %v", err)
		}
		tests := map[string]func(*testing.T, *profiler.Profiler, *queue){
			"OwnWrites": countsOnlyItsOwnWrites, "Saxpy": countsSaxpy, "EachKernelItsOwn": countsEachKernel,
			"Chosen": countsChosenKernels, "Configurations": countsEachConfiguration, "Graphs": countsAroundGraphs,
			"Sampled": samplesCounters, "Refusals": refusesCounters, "Nothing": saysWhyNothingWasCounted,
			"BoundedMemory": countsInBoundedMemory, "WritesWithoutReplay": countsWritesWithoutReplay,
		}
		if info := p.Info(); info.Version < "13" && info.Driver > "13" ||
			info.Version == "13.2" && info.Driver < "13.2" {
			tests = map[string]func(*testing.T, *profiler.Profiler, *queue){"OnlySampled": onlySamplesCounters}
		}
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				p, q := setUp(t)
				test(t, p, q)
			})
		}
	})
}

func TestCountersUnderADriverOfAnotherRelease(t *testing.T) {
	t.Setenv("DOUBLE_DRIVER_VERSION", "13000")
	for name, version := range map[string]int{"12.9": gputest.CUPTI129, "13.2": gputest.CUPTI132} {
		t.Run(name, func(t *testing.T) {
			gputest.WithDouble(t, version, func(t *testing.T, _ gputest.Double) {
				p, q := setUp(t)
				onlySamplesCounters(t, p, q)
			})
		})
	}
}

func onlySamplesCounters(t *testing.T, p *profiler.Profiler, q *queue) {
	config := counting(blocksLaunched)
	config.Output = io.Discard
	_, err := p.Start(config)
	require.ErrorIs(t, err, profiler.ErrUnsupported)
	assert.ErrorContains(t, err, "under a driver for CUDA "+p.Info().Driver)
	samplesCounters(t, p, q)
}

func countsSaxpy(t *testing.T, p *profiler.Profiler, q *queue) {
	n, launch, result := saxpy(q)
	config := counting(blocksLaunched, fusedOps, tracing.DRAMReadBytes, tracing.DRAMWriteBytes, tracing.FLOPs,
		tracing.L2HitRate, tracing.Occupancy)
	passes, err := p.Passes(0, config.Counters.Names)
	require.NoError(t, err)
	require.Greater(t, passes, 1, "nothing would be replayed")
	trace := conformance.Record(t, p, config, launch)
	kernels := eventsIn(trace, tracing.Kernel)
	require.Len(t, kernels, 1)
	values := valuesOf(kernels[0])
	t.Log(passes, "passes:", values, "in", time.Duration(kernels[0].End-kernels[0].Start))
	assert.EqualValues(t, values["duration_ns"], kernels[0].End-kernels[0].Start)
	assert.NotZero(t, kernels[0].Flags&tracing.Distorted)
	assert.EqualValues(t, n/256, values[blocksLaunched])
	assert.EqualValues(t, n, values[fusedOps])
	assert.EqualValues(t, 2*n, values[tracing.FLOPs])
	assert.InEpsilon(t, 8*n, values[tracing.DRAMReadBytes], 0.02)
	assert.NotContains(t, values, tracing.DRAMWriteBytes, "that takes a second launch")
	assert.InDelta(t, 50, values[tracing.L2HitRate], 49)
	assert.InDelta(t, 65, values[tracing.Occupancy], 35)
	assert.Contains(t, strings.Join(trace.Stats.Notices, "\n"), "passes")
	assert.Contains(t, strings.Join(trace.Stats.Notices, "\n"), "DRAM writes")
	assert.Equal(t, -1, slices.IndexFunc(result(), func(y float32) bool { return y != 3 }), "replay changed memory")
}

func countsWritesWithoutReplay(t *testing.T, p *profiler.Profiler, q *queue) {
	n, launch, _ := saxpy(q)
	c := counting(tracing.DRAMWriteBytes, tracing.FLOPs, tracing.Occupancy)
	c.Counters.Launches = 4
	trace := conformance.Record(t, p, c, func() {
		for _, blocks := range []int{1, 2, 1, 1, 2, 1, 3} {
			q.Launch(blocks, 1, 0)
		}
		for range 6 {
			launch()
		}
	})
	require.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
	kernels := eventsIn(trace, tracing.Kernel)
	slices.SortFunc(kernels, func(a, b tracing.Event) int { return cmp.Compare(a.Correlation, b.Correlation) })
	var lists string
	for _, k := range kernels {
		values := valuesOf(k)
		written, hasWrites := values[tracing.DRAMWriteBytes]
		switch _, hasRest := values[tracing.FLOPs]; {
		case hasWrites && !hasRest:
			lists += "w"
			assert.Positive(t, values["duration_ns"])
			if k.Grid[0] > 3 {
				assert.InDelta(t, 0.93*4*float64(n), written, 0.08*4*float64(n), "less what stays in the cache")
			}
		case hasRest && !hasWrites:
			lists += "r"
		default:
			lists += "-"
			assert.Empty(t, values)
		}
	}
	assert.Equal(t, "rrwrwrr"+"rwrrr-", lists, "w has the writes, and r the rest")
}

func countsOnlyItsOwnWrites(t *testing.T, p *profiler.Profiler, q *queue) {
	n, launch, _ := saxpy(q)
	c := counting(tracing.DRAMWriteBytes)
	c.Trace = conformance.Filter(t, "kernel,module,sync,driver")
	trace := conformance.Record(t, p, c, func() {
		launch()
		launch()
	})
	require.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
	kernels := eventsIn(trace, tracing.Kernel)
	require.Len(t, kernels, 2)
	for _, k := range kernels {
		assert.LessOrEqual(t, valuesOf(k)[tracing.DRAMWriteBytes], 1.01*4*float64(n))
	}
	assert.Equal(t, 2, conformance.Operations(trace.Events)["driver:cuLaunchKernel"],
		"the calls that empty the cache are not the program's")
	assert.Empty(t, trace.In(tracing.Module))
}

func countsEachKernel(t *testing.T, p *profiler.Profiler, q *queue) {
	const threads, each = 4, 250
	trace := conformance.Record(t, p, counting(blocksLaunched), func() {
		var all sync.WaitGroup
		for thread := range threads {
			all.Go(func() {
				own := q.newQueue()
				defer own.Close()
				for i := range each {
					own.Launch(1+thread*each+i, 32, 0)
				}
				own.Synchronize()
			})
		}
		all.Wait()
	})
	kernels := eventsIn(trace, tracing.Kernel)
	require.Len(t, kernels, threads*each)
	for _, e := range kernels {
		require.EqualValues(t, e.Grid[0], valuesOf(e)[blocksLaunched])
	}
}

// countsInBoundedMemory compares the process's resident memory, CUPTI's included,
// before and after 1,000 kernels of a recording that is under way.
func countsInBoundedMemory(t *testing.T, p *profiler.Profiler, q *queue) {
	const warmUp, kernels, mostMiB = 100, 1000, 8
	var own int
	config := counting(blocksLaunched, fusedOps, tracing.DRAMReadBytes)
	config.OnBatch = func(b *tracing.Batch) {
		for _, e := range b.Events {
			if e.Domain == tracing.Kernel && valuesOf(e)[blocksLaunched] == float64(e.Grid[0]) {
				own++
			}
		}
	}
	rec, err := p.Start(config)
	require.NoError(t, err)
	residentAfter := func(launches int) float64 {
		for i := range launches {
			q.Launch(1+i, 32, 0)
		}
		q.Synchronize()
		debug.FreeOSMemory()
		return statusMiB(t, "VmRSS")
	}
	before, after := residentAfter(warmUp), residentAfter(kernels)
	stats, err := rec.Stop()
	require.NoError(t, err)
	t.Logf("%.1f MiB resident after %d kernels, and %.1f MiB after %d more", before, warmUp, after, kernels)
	assert.True(t, stats.Lost.Complete(), "%+v", stats)
	assert.Equal(t, warmUp+kernels, own)
	assert.Less(t, after-before, float64(mostMiB))
}

func saysWhyNothingWasCounted(t *testing.T, p *profiler.Profiler, q *queue) {
	notices := func(config profiler.Config) string {
		trace := conformance.Record(t, p, config, func() {
			q.Launch(1, 32, 0)
			q.Synchronize()
		})
		text := strings.Join(trace.Stats.Notices, "\n")
		counted := slices.ContainsFunc(trace.Events, func(e tracing.Event) bool { return e.Counters != nil })
		assert.Equal(t, !counted, strings.Contains(text, "No "), text)
		return text
	}
	config := counting(blocksLaunched)
	notices(config)
	config.Counters.Kernel = "misspelt"
	assert.Contains(t, notices(config), "No kernel was chosen")
	notices(profiler.Config{
		SampleCounters: tracing.CounterSampling{Names: []string{tracing.Occupancy}, Period: time.Second},
	})
}

func countsChosenKernels(t *testing.T, p *profiler.Profiler, q *queue) {
	config := counting("sm__ctas_launched")
	config.Counters.Kernel, config.Counters.Launches = "^spin$", 3
	for range 2 { // the cap is each recording's
		trace := conformance.Record(t, p, config, func() {
			for range 10 {
				q.Launch(5, 32, 0)
				q.Spin(time.Microsecond)
			}
		})
		counted := map[string]int{}
		for _, e := range eventsIn(trace, tracing.Kernel) {
			assert.Equal(t, e.Counters != nil, e.Flags&tracing.Distorted != 0)
			counted[e.Name] += int(valuesOf(e)[blocksLaunched])
		}
		assert.Len(t, eventsIn(trace, tracing.Kernel), 20)
		assert.Equal(t, map[string]int{"spin": 3, "empty": 0}, counted)
	}
	plain := record(t, p, "", func() { q.Spin(time.Microsecond) })
	assert.Nil(t, eventsIn(plain, tracing.Kernel)[0].Counters)
}

func countsEachConfiguration(t *testing.T, p *profiler.Profiler, q *queue) {
	conformance.CountsEachConfiguration(t, p, blocksLaunched, func(blocks, threads int) {
		q.Launch(blocks, threads, 0)
	})
}

func countsAroundGraphs(t *testing.T, p *profiler.Profiler, q *queue) {
	other := q.NewStream()
	defer other.Close()
	trace := conformance.Record(t, p, counting(blocksLaunched), func() {
		q.Launch(1, 32, 0)
		replay := q.CaptureAround(5, func() { other.Launch(q.empty, 2, 32) })
		replay()
		q.Launch(3, 32, 0)
	})
	assert.Equal(t, 5, q.Count())
	var blocks float64
	for _, e := range eventsIn(trace, tracing.Kernel) {
		blocks += valuesOf(e)[blocksLaunched]
	}
	assert.Len(t, eventsIn(trace, tracing.Kernel), 8)
	assert.EqualValues(t, 1+3, blocks)
	assert.Regexp(t, "(?s)was being captured.*replayed from graphs", strings.Join(trace.Stats.Notices, "\n"))
}

func samplesCounters(t *testing.T, p *profiler.Profiler, q *queue) {
	n, launch, _ := saxpy(q)
	const launches, period = 100, 500 * time.Microsecond
	config := profiler.Config{
		SampleCounters: tracing.CounterSampling{
			Names: []string{tracing.DRAMReadBytes, tracing.Occupancy}, Period: period,
		},
	}
	samplesDRAM := p.Info().Version >= "12.9"
	if !samplesDRAM {
		config.SampleCounters.Names = []string{tracing.Occupancy}
	}
	for range 2 {
		trace := conformance.Record(t, p, config, func() {
			for range launches {
				launch()
			}
			q.Synchronize()
			time.Sleep(300 * period) // an idle GPU is sampled too
		})
		samples := eventsIn(trace, tracing.Sample)
		require.Greater(t, len(samples), 250)
		var read, fullest float64
		for i, e := range samples {
			fullest = max(fullest, valuesOf(e)[tracing.Occupancy])
			read += valuesOf(e)[tracing.DRAMReadBytes]
			require.GreaterOrEqual(t, e.Start, trace.Header.Start)
			if i > 0 {
				require.Equal(t, samples[i-1].End, e.Start, "a gap")
				require.InEpsilon(t, int64(period), e.End-e.Start, 0.1)
			}
		}
		if samplesDRAM {
			assert.InEpsilon(t, launches*8*n, read, 0.05)
		}
		assert.Greater(t, fullest, 10.0, "occupancy")
		assert.Len(t, eventsIn(trace, tracing.Kernel), launches)
	}
}

func refusesCounters(t *testing.T, p *profiler.Profiler, _ *queue) {
	sampling := func(names ...string) tracing.CounterSampling { return tracing.CounterSampling{Names: names} }
	for want, config := range map[string]profiler.Config{
		"did you mean dram__bytes_read": counting("dram__bytes_raed.sum"),
		"separate runs": {
			Counters: counting(fusedOps).Counters, SampleCounters: sampling(tracing.Occupancy),
		},
		"need the domain kernel":   {Counters: counting(fusedOps).Counters, Trace: conformance.Filter(t, "copy")},
		"leave out sm__throughput": {SampleCounters: sampling(tracing.DRAMReadBytes, "sm__throughput")},
	} {
		config.Output = io.Discard
		_, err := p.Start(config)
		assert.ErrorIs(t, err, profiler.ErrInvalidConfig, want)
		assert.ErrorContains(t, err, want)
	}
	_, err := p.Passes(0, slices.Repeat([]string{fusedOps}, 257))
	assert.ErrorIs(t, err, profiler.ErrInvalidConfig, "Start refuses so long a list")
}

func TestCountersThatFail(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		kernels := counting(blocksLaunched)
		sampled := profiler.Config{
			SampleCounters: tracing.CounterSampling{Names: []string{blocksLaunched}, Period: time.Millisecond},
		}
		for _, function := range []string{"cuptiProfilerInitialize", "cuptiPmSamplingGetCounterAvailability"} {
			double.Fail(function, uint32(cupti.ErrorInsufficientPrivileges))
			_, err := p.Start(profiler.Config{Counters: kernels.Counters, Output: io.Discard})
			assert.ErrorIs(t, err, profiler.ErrPermission)
			assert.ErrorContains(t, err, "run as root")
		}
		for _, function := range []string{
			"RangeProfilerEnable", "RangeProfilerGetCounterDataSize", "RangeProfilerSetConfig", "RangeProfilerStart",
			"RangeProfilerDecodeData",
			"ProfilerHostEvaluateToGpuValues", "PmSamplingEnable", "PmSamplingSetConfig", "PmSamplingStart",
			"PmSamplingDecodeData", "PmSamplingStop",
		} {
			config := kernels
			if strings.HasPrefix(function, "Pm") {
				config = sampled
			}
			double.Fail("cupti"+function, uint32(cupti.ErrorHardwareBusy))
			config.Output = io.Discard
			rec, err := p.Start(config)
			require.NoError(t, err)
			q.Launch(1, 32, 0)
			q.Launch(1, 32, 0)
			stats, err := rec.Stop()
			require.NoError(t, err)
			assert.EqualValues(t, 2, stats.Domains[tracing.Kernel].Events, function)
			assert.False(t, stats.Lost.Complete(), function)
			assert.Contains(t, strings.Join(stats.Notices, "\n"), function)
		}
		double.Fail("cuptiPmSamplingDecodeData", gputest.Block)
		sampled.Output, sampled.SampleCounters.Period = io.Discard, 100*time.Microsecond
		rec, err := p.Start(sampled)
		require.NoError(t, err)
		q.Launch(1, 32, 0)
		time.Sleep(600 * time.Millisecond) // longer than an image lasts
		counter := sweeper{Double: double}
		counter.callCounts()
		double.Fail("", 0)
		// One tick decodes at most four times, so these reach the samples after the gap.
		decodes := 0
		require.Eventually(t, func() bool {
			decodes += counter.callCounts().calls["cuptiPmSamplingDecodeData"]
			return decodes > 5
		}, time.Minute, time.Millisecond)
		stats, err := rec.Stop()
		require.NoError(t, err)
		assert.NotZero(t, stats.Domains[tracing.Sample].Dropped)

		trace := conformance.Record(t, p, kernels, func() { q.Launch(7, 32, 0) })
		assert.EqualValues(t, 7, valuesOf(eventsIn(trace, tracing.Kernel)[0])[blocksLaunched],
			"a failure left something behind")
	})
}
