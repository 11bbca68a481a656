//go:build cupti && linux && cgo

package collector_test

import (
	"io"
	"runtime"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// launchSlowGraph returns once another thread is in a graph's launch that takes some time.
func launchSlowGraph(g *gpu, double gputest.Double, takes time.Duration) (wait func()) {
	double.Proc("double_slow_down_graph").Call(uintptr(takes))
	var done sync.WaitGroup
	done.Go(func() {
		q := g.newQueue()
		defer q.Close()
		q.Capture(1)()
		q.Synchronize()
	})
	for uint32(double.Proc("double_slow_launch_began").Call()) == 0 {
		runtime.Gosched()
	}
	return done.Wait
}

func enabledAmidGraph(double gputest.Double) bool {
	return uint32(double.Proc("double_enabled_amid_graph").Call()) != 0
}

// recordCopies starts a recording that hears launches, but lacks the kinds of a default one.
func recordCopies(t *testing.T, p *profiler.Profiler) *profiler.Recording {
	rec, err := p.Start(profiler.Config{Output: io.Discard, Trace: conformance.Filter(t, "copy")})
	require.NoError(t, err)
	return rec
}

// blockLaunch returns once another thread is held in a launch.
func blockLaunch(t *testing.T, g *gpu, double gputest.Double, launch func(*queue)) (release func()) {
	double.Fail("a full queue", gputest.Block)
	var done sync.WaitGroup
	done.Go(func() {
		q := g.newQueue()
		defer q.Close()
		launch(q)
	})
	require.Eventually(t, double.Blocks, time.Minute, time.Millisecond)
	return func() {
		double.Fail("", 0)
		done.Wait()
	}
}

func launchEmptyGraph(q *queue) { q.Capture(0)() }

// No callback tells of a launch that began before the recording.
func TestAStartLetsAnUnheardLaunchOfAGraphEnd(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		for range 10 {
			wait := launchSlowGraph(q.gpu, double, 9*time.Millisecond)
			record(t, p, "", func() {
				wait()
				q.Capture(1)() // this shows that the program has graphs
			})
		}
		assert.False(t, enabledAmidGraph(double))
	})
}

func TestAStartWaitsForASlowLaunchOfAGraph(t *testing.T) {
	t.Parallel()
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		first := recordCopies(t, p)
		wait := launchSlowGraph(q.gpu, double, 70*time.Millisecond)
		trace := record(t, p, "", func() {
			wait()
			q.Launch(1, 1, 0)
		})
		assert.False(t, enabledAmidGraph(double))
		assert.Len(t, trace.In(tracing.Kernel), 1)
		_, err := first.Stop()
		assert.NoError(t, err)
	})
}

func TestTracingMigrationsWaitsForASlowLaunchOfAGraph(t *testing.T) {
	t.Parallel()
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		record(t, p, "", func() {
			wait := launchSlowGraph(q.gpu, double, 70*time.Millisecond)
			var address uint64
			require.Zero(t, uint32(double.Proc("cuMemAllocManaged").Call(uintptr(unsafe.Pointer(&address)), 4096, 1)))
			wait()
		})
		assert.False(t, enabledAmidGraph(double))
	})
}

func TestAStartBesideALaunchThatDoesNotReturn(t *testing.T) {
	for _, test := range []struct {
		name    string
		launch  func(*queue)
		notices []string
	}{
		{"graph", launchEmptyGraph, []string{
			"CUPTI's records were switched on during a slow launch of a graph. " +
				"From now on CUPTI may be slow to give them.",
		}},
		{"kernel", func(q *queue) { q.Launch(1, 1, 0) }, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
				p, q := setUp(t)
				first := recordCopies(t, p)
				release := blockLaunch(t, q.gpu, double, test.launch)
				trace := record(t, p, "", func() {
					release()
					q.Launch(1, 1, 0)
				})
				assert.Len(t, trace.In(tracing.Kernel), 1)
				assert.ElementsMatch(t, test.notices, trace.Stats.Notices)
				_, err := first.Stop()
				assert.NoError(t, err)
			})
		})
	}
}

func TestAStopBesideAGraphsLaunchGivesOthersNoNotice(t *testing.T) {
	t.Parallel()
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		first := recordCopies(t, p)
		second, err := p.Start(profiler.Config{Output: io.Discard, StopTimeout: time.Millisecond})
		require.NoError(t, err)
		release := blockLaunch(t, q.gpu, double, launchEmptyGraph)
		_, err = second.Stop()
		require.NoError(t, err)
		release()
		stats, err := first.Stop()
		require.NoError(t, err)
		assert.Empty(t, stats.Notices)
	})
}
