//go:build cupti && linux && cgo

package collector_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti/collector"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// nvtxClient is a library that was compiled with NVIDIA's own NVTX.
func nvtxClient(t testing.TB) *loader.Library {
	client, err := loader.Open(gputest.Build(t, "nvtx", "libclient.so", "-isystem", sdktest.NVTXHeaders(t)))
	require.NoError(t, err)
	return client
}

func regionsByGrid(trace *tracetest.Trace) map[uint32]string {
	regions := map[uint32]string{}
	for _, k := range trace.In(tracing.Kernel) {
		regions[k.Grid[0]] = conformance.Regions(k.Origin)
	}
	return regions
}

func TestNVTX(t *testing.T) {
	cases := []struct {
		name    string
		regions map[uint32]string
		markers []string // in the order of their ends, each with its domain
	}{
		{
			"wide", map[uint32]string{1: "plain/é → 😀", 2: "plain/é → 😀/bad \ufffd", 3: "plain"},
			[]string{"range bad \ufffd", "range é → 😀", "mark mark", "range plain"},
		},
		{"registered", map[uint32]string{1: "narrow/wide", 2: ""}, []string{"range wide", "range narrow in library"}},
		{"crossed", map[uint32]string{1: "second/third", 2: "third"},
			[]string{"range first in a", "range second in b", "range third"}},
		{"started", map[uint32]string{1: ""}, []string{"range across threads", "range here in library"}},
		{"popped_with_payload", map[uint32]string{1: "ncclCommInitRankConfig", 2: ""},
			[]string{"range ncclCommInitRankConfig in NCCL"}},
		{
			"named_by_payload", map[uint32]string{1: "pointed to", 2: ""},
			[]string{"mark inside in library", "range inside in library", "range pointed to in library"},
		},
	}
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		client, launch := nvtxClient(t), loader.Loaded("libcuda.so.1").Proc("cuLaunchKernel")
		for _, c := range cases {
			trace := record(t, p, "", func() { client.Proc(c.name).Call(uintptr(launch), uintptr(q.empty)) })
			require.True(t, trace.Stats.Lost.Complete(), "%s: %+v", c.name, trace.Stats)
			assert.Equal(t, c.regions, regionsByGrid(trace), c.name)
			var markers []string
			for _, e := range trace.In(tracing.Marker) {
				assert.Zero(t, e.Flags&tracing.Unfinished, e.Name)
				assert.Equal(t, q.Thread(), e.Thread, e.Name)
				text := fmt.Sprint(e.Operation, " ", e.Name)
				for _, f := range e.Fields {
					text += " in " + f.Text
				}
				markers = append(markers, text)
			}
			assert.Equal(t, c.markers, markers, c.name)
		}
	})
}

func TestRangesFromBeforeARecordingAreRegions(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		q.Push("server")
		q.Push("first request")
		launch := func() { q.Launch(1, 1, 0) }
		assert.Equal(t, "server/first request", regionsByGrid(record(t, p, "", launch))[1])
		q.Pop()
		q.Push("second request")
		assert.Equal(t, "server/second request", regionsByGrid(record(t, p, "", launch))[1])
		assert.Empty(t, regionsByGrid(record(t, p, "kernel", launch))[1])

		trace := record(t, p, "", func() {
			q.Pop()
			launch()
		})
		q.Pop()
		assert.Equal(t, "server", regionsByGrid(trace)[1])
		assert.Empty(t, trace.In(tracing.Marker))
	})
}

// Markers yield to launches when the spool fills, and regions do not depend on them.
func TestAFloodOfRangesCostsNoKernel(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		const rounds, ranges = 20, 100_000
		p, q := setUp(t)
		flood := nvtxClient(t).Proc("push_and_pop")
		regions := map[string]int{}
		rec, err := p.Start(profiler.Config{OnBatch: func(b *tracing.Batch) {
			for _, e := range b.Events {
				if e.Domain == tracing.Kernel {
					regions[conformance.Regions(e.Origin)]++
				}
			}
		}})
		require.NoError(t, err)
		for range rounds {
			flood.Call(ranges)
			q.Push("after the flood")
			q.Launch(1, 1, 0)
			q.Pop()
		}
		stats, err := rec.Stop()
		require.NoError(t, err)
		kernels, markers := stats.Domains[tracing.Kernel], stats.Domains[tracing.Marker]
		assert.EqualValues(t, rounds, kernels.Events+kernels.Dropped, "only a slow OnBatch may drop any")
		assert.Equal(t, map[string]int{"after the flood": int(kernels.Events)}, regions)
		assert.EqualValues(t, rounds*(ranges+1), markers.Events+markers.Dropped)
	})
}

func TestRangesThatAreNeverPopped(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		const deepest, more = 1 << 14, 100
		p, q := setUp(t)
		trace := record(t, p, "", func() {
			q.Push("outer")
			for range deepest - 1 + more {
				q.Push("leaked")
			}
			q.Launch(1, 1, 0)
			for range deepest - 1 + more {
				q.Pop()
			}
			q.Launch(2, 1, 0)
			q.Pop()
		})
		regions := regionsByGrid(trace)
		assert.True(t, strings.HasPrefix(regions[1], "outer/leaked/leaked/"))
		assert.Equal(t, "outer", regions[2])
		assert.Equal(t, tracing.DomainStats{Events: deepest, Dropped: more}, trace.Stats.Domains[tracing.Marker])
	})
}

func TestRegisteredStringsAreBounded(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		setUp(t)
		client := nvtxClient(t)
		before := uint32(double.Proc("double_heap").Call())
		last := client.Proc("register_many").Call(40_000)
		assert.Less(t, uint32(double.Proc("double_heap").Call())-before, uint32(70<<20))
		assert.Contains(t, loader.String(last), "too many")
	}, gputest.ExactHeap)
}

func TestRangesBetweenRecordingsStayInTheirThread(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		_, err := profiler.Open(profiler.Options{WatchCaptures: true})
		require.NoError(t, err)
		flood := nvtxClient(t).Proc("push_and_pop")
		assert.Zero(t, collector.SpooledBy(func() { flood.Call(1000) }))
	})
}

// BenchmarkNVTX is the cost of a push and a pop.
func BenchmarkNVTX(b *testing.B) {
	gputest.NeedGPU(b)
	p, err := profiler.Open(profiler.Options{WatchCaptures: true})
	require.NoError(b, err)
	pushAndPop := nvtxClient(b).Proc("push_and_pop")
	b.Run("idle", func(b *testing.B) { pushAndPop.Call(uintptr(b.N)) })
	b.Run("recording", func(b *testing.B) {
		rec, err := p.Start(profiler.Config{Output: io.Discard})
		require.NoError(b, err)
		b.ResetTimer()
		pushAndPop.Call(uintptr(b.N))
		b.StopTimer()
		_, err = rec.Stop()
		require.NoError(b, err)
	})
}
