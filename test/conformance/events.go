package conformance

import (
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

func (s suite) catalogue(t *testing.T) {
	info := s.Info()
	assert.Equal(t, s.Vendor, info.Vendor)
	assert.FileExists(t, info.Library)
	assert.NotEmpty(t, info.Version)

	offered := slices.Clone(info.Gaps)
	for _, d := range s.Domains() {
		offered = append(offered, d.Domain)
		assert.True(t, d.Buffered || d.Callback, d.Domain)
	}
	assert.Subset(t, offered, []tracing.Domain{
		tracing.Runtime, tracing.Driver, tracing.Kernel, tracing.Copy, tracing.Memset, tracing.Memory,
		tracing.Sync, tracing.Marker, tracing.Module, tracing.Graph, tracing.Overhead,
	})

	devices, err := s.Devices()
	require.NoError(t, err)
	require.NotEmpty(t, devices)
	t.Logf("%+v", devices)
	for i, d := range devices {
		assert.EqualValues(t, i, d.Ordinal)
		assert.Regexp(t, `^GPU-[0-9a-f-]+$`, d.UUID)
		assert.Regexp(t, `^[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`, d.PCIAddress)
		assert.NotEmpty(t, d.Name)
		assert.Positive(t, d.Processors)
	}
	trace := s.record(t, "", func() {})
	assert.Empty(t, trace.Events)
	assert.Equal(t, devices, trace.Devices)
	require.Len(t, trace.Processes, 1)
	assert.EqualValues(t, os.Getpid(), trace.Processes[0].ID)
	assert.WithinDuration(t, time.Now(), trace.Header.Wall, time.Hour)
}

func (s suite) manyLaunches(t *testing.T) {
	const threads = 8
	each := 2_000
	if s.Real {
		each = 125_000
	}
	var mu sync.Mutex
	want := map[uint32]int{} // one goroutine may finish and leave its thread to another
	trace := s.record(t, "", func() {
		s.spread(t, threads, func(q Queue) {
			mu.Lock()
			want[q.Thread()] += each
			mu.Unlock()
			for range each {
				q.Launch(1, 1, 0)
			}
		})
	})
	kernels, launches := trace.In(tracing.Kernel), Launches(trace)
	require.Equal(t, threads*each, len(kernels))
	got, streams := map[uint32]int{}, map[uint64]bool{}
	for _, k := range kernels {
		launch := launches[k.Correlation]
		if k.Name != EmptyKernel || launch == nil {
			t.Fatalf("kernel %+v has the launch %+v", k, launch)
		}
		delete(launches, k.Correlation)
		got[launch.Thread]++
		streams[k.Stream] = true
	}
	assert.Equal(t, want, got)
	assert.True(t, len(streams) == threads || s.Terse, "%d streams", len(streams))
	t.Logf("%d kernels, %+v", len(kernels), trace.Stats.Lost)
}

func (s suite) duration(t *testing.T) {
	q := s.queue(t)
	kernels := Record(t, s.Profiler, profiler.Config{StopTimeout: math.MaxInt64}, func() {
		for range 10 {
			q.Spin(time.Millisecond)
		}
	}).In(tracing.Kernel)
	require.Len(t, kernels, 10, "Stop waits for queued kernels")
	for _, k := range kernels {
		assert.Equal(t, SpinKernel, k.Name)
		assert.InEpsilon(t, time.Millisecond.Nanoseconds(), k.End-k.Start, 0.02)
	}

	// The GPU's times are on the host's clock.
	trace := s.record(t, "kernel", func() {
		q.Spin(time.Millisecond)
		q.Synchronize()
	})
	k := trace.In(tracing.Kernel)[0]
	delay := time.Duration(k.Start - Launches(trace)[k.Correlation].Start)
	assert.Less(t, k.End, trace.Header.Start+(trace.Stats.Duration+time.Millisecond).Nanoseconds())
	t.Logf("a kernel started %v after its launch", delay)
	t.Logf("a 1 ms kernel took %d ns", kernels[0].End-kernels[0].Start)
}

func (s suite) everyDomain(t *testing.T) {
	const size = 1 << 20
	q := s.queue(t)
	trace := s.record(t, "kernel,copy,memset,memory,sync,module,graph,overhead", func() {
		q.Launch(3, 64, 512)
		q.Transfer(size)
		q.ReloadModule()
		q.Capture(1)
		q.Synchronize()
	})
	trace.Events = slices.DeleteFunc(trace.Events, func(e tracing.Event) bool {
		return s.Terse && e.Operation == tracing.Allocate && e.Bytes != size // the runtime's own
	})
	launches, operations := Launches(trace), Operations(trace.Events)
	t.Log(operations)

	kernels := trace.KernelsByStart()
	require.NotEmpty(t, kernels)
	k := kernels[0]
	assert.Equal(t, [3]uint32{3, 1, 1}, k.Grid)
	assert.Equal(t, [3]uint32{64, 1, 1}, k.Block)
	assert.EqualValues(t, 512, k.SharedMemory)
	assert.Positive(t, k.Registers)
	assert.NotZero(t, k.Stream)
	assert.NotZero(t, k.Flags&tracing.HasDevice)

	for _, e := range trace.In(tracing.Kernel, tracing.Copy, tracing.Memset) {
		require.Contains(t, launches, e.Correlation, "%+v", e)
		assert.Equal(t, q.Thread(), launches[e.Correlation].Thread)
	}
	for _, e := range trace.In(tracing.Copy, tracing.Memset, tracing.Memory) {
		assert.True(t, e.Bytes == size || s.Terse && e.Operation == tracing.Free, "%+v", e)
	}
	for domain, wanted := range map[tracing.Domain][]tracing.Operation{
		tracing.Copy:   {tracing.HostToDevice, tracing.DeviceToHost},
		tracing.Memset: {tracing.Fill},
		tracing.Memory: {tracing.Allocate, tracing.Free},
		tracing.Module: {tracing.Load, tracing.Unload},
		tracing.Graph:  {tracing.Instantiate},
	} {
		for _, operation := range wanted {
			if !slices.Contains(s.Info().Gaps, domain) {
				assert.Equal(t, 1, operations[fmt.Sprint(domain, ":", operation)], "%s:%s", domain, operation)
			}
		}
	}
	waits := trace.In(tracing.Sync)
	require.NotEmpty(t, waits)
	last := waits[len(waits)-1]
	assert.Equal(t, tracing.WaitStream, last.Operation)
	assert.Equal(t, q.Thread(), last.Thread)
	if s.Info().Vendor == tracing.CUDA {
		assert.Equal(t, k.Stream, last.Stream)
	}
	memory := trace.In(tracing.Memory)
	require.Len(t, memory, 2)
	assert.NotZero(t, memory[0].Address)
	assert.Equal(t, memory[0].Address, memory[1].Address)
}

func (s suite) filter(t *testing.T) {
	q := s.queue(t)
	work := func() {
		q.Launch(1, 1, 0)
		q.Transfer(LargeCopy)
		q.Mark("unwanted")
	}
	allocate, free := fmt.Sprint(s.Calls, ":", s.AllocateCall), fmt.Sprint(s.Calls, ":", s.FreeCall)
	assert.Equal(t, map[string]int{allocate: 1}, Operations(s.record(t, allocate, work).Events))
	assert.Equal(t, map[string]int{free: 1}, Operations(s.record(t, fmt.Sprint(s.Calls, ",", free), work).Events))
	assert.Equal(t, map[string]int{"memory:free": 1}, Operations(s.record(t, "memory:free", work).Events))
	assert.Equal(t, map[string]int{"sync:wait_stream": 1}, Operations(s.record(t, "sync", q.Synchronize).Events))
	assert.Len(t, s.record(t, fmt.Sprint("sync,", s.Calls, ":*StreamSynchronize"), q.Synchronize).Events, 2)

	all := s.record(t, string(s.Calls), work)
	assert.Len(t, all.In(s.Calls), len(all.Events))
	assert.Subset(t, Operations(all.Events), map[string]int{
		allocate: 1, free: 1, fmt.Sprint(s.Calls, ":", s.LaunchCall): 1,
	})

	copies := s.record(t, "copy:device_to_host", work)
	assert.Equal(t, map[string]int{"copy:device_to_host": 1},
		Operations(copies.In(tracing.Copy, tracing.Kernel, tracing.Memset)))
}

func (s suite) markers(t *testing.T) {
	q := s.queue(t)
	q.Push("from before")
	trace := s.record(t, "marker", func() {
		q.Pop()
		q.Push("outer")
		q.Push("inner \"é\"")
		q.Mark("here")
		q.Pop()
		q.Pop()
		q.Push("left open")
	})
	q.Pop()
	byName := map[string]tracing.Event{}
	for _, e := range trace.Events {
		assert.Equal(t, q.Thread(), e.Thread)
		byName[e.Name] = e
	}
	require.Equal(t, map[string]int{"marker:range": 3, "marker:mark": 1}, Operations(trace.Events), "%+v", trace.Events)
	outer, inner, mark := byName["outer"], byName["inner \"é\""], byName["here"]
	assert.IsNonDecreasing(t, []int64{outer.Start, inner.Start, mark.Start, mark.End, inner.End, outer.End})
	assert.Zero(t, outer.Flags&tracing.Unfinished)
	assert.NotZero(t, byName["left open"].Flags&tracing.Unfinished)

	marks := s.record(t, "marker:mark", func() {
		q.Push("range")
		q.Mark("mark")
		q.Pop()
	})
	assert.Equal(t, map[string]int{"marker:mark": 1}, Operations(marks.Events))
}

func (s suite) failedAndCapturedLaunches(t *testing.T) {
	q := s.queue(t)
	trace := s.record(t, "kernel", func() {
		q.Launch(1, 5000, 0)
		require.Error(t, q.Err())
		q.Capture(3)
		q.Launch(1, 1, 0)
	})
	assert.Len(t, trace.In(tracing.Kernel), 1)
	var failed, captured int
	for _, launch := range Launches(trace) {
		if launch.Result != 0 {
			failed++
		}
		if launch.Flags&tracing.Captured != 0 {
			captured++
		}
	}
	assert.Equal(t, 1, failed)
	assert.True(t, captured == 3 || s.Terse, "%d captured", captured)
}

func (s suite) callbacks(t *testing.T) {
	q := s.queue(t)
	var heard []tracing.Call // unguarded: the race detector sees that only this goroutine appends
	trace := Record(t, s.Profiler, profiler.Config{
		Trace:  Filter(t, "kernel"),
		Calls:  Filter(t, fmt.Sprint(s.Calls, ":", s.LaunchCall, ",marker")),
		OnCall: func(c tracing.Call) { heard = append(heard, c) },
	}, func() {
		q.Push("range")
		q.Launch(1, 1, 0)
		require.Len(t, heard, 3, "callbacks are synchronous")
		q.Transfer(LargeCopy)
		q.Mark("mark")
		q.Pop()
	})
	q.Launch(1, 1, 0)

	var got []string
	for _, c := range heard {
		assert.Equal(t, q.Thread(), c.Thread)
		got = append(got, fmt.Sprint(c.Domain, ":", c.Operation, " ", c.Phase))
	}
	launch := fmt.Sprint(s.Calls, ":", s.LaunchCall)
	require.Equal(t, []string{"marker:range enter", launch + " enter", launch + " exit", "marker:mark instant",
		"marker:range exit"}, got)
	assert.Equal(t, "range", heard[0].Name)
	assert.True(t, heard[1].Name == EmptyKernel || s.Terse, "%+v", heard[1])
	assert.Equal(t, "mark", heard[3].Name)
	kernel := trace.KernelsByStart()[0]
	assert.Equal(t, kernel.Correlation, heard[1].Correlation)
	assert.LessOrEqual(t, heard[1].Time, kernel.Start)
	assert.Empty(t, trace.In(tracing.Marker), "each delivery has its own filter")
}
