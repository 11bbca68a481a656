//go:build cupti && linux && cgo

package collector_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/profiler/gpuhttp"
	"github.com/gpuprof/gpuprof/tracing"
)

// A launch that waited for the persistent kernel would outlast the test.
func TestALateStartIsRefusedBesideAPersistentKernel(t *testing.T) {
	for name, start := range map[string]func(*testing.T) string{
		"Start": func(t *testing.T) string {
			p, err := profiler.Open(profiler.Options{})
			require.NoError(t, err)
			_, err = p.Start(profiler.Config{Output: io.Discard})
			require.ErrorIs(t, err, profiler.ErrBusy)
			return err.Error()
		},
		"WatchCaptures": func(t *testing.T) string {
			_, err := profiler.Open(profiler.Options{WatchCaptures: true})
			require.ErrorIs(t, err, profiler.ErrBusy)
			return err.Error()
		},
		"handler": func(t *testing.T) string {
			answer := httptest.NewRecorder()
			new(gpuhttp.Handler).ServeHTTP(answer,
				httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?seconds=1", nil))
			assert.NotEqual(t, http.StatusOK, answer.Code)
			return answer.Body.String()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gputest.WithDouble(t, gputest.CUPTI128, func(t *testing.T, _ gputest.Double) {
				q := openGPU(t).newQueue()
				defer q.Close()
				stop := launchMeanwhile(q.gpu)
				q.Spin(time.Hour)
				assert.Contains(t, start(t), "call profiler.Open before")
				stop()
			})
		})
	}
}

func TestALateStartIsRefusedWhateverTheProgramHasDone(t *testing.T) {
	for name, prepare := range map[string]func(*queue){
		"a graph":       func(q *queue) { q.Capture(1) },
		"an old driver": func(*queue) { t.Setenv("DOUBLE_NO_CHECKPOINTS", "1") },
	} {
		t.Run(name, func(t *testing.T) {
			gputest.WithDouble(t, gputest.CUPTI128, func(t *testing.T, _ gputest.Double) {
				q := openGPU(t).newQueue()
				defer q.Close()
				prepare(q)
				q.Spin(time.Hour)
				_, err := profiler.Start(profiler.Config{Output: io.Discard})
				require.ErrorIs(t, err, profiler.ErrBusy)
				q.Launch(1, 1, 0)
			})
		})
	}
}

func TestAnOldDriverRefusesALateStartThatItCannotBound(t *testing.T) {
	open := func(t *testing.T) *profiler.Profiler {
		p, err := profiler.Open(profiler.Options{})
		require.NoError(t, err)
		return p
	}
	for name, openLate := range map[string]func(*testing.T, *queue, gputest.Double) *profiler.Profiler{
		"amid a capture": func(t *testing.T, q *queue, _ gputest.Double) (p *profiler.Profiler) {
			q.CaptureAround(2, func() { p = open(t) })
			return p
		},
		"with a context of its own": func(t *testing.T, _ *queue, double gputest.Double) *profiler.Profiler {
			var context uintptr
			double.Proc("cuCtxCreate_v2").Call(uintptr(unsafe.Pointer(&context)), 0, 0)
			return open(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			gputest.WithDouble(t, gputest.CUPTI128, func(t *testing.T, double gputest.Double) {
				q := openGPU(t).newQueue()
				defer q.Close()
				_, err := openLate(t, q, double).Start(profiler.Config{Output: io.Discard})
				require.ErrorIs(t, err, profiler.ErrBusy)
				assert.ErrorContains(t, err, "or use driver 570")
				require.NoError(t, q.Err())
			}, "DOUBLE_NO_CHECKPOINTS=1")
		})
	}
}

// Without a guard, subscribing to CUPTI crashes a thread that is working on a graph.
func TestALateOpenSparesThreadsThatUpdateGraphs(t *testing.T) {
	t.Setenv("DOUBLE_SLOW_SUBSCRIPTION", "1")
	gputest.EachCUPTI(t, func(t *testing.T) {
		q := openGPU(t).newQueue()
		defer q.Close()
		var stop atomic.Bool
		var ready, done sync.WaitGroup
		for range 4 {
			ready.Add(1)
			done.Go(func() {
				own := q.newQueue()
				defer own.Close()
				launch := func() { own.Launch(1, 1, 0) }
				graph := own.stream.Capture(launch)
				ready.Done()
				for !stop.Load() {
					own.stream.Update(graph, launch)
				}
			})
		}
		ready.Wait()
		p, err := profiler.Open(profiler.Options{})
		if assert.NoError(t, err) {
			record(t, p, "", func() {}) // this subscribes again
		}
		stop.Store(true)
		done.Wait()
		require.NoError(t, err)
		require.NoError(t, q.Err())
		assert.Len(t, record(t, p, "", q.Capture(2)).In(tracing.Kernel), 2)
	})
}

func TestALateOpenSparesACapture(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		q := openGPU(t).newQueue()
		defer q.Close()
		var p *profiler.Profiler
		var err error
		replay := q.CaptureAround(2, func() { p, err = profiler.Open(profiler.Options{}) })
		require.NoError(t, err)
		require.NoError(t, q.Err())
		assert.Len(t, record(t, p, "", replay).In(tracing.Kernel), 2)
	})
}

// BenchmarkLateOpen reports the longest launch while a process first opens a profiler beside a long kernel.
// It must be the only benchmark of its run.
func BenchmarkLateOpen(b *testing.B) {
	gputest.NeedGPU(b)
	q := openGPU(b).newQueue()
	defer q.Close()
	q.Launch(1, 1, 0) // loading a kernel waits for the GPU
	q.Spin(time.Microsecond)
	q.Capture(1)
	q.Synchronize()
	stop := launchMeanwhile(q.gpu)
	q.Spin(time.Second)
	_, err := profiler.Open(profiler.Options{})
	require.NoError(b, err)
	b.ReportMetric(stop().Seconds()*1000, "ms-longest-launch")
}
