//go:build cupti && linux && cgo

package collector_test

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// launchMeanwhile launches from another thread until stop, which returns how long the slowest launch took.
func launchMeanwhile(g *gpu) (stop func() time.Duration) {
	var stopped atomic.Bool
	var slowest time.Duration
	var done sync.WaitGroup
	ready := make(chan struct{})
	done.Go(func() {
		q := g.newQueue()
		defer q.Close()
		close(ready)
		for !stopped.Load() {
			began := time.Now()
			q.Launch(1, 1, 0)
			slowest = max(slowest, time.Since(began))
			time.Sleep(200 * time.Microsecond) // this sets the pace
		}
		q.Synchronize()
	})
	<-ready
	return func() time.Duration {
		stopped.Store(true)
		done.Wait()
		return slowest
	}
}

// A launch that waited for the persistent kernel would outlast the test.
func TestNoLaunchWaitsForAPersistentKernel(t *testing.T) {
	for _, version := range []int{gputest.CUPTI128, gputest.CUPTI129, gputest.CUPTI130} {
		for _, when := range []string{"before", "during", "between"} {
			t.Run(strconv.Itoa(version)+"-"+when, func(t *testing.T) {
				t.Parallel()
				gputest.WithDouble(t, version, func(t *testing.T, _ gputest.Double) {
					p, q := setUp(t)
					other := q.newQueue()
					defer other.Close()
					persistIf := func(moment string) {
						if when == moment {
							other.Spin(time.Hour)
						}
					}
					c := profiler.Config{StopTimeout: 50 * time.Millisecond}
					stop := launchMeanwhile(q.gpu)
					persistIf("before")
					conformance.Record(t, p, c, func() { persistIf("during") })
					persistIf("between")
					trace := conformance.Record(t, p, c, func() {
						q.Launch(7, 1, 0)
						q.Synchronize()
					})
					stop()
					assert.Contains(t, regionsByGrid(trace), uint32(7))
					assert.False(t, trace.Stats.Lost.Unknown, "%+v", trace.Stats)
				})
			})
		}
	}
}

func TestNoLaunchWaitsForACallOfCUPTIs(t *testing.T) {
	for _, function := range []string{"cuptiActivityEnable", "cuptiActivityDisable", "forced flush"} {
		t.Run(function, func(t *testing.T) {
			t.Parallel()
			gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
				p, q := setUp(t)
				double.Fail(function, gputest.Block)
				var recording sync.WaitGroup
				recording.Go(func() {
					other := q.newQueue()
					defer other.Close()
					rec, err := p.Start(profiler.Config{Output: io.Discard, StopTimeout: time.Millisecond})
					if assert.NoError(t, err) {
						other.Spin(time.Hour)
						_, _ = rec.Stop() // it may give up on the call
					}
				})
				require.Eventually(t, double.Blocks, time.Minute, time.Millisecond)
				q.Launch(1, 1, 0)
				double.Fail("", 0)
				recording.Wait()
			})
		})
	}
}

func TestNoLaunchWaitsForALibraryThatIsLoading(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, _ gputest.Double) {
		path, pipe := gputest.Build(t, "slow", "libslow.so"), filepath.Join(t.TempDir(), "pipe")
		require.NoError(t, unix.Mkfifo(pipe, 0o600))
		t.Setenv("SLOW_PIPE", pipe)
		p, q := setUp(t)
		q.Launch(1, 1, 0)
		trace := record(t, p, "", func() {
			var loading sync.WaitGroup
			loading.Go(func() {
				_, err := loader.Open(path)
				assert.NoError(t, err)
			})
			held, err := os.OpenFile(pipe, os.O_WRONLY, 0)
			require.NoError(t, err)
			q.Launch(1, 1, 0)
			require.NoError(t, held.Close())
			loading.Wait()
		})
		assert.Len(t, trace.In(tracing.Kernel), 1)
	})
}

// A launch that blocks, as on a full queue, can return when nothing listens any more.
func TestALaunchThatOutlastsItsRecording(t *testing.T) {
	t.Parallel()
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		_, err := profiler.Open(profiler.Options{WatchCaptures: true})
		require.NoError(t, err)
		p, q := setUp(t)
		rec, err := p.Start(profiler.Config{Output: io.Discard, StopTimeout: time.Millisecond})
		require.NoError(t, err)
		double.Fail("a full queue", gputest.Block)
		var others sync.WaitGroup
		others.Go(func() {
			assert.Eventually(t, double.Blocks, time.Minute, time.Millisecond)
			_, err := rec.Stop()
			assert.NoError(t, err)
			double.Fail("", 0)
		})
		q.Launch(1, 1, 0)
		others.Wait()
		replay := q.Capture(1)

		kernels := conformance.Record(t, p, counting(blocksLaunched), func() {
			others.Go(func() {
				other := q.newQueue()
				defer other.Close()
				other.Launch(7, 1, 0)
			})
			others.Wait()
			replay()
		}).In(tracing.Kernel)
		require.Len(t, kernels, 2)
		assert.EqualValues(t, 7, valuesOf(kernels[0])[blocksLaunched],
			"the gate took the old launch for one in progress")
		assert.Equal(t, "increment", kernels[1].Name, "the node took the old launch's name")
	})
}

func TestCUPTI12DiscardsBetweenRecordings(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI128, func(t *testing.T, _ gputest.Double) {
		p, q := setUp(t)
		requireRecovery(t, p, q)
		for range 200_000 { // more than the buffers hold
			q.Launch(1, 1, 0)
		}
		q.Synchronize()
		requireRecovery(t, p, q)

		// Every buffer that is lent from here on waits behind this kernel's.
		other := q.newQueue()
		defer other.Close()
		other.Spin(time.Hour)
		for range 200_000 {
			q.Launch(1, 1, 0)
		}
		q.Synchronize()
		time.Sleep(200 * time.Millisecond) // a start forces back only the buffers that are older than 100 ms
		requireRecovery(t, p, q)
	})
}

func TestCUPTI12LosesNothingUnderASteadyLoad(t *testing.T) {
	t.Parallel()
	gputest.WithDouble(t, gputest.CUPTI128, func(t *testing.T, _ gputest.Double) {
		p, q := setUp(t)
		var stop atomic.Bool
		var load sync.WaitGroup
		stats := conformance.Record(t, p, profiler.Config{StopTimeout: time.Second}, func() {
			q.Spin(30 * time.Millisecond)
			load.Go(func() {
				other := q.newQueue()
				defer other.Close()
				other.Spin(20 * time.Millisecond)
				for !stop.Load() {
					other.Spin(10 * time.Millisecond)
					time.Sleep(10 * time.Millisecond) // the queue stays as long as it is
				}
			})
		}).Stats
		stop.Store(true)
		load.Wait()
		assert.True(t, stats.Lost.Complete())
		assert.Empty(t, stats.Notices)
	})
}

// BenchmarkPersistentKernel reports the longest launch beside recordings and a kernel that outlasts them.
func BenchmarkPersistentKernel(b *testing.B) {
	gputest.NeedGPU(b)
	p, q := setUp(b)
	q.Launch(1, 1, 0) // loading a kernel waits for the GPU
	q.Spin(time.Microsecond)
	q.Synchronize()
	c := profiler.Config{StopTimeout: 100 * time.Millisecond}
	for _, when := range strings.Fields("before-the-first during between") {
		stop := launchMeanwhile(q.gpu)
		if when != "during" {
			q.Spin(time.Second)
		}
		conformance.Record(b, p, c, func() {
			if when == "during" {
				q.Spin(time.Second)
			}
			time.Sleep(100 * time.Millisecond)
		})
		b.ReportMetric(stop().Seconds()*1000, "ms-"+when)
		q.Synchronize()
	}
}
