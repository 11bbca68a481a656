//go:build cupti && linux && cgo

package collector_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// launchFrom launches empty kernels, and returns the wall time for each.
func (g *gpu) launchFrom(threads, launches int) float64 {
	var ready, done sync.WaitGroup
	ready.Add(threads)
	start := make(chan struct{})
	for range threads {
		done.Go(func() {
			q := g.newQueue()
			defer q.Close()
			ready.Done()
			<-start
			for range launches / threads {
				q.Launch(1, 1, 0)
			}
			q.Synchronize()
		})
	}
	ready.Wait()
	began := time.Now()
	close(start)
	done.Wait()
	return float64(time.Since(began).Nanoseconds()) / float64(launches)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// stuck is an output that takes nothing until the returned function is called.
func stuck() (io.Writer, func()) {
	release := make(chan struct{})
	return conformance.WriterFunc(func(p []byte) (int, error) {
		<-release
		return len(p), nil
	}), func() { close(release) }
}

// BenchmarkMemory reports the peak of the process's resident memory over what it
// was before CUPTI was loaded. Only the first benchmark of a process can.
func BenchmarkMemory(b *testing.B) {
	gputest.NeedGPU(b)
	g := openGPU(b)
	q := g.newQueue()
	defer q.Close()
	replay := q.Capture(1000)
	replay()
	g.launchFrom(8, 80_000)
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(b, err)
	if strings.Contains(string(maps), "libcupti") {
		b.Skip("skipped: CUPTI is loaded already")
	}
	before := statusMiB(b, "VmRSS")
	require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0), "reset the peak")

	run := func(name string, output io.Writer, beforeStop, work func()) {
		rec, err := profiler.Start(profiler.Config{Output: output})
		require.NoError(b, err)
		work()
		beforeStop()
		stats, err := rec.Stop()
		require.NoError(b, err)
		b.Logf("%s: %+v, lost %+v", name, stats.Domains[tracing.Kernel], stats.Lost)
		b.ReportMetric(statusMiB(b, "VmHWM")-before, name+"-MiB")
	}
	for b.Loop() {
		run("1:launches", io.Discard, func() {}, func() { g.launchFrom(8, 1_000_000) })
		run("2:graphs", io.Discard, func() {}, func() {
			for range 5000 {
				replay()
			}
			q.Synchronize()
		})
		output, release := stuck()
		run("3:blocked", output, release, func() { g.launchFrom(8, 1_000_000) })
	}
	b.ReportMetric(0, "ns/op")
	require.NoError(b, g.Err())
}

func statusMiB(b testing.TB, key string) (mib float64) {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(b, err)
	_, rest, _ := strings.Cut(string(status), key+":")
	_, err = fmt.Sscan(rest, &mib)
	require.NoError(b, err)
	return mib / 1024
}
