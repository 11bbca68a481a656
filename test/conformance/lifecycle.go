package conformance

import (
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

func (s suite) callbackPanics(t *testing.T) {
	q := s.queue(t)
	calls := 0
	rec, err := s.Start(profiler.Config{Output: io.Discard, OnCall: func(tracing.Call) {
		calls++
		panic("from the callback")
	}})
	require.NoError(t, err)
	q.Launch(1, 1, 0)
	q.Launch(1, 1, 0)
	stats, err := rec.Stop()
	require.ErrorContains(t, err, "from the callback")
	assert.Equal(t, 1, calls)
	assert.EqualValues(t, 2, stats.Domains[tracing.Kernel].Events, "the recording goes on")
}

func (s suite) badConfig(t *testing.T) {
	for filter, hint := range map[string]string{
		"copy:host_to_devise":             "host_to_device",
		string(s.Vendor) + ".nonesuch":    "nonesuch",
		string(s.Calls) + ":*NoSuchCall*": "NoSuchCall",
	} {
		_, err := s.Start(profiler.Config{Output: io.Discard, Trace: Filter(t, filter)})
		require.ErrorIs(t, err, profiler.ErrInvalidConfig, filter)
		assert.ErrorContains(t, err, hint)
	}
	other := map[tracing.Vendor]string{tracing.CUDA: "rocm.hip_compiler_api",
		tracing.ROCm: "cuda.memory_pool"}[s.Vendor]
	notices := s.record(t, "kernel,"+other, func() {}).Stats.Notices
	require.NotEmpty(t, notices)
	assert.Contains(t, notices[len(notices)-1], other)
}

func (s suite) secondStop(t *testing.T) {
	q := s.queue(t)
	rec, err := s.Start(profiler.Config{Output: io.Discard})
	require.NoError(t, err)
	q.Launch(1, 1, 0)

	first, err := rec.Stop()
	require.NoError(t, err)
	assert.EqualValues(t, 1, first.Domains[tracing.Kernel].Events)
	s.record(t, "", func() {
		again, err := rec.Stop()
		assert.NoError(t, err)
		assert.Equal(t, first, again)
	})
}

func (s suite) cycles(t *testing.T) {
	const threads, nodes = 4, 10
	var stop atomic.Bool
	var replays atomic.Int64
	var ready sync.WaitGroup
	ready.Add(threads)
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.spread(t, threads, func(q Queue) {
			replay, n := q.Capture(nodes), 0
			ready.Done()
			for ; !stop.Load(); n++ {
				replay()
				replays.Add(1)
				if n%8 == 0 {
					q.Synchronize()
				}
				if !s.Real {
					time.Sleep(200 * time.Microsecond)
				}
			}
			assert.Equal(t, n*nodes, q.Count())
		})
	}()
	defer func() {
		stop.Store(true)
		<-done
	}()

	ready.Wait()
	seen, total := map[uint64]bool{}, 0
	cycles := 200
	if testing.Short() {
		cycles = 20
	}
	for cycle := range cycles {
		filter := []string{"", "kernel,copy,memset,memory,sync,marker,module,graph,overhead,driver,runtime"}[cycle%2]
		trace := s.record(t, filter, func() {
			for until := replays.Load() + 5*threads; replays.Load() < until && !t.Failed(); {
				time.Sleep(100 * time.Microsecond)
			}
		})
		launches, kernels := Launches(trace), map[uint64]int{}
		for _, k := range trace.In(tracing.Kernel) {
			require.True(t, launches[k.Correlation] != nil || s.Terse, "cycle %d: a kernel without its launch", cycle)
			require.False(t, seen[k.Correlation], "cycle %d has a kernel of an earlier one", cycle)
			kernels[k.Correlation]++
			total++
		}
		require.NotEmpty(t, kernels, "cycle %d", cycle)
		for id, launch := range launches {
			require.False(t, seen[id], "cycle %d repeats launch %d", cycle, id)
			seen[id] = true
			require.Equal(t, nodes, kernels[id], "cycle %d: %+v", cycle, launch)
		}
		for _, e := range trace.Events {
			require.GreaterOrEqual(t, e.Start, trace.Header.Start, "cycle %d: %+v", cycle, e)
		}
	}
	t.Logf("%d kernels of %d replays", total, replays.Load())
}

func (s suite) workInFlight(t *testing.T) {
	q := s.queue(t)
	replay := q.Capture(3)
	trace := Record(t, s.Profiler, profiler.Config{StopTimeout: 20 * time.Millisecond}, func() {
		q.Launch(1, 1, 0)
		q.Synchronize()
		q.Spin(1500 * time.Millisecond)
		replay()
	})
	assert.Equal(t, tracing.DomainStats{Events: 1, Untimed: 4}, trace.Stats.Domains[tracing.Kernel])
	assert.Equal(t, tracing.Loss{Untimed: 4}, trace.Stats.Lost)

	next := s.record(t, "", func() {
		q.Launch(1, 1, 0)
		q.Synchronize()
	}).In(tracing.Kernel)
	require.Len(t, next, 1, "the last recording's kernels stay out of this one")
	assert.Equal(t, EmptyKernel, next[0].Name)
}
