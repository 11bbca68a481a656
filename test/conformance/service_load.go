package conformance

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/profiler/gpuhttp"
	"github.com/gpuprof/gpuprof/profiler/gpuprom"
	"github.com/gpuprof/gpuprof/tracing"
)

// loadVariable takes the flag's value to the child process in which the test runs.
const loadVariable = "GPUPROF_TEST_SERVICE_LOAD"

func init() {
	flag.Func("service-load", "the `duration` of a service's load, up to 2m; the default is 1s", func(d string) error {
		return os.Setenv(loadVariable, d)
	})
}

// metricTotals adds up one metric by the value of a label.
func metricTotals(t *testing.T, registry *prometheus.Registry, name, label string) map[string]float64 {
	families, err := registry.Gather()
	assert.NoError(t, err)
	totals := map[string]float64{}
	for _, family := range families {
		if family.GetName() != name {
			continue
		}
		for _, m := range family.GetMetric() {
			value := ""
			for _, pair := range m.GetLabel() {
				if pair.GetName() == label {
					value = pair.GetValue()
				}
			}
			totals[value] += m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return totals
}

// serveBatches launches until it is told to stop, and returns how many kernels that was.
func (s suite) serveBatches(t *testing.T, stop *atomic.Bool) int64 {
	const kernels = 20
	var batches atomic.Int64
	s.spread(t, 4, func(q Queue) {
		for !stop.Load() {
			profiler.DoBatch(t.Context(), batchOf(t.Context(), int(batches.Add(1))), func(context.Context) {
				scratch := q.Alloc(mebibyte)
				launchAndWait(q, kernels)
				q.Free(scratch)
			})
			if !s.Real {
				time.Sleep(5 * time.Millisecond)
			}
		}
	})
	return kernels * batches.Load()
}

// everythingAtOnce runs the heap profile, a flight recorder, metrics and two scrapers under load.
func (s suite) everythingAtOnce(t *testing.T) {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv(loadVariable), "1s"))
	require.NoError(t, err)
	flight, err := s.StartFlightRecorder(profiler.Config{Stacks: true}, profiler.Window{})
	require.NoError(t, err)
	defer flight.Stop() //nolint:errcheck // only for a test that fails
	collector, err := gpuprom.Start(s.Profiler, gpuprom.Options{Labels: []string{"tenant"}})
	require.NoError(t, err)
	defer collector.Stop() //nolint:errcheck // likewise
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(collector))
	url, bytesBefore := serve(t, &gpuhttp.Handler{Profiler: s.Profiler, Flight: flight}), s.deviceBytes(t)

	var stop atomic.Bool
	var launched int64
	var load, scrapers sync.WaitGroup
	load.Go(func() { launched = s.serveBatches(t, &stop) })
	end, seconds := time.Now().Add(duration), fmt.Sprint("seconds=", min(duration/3, 5*time.Second).Seconds())
	var scraped [2][][]byte
	for i, queries := range [][]string{{seconds}, {"profile=block&" + seconds, "profile=heap", "last=200ms"}} {
		scrapers.Go(func() {
			for time.Now().Before(end) {
				for _, query := range queries {
					body, err := get(url + query)
					assert.NoError(t, err)
					scraped[i] = append(scraped[i], body)
				}
				assert.Zero(t, metricTotals(t, registry, "gpuprof_lost_events_total", "")[""])
			}
		})
	}
	scrapers.Wait()
	stop.Store(true)
	load.Wait()

	for _, profiles := range scraped {
		samples := 0
		for _, data := range profiles {
			samples += len(completeProfile(t, data).Sample)
		}
		assert.Positive(t, samples)
	}
	for _, stop := range []func() (profiler.Stats, error){flight.Stop, collector.Stop} {
		stats, err := stop()
		require.NoError(t, err)
		assert.True(t, stats.Lost.Complete(), "%+v", stats)
		assert.EqualValues(t, launched, stats.Domains[tracing.Kernel].Events)
	}
	counts := metricTotals(t, registry, "gpuprof_kernels_total", "tenant")
	t.Logf("%d kernels and %d profiles: %v", launched, len(scraped[0])+len(scraped[1]), counts)
	for tenant, percent := range tenantShares {
		assert.InEpsilon(t, float64(launched)*percent/100, counts[tenant], 1e-6)
	}
	assert.Positive(t, metricTotals(t, registry, "gpuprof_busy_seconds_total", "")[""])
	assert.Positive(t, metricTotals(t, registry, "gpuprof_blocked_seconds_total", "")[""])
	getProfile(t, url+"profile=heap")
	if !s.Real {
		assert.Equal(t, bytesBefore, s.deviceBytes(t))
	}
}

func (s suite) lastOfFlight(t *testing.T) {
	q := s.queue(t)
	flight, err := s.StartFlightRecorder(profiler.Config{}, profiler.Window{MinAge: time.Hour})
	require.NoError(t, err)
	defer flight.Stop() //nolint:errcheck // only for a test that fails
	launchAndWait(q, 3)
	q.Spin(100 * time.Millisecond)
	q.Synchronize()
	_, err = flight.Stop() // so that the window's end stands still
	require.NoError(t, err)

	url := serve(t, &gpuhttp.Handler{Flight: flight})
	last := func(d time.Duration) tracetest.Trace {
		body, err := get(fmt.Sprintf("%sformat=gpuprof&last=%dns", url, d))
		require.NoError(t, err)
		return tracetest.Read(t, bytes.NewReader(body))
	}
	whole := last(time.Hour)
	kernels := whole.KernelsByStart()
	require.Len(t, kernels, 4)
	end := whole.Header.Start + int64(whole.Stats.Duration)
	reach := time.Duration(end-kernels[3].End) + 50*time.Millisecond
	part := last(reach)
	assert.Equal(t, reach, part.Stats.Duration)
	assert.Equal(t, kernels[3:], part.In(tracing.Kernel))

	assert.EqualValues(t, 3, ranked(t, getProfile(t, url+"last=1h"), "kernel_count")[0].value)
	timeline, err := get(url + "last=1h&format=perfetto")
	require.NoError(t, err)
	assert.NotEmpty(t, timeline)
}
