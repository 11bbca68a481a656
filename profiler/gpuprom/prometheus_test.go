//go:build cupti && linux && cgo

package gpuprom_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/profiler/gpuprom"
)

const configuration = `
scrape_configs:
  - job_name: gpu
    scrape_interval: 1s
    static_configs:
      - targets: [%q]
`

// startPrometheus has the program scrape a target, and returns its own address.
func startPrometheus(t *testing.T, program, target string) string {
	dir := t.TempDir()
	file := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, configuration, target), 0o600))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := free.Addr().String()
	require.NoError(t, free.Close())
	cmd := exec.CommandContext(t.Context(), program, "--config.file="+file, "--web.listen-address="+address,
		"--storage.tsdb.path="+filepath.Join(dir, "data"), "--log.level=warn")
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's end has killed it
	return address
}

// ask returns the one value of an expression.
func ask(address, expression string) (float64, error) {
	response, err := http.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(expression))
	if err != nil {
		return 0, err
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return 0, err
	}
	if len(answer.Data.Result) != 1 {
		return 0, fmt.Errorf("%s has %d values", expression, len(answer.Data.Result))
	}
	return strconv.ParseFloat(fmt.Sprint(answer.Data.Result[0].Value[1]), 64)
}

// work runs ten kernels of 10 ms for two tenants, and leaves 1 MiB in use.
func work(t *testing.T) {
	device, err := cuda.Open()
	require.NoError(t, err)
	defer device.Bind()()
	spin, stream := device.LoadModule().Kernel("spin"), device.NewStream()
	defer stream.Close()
	driver.Upload(device, device.Alloc(1<<20), make([]byte, 4096))
	request := func(tenant string, weight float64) profiler.Request {
		return profiler.Request{Context: pprof.WithLabels(t.Context(), pprof.Labels("tenant", tenant)), Weight: weight}
	}
	profiler.DoBatch(t.Context(), []profiler.Request{request("a", 3), request("\"b\"\n", 1)}, func(context.Context) {
		for range 10 {
			stream.Launch(spin, 1, 1, uint64(10*time.Millisecond))
		}
		stream.Synchronize()
	})
	require.NoError(t, device.Err())
}

func TestPrometheusScrapesIt(t *testing.T) {
	program, err := exec.LookPath(cmp.Or(os.Getenv("GPUPROF_PROMETHEUS"), "prometheus"))
	if err != nil {
		sdktest.Skip(t, "prometheus is neither on the path nor in GPUPROF_PROMETHEUS")
	}
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		p, err := profiler.Open(profiler.Options{Heap: true})
		require.NoError(t, err)
		collector, err := gpuprom.Start(p, gpuprom.Options{Labels: []string{"tenant"}})
		require.NoError(t, err)
		defer collector.Stop() //nolint:errcheck // the metrics show its losses
		registry := prometheus.NewPedanticRegistry()
		require.NoError(t, registry.Register(collector))
		server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
		defer server.Close()
		address := startPrometheus(t, program, server.Listener.Addr().String())
		work(t)

		require.EventuallyWithT(t, func(t *assert.CollectT) {
			for expression, want := range map[string]float64{
				`up`: 1,
				`gpuprof_kernel_seconds_total{device="0",kind="other",tenant="a"}`:                          0.075,
				`gpuprof_kernels_total{tenant="\"b\"\n"}`:                                                   2.5,
				`gpuprof_busy_seconds_total{device="0"}`:                                                    0.1,
				`gpuprof_copy_bytes_total{direction="host_to_device"}`:                                      4096,
				`gpuprof_copies_total`:                                                                      1,
				`gpuprof_memory_in_use_bytes{device="0",kind="device"}`:                                     1 << 20,
				`gpuprof_blocked_seconds_total{call="cuStreamSynchronize"} > bool 0`:                        1,
				`time() - gpuprof_last_update_timestamp_seconds < bool 60`:                                  1,
				`sum(gpuprof_lost_events_total) + sum(gpuprof_incomplete) + sum(gpuprof_memory_incomplete)`: 0,
			} {
				got, err := ask(address, expression)
				require.NoError(t, err)
				require.InDelta(t, want, got, 0.001, expression)
			}
		}, time.Minute, 100*time.Millisecond)
	})
}

// CUPTI holds back the records of finished work behind a kernel that is still running.
func TestTheTimestampStandsStillWhileRecordsAreHeldBack(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		p, err := profiler.Open(profiler.Options{Heap: true})
		require.NoError(t, err)
		collector, err := gpuprom.Start(p, gpuprom.Options{})
		require.NoError(t, err)
		registry := prometheus.NewPedanticRegistry()
		require.NoError(t, registry.Register(collector))
		device, err := cuda.Open()
		require.NoError(t, err)
		defer device.Bind()()
		stream := device.NewStream()
		defer stream.Close()
		stream.Launch(device.LoadModule().Kernel("spin"), 1, 1, uint64(time.Hour))
		launched := time.Now()

		require.Eventually(t, func() bool {
			heap, err := p.HeapStats()
			return err == nil && heap.Lag > time.Second
		}, time.Minute, 10*time.Millisecond)
		families, err := registry.Gather()
		require.NoError(t, err)
		var updated time.Time
		for _, family := range families {
			if family.GetName() == "gpuprof_last_update_timestamp_seconds" {
				updated = time.UnixMilli(int64(1000 * family.Metric[0].Gauge.GetValue()))
			}
		}
		assert.WithinRange(t, updated, launched.Add(-time.Hour), launched.Add(time.Millisecond))
	})
}
