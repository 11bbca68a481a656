package conformance

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	loadThreads = 3
	graphNodes  = 3
	// A launch's number is in its kernel's threads and shared memory, and its thread's in its blocks.
	mostThreads = 1024
)

// load is threads that launch numbered kernels, and one that replays a graph.
type load struct {
	// begun counts each thread's launches that have begun, and returned those that have returned.
	begun, returned [loadThreads]atomic.Int64
}

// startLoad keeps the GPU busy until the test ends.
func (s suite) startLoad(t *testing.T) *load {
	l := new(load)
	var threads, ready sync.WaitGroup
	t.Cleanup(threads.Wait)
	burst, pause := 20, time.Duration(0)
	if !s.Real {
		burst, pause = 2, time.Millisecond // a double has no GPU to set the pace
	}
	repeat := func(prepare func(Queue) (launch func())) {
		ready.Add(1)
		threads.Go(func() {
			q := s.NewQueue()
			defer q.Close()
			launch := prepare(q)
			ready.Done()
			for t.Context().Err() == nil {
				for range burst {
					launch()
				}
				q.Synchronize()
				time.Sleep(pause)
			}
			assert.NoError(t, q.Err())
		})
	}
	if s.Limits["GraphBesideLaunches"] == "" {
		repeat(func(q Queue) func() { return q.Capture(graphNodes) })
		ready.Wait()
	}
	for thread := range loadThreads {
		repeat(func(q Queue) func() {
			return func() {
				n := int(l.begun[thread].Add(1) - 1)
				q.Launch(1+thread, 1+n%mostThreads, n/mostThreads)
				l.returned[thread].Add(1)
			}
		})
	}
	ready.Wait()
	return l
}

func countsOf(counters *[loadThreads]atomic.Int64) (counts [loadThreads]int64) {
	for i := range counters {
		counts[i] = counters[i].Load()
	}
	return counts
}

// overlap is one recording of a load.
type overlap struct {
	config profiler.Config
	file   bytes.Buffer
	err    error
	// Each thread's launches from first to last are in it, where earliest <= first <= surelyFrom
	// and surelyUntil <= last+1 <= latest.
	earliest, surelyFrom, surelyUntil, latest [loadThreads]int64
}

func (l *load) record(p *profiler.Profiler, c profiler.Config, d time.Duration) *overlap {
	o := &overlap{config: c, earliest: countsOf(&l.returned)}
	c.Output, c.StopTimeout = &o.file, time.Minute
	rec, err := p.Start(c)
	if err != nil {
		o.err = err
		return o
	}
	o.surelyFrom = countsOf(&l.begun)
	time.Sleep(d)
	o.surelyUntil = countsOf(&l.returned)
	_, o.err = rec.Stop()
	o.latest = countsOf(&l.begun)
	return o
}

func (s suite) overlappingRecordings(t *testing.T) {
	const recorders, rounds, longest = 8, 4, 100 * time.Millisecond
	filters := []string{"", "kernel", fmt.Sprint("kernel,", s.Calls), "marker", "copy"}
	l := s.startLoad(t)
	overlaps := make([]*overlap, recorders*rounds)
	var group sync.WaitGroup
	for recorder := range recorders {
		group.Go(func() {
			for round := range rounds {
				time.Sleep(rand.N(longest))
				c := profiler.Config{Trace: Filter(t, filters[rand.N(len(filters))]), Stacks: rand.N(2) == 0}
				overlaps[recorder*rounds+round] = l.record(s.Profiler, c, rand.N(longest))
			}
		})
	}
	group.Wait()
	kernels := 0
	for _, o := range overlaps {
		kernels += s.checkOverlap(t, o)
	}
	assert.Positive(t, kernels)
	t.Logf("%d recordings have %d kernels", len(overlaps), kernels)
}

// Here the collector's plan changes with every start and stop.
func (s suite) kernelsComeAndGo(t *testing.T) {
	l := s.startLoad(t)
	trace := Record(t, s.Profiler, profiler.Config{Trace: Filter(t, "marker")}, func() {
		for range 5 {
			s.checkOverlap(t, l.record(s.Profiler, profiler.Config{}, 20*time.Millisecond))
		}
	})
	assert.Empty(t, trace.Events)
	assert.Zero(t, trace.Stats.Lost, "%q", trace.Stats.Notices)
}

// checkOverlap returns how many kernels the recording has.
func (s suite) checkOverlap(t *testing.T, o *overlap) int {
	require.NoError(t, o.err)
	trace := tracetest.Read(t, &o.file)
	filter := o.config.Trace.String()
	require.True(t, trace.Stats.Lost.Complete(), "%q: %+v", filter, trace.Stats)
	if filter == "marker" || filter == "copy" {
		assert.Empty(t, trace.In(tracing.Kernel), filter)
		return 0
	}

	launches, work := Launches(&trace), map[uint64]int{}
	end := trace.Header.Start + int64(trace.Stats.Duration)
	var numbers [loadThreads][]int64
	for _, k := range trace.In(tracing.Kernel) {
		launch := launches[k.Correlation]
		if launch == nil && s.Terse {
			continue // its launch was in progress at the start
		}
		hasStack := k.Origin != nil && len(k.Origin.Stack) > 0
		if launch == nil || launch.Start < trace.Header.Start || launch.Start > end || hasStack != o.config.Stacks {
			t.Fatalf("%q from %d to %d, stacks %v: the kernel %+v has the launch %+v",
				filter, trace.Header.Start, end, o.config.Stacks, k, launch)
		}
		// A single kernel counts for as much as a whole graph.
		if k.Name == CountKernel {
			work[k.Correlation]++
			continue
		}
		work[k.Correlation] += graphNodes
		thread := k.Grid[0] - 1
		numbers[thread] = append(numbers[thread], int64(k.Block[0]-1+k.SharedMemory*mostThreads))
	}
	for id := range launches {
		if work[id] != graphNodes {
			t.Fatalf("%q: the launch %+v has %d of its work, not %d", filter, launches[id], work[id], graphNodes)
		}
	}
	for thread, got := range numbers {
		if len(got) == 0 {
			assert.LessOrEqual(t, o.surelyUntil[thread], o.surelyFrom[thread], "a thread's launches are missing")
			continue
		}
		first, after := slices.Min(got), slices.Max(got)+1
		assert.Equal(t, int(after-first), len(got), "there is a gap")
		assert.True(t, o.earliest[thread] <= first && first <= o.surelyFrom[thread], "the first is wrong")
		assert.True(t, o.surelyUntil[thread] <= after && after <= o.latest[thread], "the last is wrong")
	}
	return len(trace.In(tracing.Kernel))
}

func (s suite) aBlockedOutputLosesAlone(t *testing.T) {
	const launches = 40_000 // more than may wait for a function
	q := s.queue(t)
	resume := make(chan struct{})
	blocked, err := s.Start(profiler.Config{OnBatch: func(*tracing.Batch) { <-resume }, StopTimeout: time.Minute})
	require.NoError(t, err)
	var seen atomic.Int64
	free, err := s.Start(profiler.Config{StopTimeout: time.Minute, OnBatch: func(b *tracing.Batch) {
		seen.Add(int64(len(b.Events)))
	}})
	require.NoError(t, err)
	for launched := int64(0); launched < launches; launched += 4000 {
		launchAndWait(q, 4000)
		// The reader is given time to keep up, so that only the blocked output can lose events.
		require.Eventually(t, func() bool { return seen.Load() > 2*launched }, time.Minute, time.Millisecond)
	}
	whole, err := free.Stop()
	require.NoError(t, err)
	close(resume)
	partial, err := blocked.Stop()
	require.NoError(t, err)

	assert.True(t, whole.Lost.Complete(), "%+v", whole)
	assert.EqualValues(t, launches, whole.Domains[tracing.Kernel].Events)
	assert.Positive(t, partial.Lost.Dropped)
	assert.Equal(t, whole.Events, partial.Events+partial.Lost.Dropped)
}

// A recording within another has what it would have had alone, and leaves the other as it would have been.
func (s suite) eachHasItsOwnFilter(t *testing.T) {
	q := s.queue(t)
	work := func() {
		profiler.Do(t.Context(), "region", func(context.Context) {
			q.Push("range")
			q.Launch(1, 1, 0)
			q.Mark("mark")
			q.Transfer(4096)
			q.ReloadModule()
			q.Pop()
			q.Synchronize()
		})
	}
	summary := func(trace *tracetest.Trace) map[string]int {
		counts := map[string]int{}
		for _, e := range trace.Events {
			counts[fmt.Sprint(e.Domain, ":", e.Operation, " ", e.Flags&tracing.Launch != 0)]++
		}
		return counts
	}
	const everything = "kernel,copy,memset,marker,memory,module,runtime,driver"
	work() // the first time, the driver has more to do
	filters := []string{"kernel", "copy:host_to_device", "marker:mark", "marker:range,module",
		fmt.Sprint(s.Calls, ":", s.LaunchCall, ",", s.Calls, ":", s.FreeCall)}
	for _, filter := range filters {
		alone := summary(s.record(t, filter, work))
		require.NotEmpty(t, alone, filter)
		var inner *tracetest.Trace
		s.record(t, everything, func() {
			work()
			inner = s.record(t, filter, work)
		})
		assert.Equal(t, alone, summary(inner), "%s within a wider one", filter)
		assert.Equal(t, filter, inner.Header.Filter)
		outer := s.record(t, filter, func() { s.record(t, everything, work) })
		assert.Equal(t, alone, summary(outer), "%s around a wider one", filter)
	}
}

func (s suite) eachHearsItsOwnCalls(t *testing.T) {
	q := s.queue(t)
	listen := func(filter string) (stop func() map[string]int) {
		heard := map[string]int{}
		rec, err := s.Start(profiler.Config{Calls: Filter(t, filter), OnCall: func(c tracing.Call) {
			if c.Thread == q.Thread() {
				heard[fmt.Sprint(c.Operation, " ", c.Phase)]++
			}
		}})
		require.NoError(t, err)
		return func() map[string]int {
			_, err := rec.Stop()
			require.NoError(t, err)
			return heard
		}
	}
	both := func(o tracing.Operation, n int) map[string]int {
		return map[string]int{fmt.Sprint(o, " ", tracing.Enter): n, fmt.Sprint(o, " ", tracing.Exit): n}
	}
	stopFrees := listen(fmt.Sprint(s.Calls, ":", s.FreeCall))
	stopLaunches := listen(fmt.Sprint(s.Calls, ":", s.LaunchCall))
	q.Launch(1, 1, 0)
	q.Transfer(4096)
	assert.Equal(t, both(s.FreeCall, 1), stopFrees())
	q.Launch(1, 1, 0)
	q.Transfer(4096)
	assert.Equal(t, both(s.LaunchCall, 2), stopLaunches())
}

func (s suite) eachWaitsForItsOwnWork(t *testing.T) {
	q := s.queue(t)
	var hasty *profiler.Recording
	patient := s.record(t, "kernel", func() {
		var err error
		hasty, err = s.Start(profiler.Config{Output: io.Discard, StopTimeout: time.Millisecond})
		require.NoError(t, err)
		q.Spin(1500 * time.Millisecond)
		stats, err := hasty.Stop()
		require.NoError(t, err)
		assert.EqualValues(t, 1, stats.Lost.Untimed)
		assert.Zero(t, stats.Domains[tracing.Kernel].Events)

		markers, err := s.Start(profiler.Config{
			Output: io.Discard, Trace: Filter(t, "marker"), StopTimeout: time.Millisecond,
		})
		require.NoError(t, err)
		q.Mark("beside the kernel")
		stats, err = markers.Stop()
		require.NoError(t, err)
		assert.Equal(t, tracing.Loss{}, stats.Lost, "a recording without work waits for none")
		assert.EqualValues(t, 1, stats.Events)

		later := s.record(t, "kernel", func() { q.Launch(1, 1, 0) })
		require.Len(t, later.In(tracing.Kernel), 1)
		assert.Equal(t, EmptyKernel, later.In(tracing.Kernel)[0].Name)
	})
	assert.Len(t, patient.In(tracing.Kernel), 2)
}
