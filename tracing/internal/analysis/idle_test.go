package analysis_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/idle"
)

const us = time.Microsecond

// idleOf returns the microseconds of each cause and line.
func idleOf(t *testing.T, s *tracetest.Script) map[string]int64 {
	r := reportOf(t, analysis.Options{}, tracing.Header{}, s.Events...)
	parts := map[string]int64{}
	for _, p := range r.Idle.Parts {
		key := []byte(p.Key)
		if p.Before {
			key = append(key, " before"...)
		}
		if p.Location != nil {
			key = fmt.Append(key, " ", p.Line)
		}
		parts[string(key)] = p.Time.Microseconds()
	}
	assert.Equal(t, r.Devices[0].Span-r.Devices[0].Busy, r.Idle.Total)
	return parts
}

func TestEachCauseOfIdleTime(t *testing.T) {
	for name, c := range map[string]struct {
		script func(*tracetest.Script)
		want   map[string]int64
	}{
		"launches that are slower than their kernels": {func(s *tracetest.Script) {
			s.Kernel(1, "k", 2*us).Compute(30*us).Kernel(2, "k", 2*us)
		}, map[string]int64{"launch before 2": 33}},
		"a pause with no samples": {func(s *tracetest.Script) {
			s.Kernel(1, "k", 1000*us).Compute(3000*us).Kernel(2, "k", us)
		}, map[string]int64{"host before 2": 1999, "launch before 2": 6}},
		"a pause on two lines": {func(s *tracetest.Script) {
			s.Kernel(1, "k", us).Compute(2*us).Sampled(7, 30_000*us).Sampled(8, 10_000*us).Kernel(2, "k", us)
		}, map[string]int64{"host 7": 30_000, "host 8": 10_000, "launch before 2": 6}},
		"a pause whose first sample comes soon": {func(s *tracetest.Script) {
			s.Kernel(1, "k", us).Compute(2*us).Sampled(7, 10_000*us)
			s.Events[len(s.Events)-1].Start += int64(9000 * us)
			s.Sampled(8, 10_000*us).Kernel(2, "k", us)
		}, map[string]int64{"host 7": 10_000, "host 8": 10_000, "launch before 2": 6}},
		"a wait that cost the host its lead": {func(s *tracetest.Script) {
			s.Kernel(1, "k", 999*us).Wait(5).Compute(3000*us).Kernel(2, "k", us)
		}, map[string]int64{"synchronisation 5": 1003, "host before 2": 2000, "launch before 2": 6}},
		"the same wait, seen only by its copy": {func(s *tracetest.Script) {
			s.Kernel(1, "k", 999*us).Item(5).Compute(500*us).Kernel(2, "k", us)
		}, map[string]int64{"synchronisation 5": 509}},
		"a wait that the recording lacks": {func(s *tracetest.Script) {
			s.NoWaits = true
			s.Kernel(1, "k", 999*us).Wait(5).Kernel(2, "k", us)
		}, map[string]int64{"launch before 2": 9}},
		"another thread's wait": {func(s *tracetest.Script) {
			s.Kernel(1, "k", 999*us).Wait(5).Kernel(2, "k", us)
			s.Events[2].Thread++
		}, map[string]int64{"launch before 2": 9}},
		"a pageable copy": {func(s *tracetest.Script) {
			s.Kernel(1, "k", us).Upload(3, 1<<20, 100*us)
		}, map[string]int64{"pageable_copy 3": 48}},
		"work that was queued long before": {func(s *tracetest.Script) {
			s.Kernel(1, "k", 100*us).Stall(5000*us).Kernel(2, "k", us).Stall(70 * us)
			s.Stream++
			s.Kernel(3, "k", us)
		}, map[string]int64{"queued before 2": 5000, "other_stream before 3": 70}},
		"a late launch that overtakes queued work": {func(s *tracetest.Script) {
			s.Kernel(1, "k", 100*us).Compute(4000*us).Kernel(2, "k", us).Kernel(3, "k", us)
			s.Events[4].Start, s.Events[4].End = 10_000, 15_000
		}, map[string]int64{"queued before 2": 3905, "queued before 3": 4}},
		"a launch that the recording lacks": {func(s *tracetest.Script) {
			s.Kernel(1, "k", us).Compute(996*us).Kernel(2, "k", us)
			s.Events[2].Correlation = 0
		}, map[string]int64{"unknown before 2": 1000}},
	} {
		s := new(tracetest.Script)
		c.script(s)
		assert.Equal(t, c.want, idleOf(t, s), name)
	}
}

func TestIdleTimeAddsUpExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := new(tracetest.Script)
		for range rapid.IntRange(1, 60).Draw(t, "actions") {
			line := rapid.IntRange(1, 3).Draw(t, "line")
			took := time.Duration(rapid.Int64Range(1, 3e7).Draw(t, "time"))
			rapid.SampledFrom([]func(){
				func() { s.Kernel(line, "k", took) }, func() { s.Compute(took) }, func() { s.Sampled(line, took) },
				func() { s.Wait(line) }, func() { s.Item(line) }, func() { s.Upload(line, 1<<20, took) },
				func() { s.Stall(took) }, func() { s.Stream++ },
			}).Draw(t, "action")()
		}
		s.Kernel(1, "k", us)
		for i := range s.Events { // Clocks differ, and streams overlap.
			shift := rapid.SampledFrom([]int64{0, 0, 0, 1, 30_000, 2e6}).Draw(t, "shift")
			s.Events[i].Start += shift
			s.Events[i].End += shift
		}
		var given int64
		b, parts := analysis.NewBuilder(analysis.ByKernel, ""), analysis.New(tracing.Header{}, analysis.Options{
			OnIdle: func(p *idle.Part) {
				require.Less(t, p.Start, p.End)
				given += p.End - p.Start
			},
		})
		b.SetLimits(rapid.IntRange(1, 200).Draw(t, "flush"), math.MaxInt)
		parts.SetLimits(1, math.MaxInt)
		for i := range s.Events {
			watermark := int64(math.MaxInt64)
			for _, e := range s.Events[i:] {
				watermark = min(watermark, e.Start)
			}
			batch := &tracing.Batch{Events: s.Events[i : i+1], Watermark: watermark}
			if i == 0 { // so that no work seems to wait behind earlier work
				batch.Intervals = []tracing.Interval{{End: tracing.Ongoing, Initial: true}}
			}
			require.NoError(t, b.Write(batch))
			require.NoError(t, parts.Write(batch))
		}
		parts.Close(tracing.Stats{})
		b.Close(tracing.Stats{})
		r := b.Report()
		assert.Equal(t, r.Devices[0].Span-r.Devices[0].Busy, r.Idle.Total)
		assert.EqualValues(t, r.Idle.Total, given)
	})
}

func TestAPauseKeepsItsSamplesThroughFlushes(t *testing.T) {
	s := new(tracetest.Script).Kernel(1, "k", us).Sampled(7, time.Second).Kernel(2, "k", us)
	b := analysis.NewBuilder(analysis.ByKernel, "")
	b.SetLimits(1, math.MaxInt)
	for i, e := range s.Events {
		require.NoError(t, b.Write(&tracing.Batch{Events: s.Events[i : i+1], Watermark: e.Start}))
	}
	b.Close(tracing.Stats{})
	assert.Contains(t, table(t, b.Report()), "1.00 s  100.0%  the host was busy at train.py:7\n")
}

// callsFirst returns a process's launches of some kernels, each after a pause, with all calls before all work.
func callsFirst(process uint32, start int64, kernels int) []tracing.Event {
	s := &tracetest.Script{Process: process, Host: start}
	for range kernels {
		s.Kernel(1, "k", us).Compute(10 * us)
	}
	slices.SortStableFunc(s.Events, func(a, b tracing.Event) int { return strings.Compare(a.Name, b.Name) })
	return s.Events
}

func TestALateProcessGetsItsShareOfTheRoomForLaunches(t *testing.T) {
	var events []tracing.Event
	for process := range uint32(8) {
		for _, id := range []uint64{1, 1 + 1<<20} { // These want a table of the largest size.
			events = append(events, tracing.Event{
				Domain: tracing.Runtime, Operation: "cudaLaunchKernel", Flags: tracing.Launch, End: 1,
				Process: process + 1, Correlation: id,
			})
		}
	}
	parts := idleOf(t, &tracetest.Script{Events: append(events, callsFirst(9, 1000, 101)...)})
	assert.Equal(t, map[string]int64{"launch before 1": 1400}, parts)
}

func TestAGraphsLaunchIsKeptForItsLaterWork(t *testing.T) {
	s := new(tracetest.Script).Kernel(1, "first node", us)
	s.Events[0].Operation = "cudaGraphLaunch"
	node := s.Events[1]
	for range 5000 {
		s.Kernel(2, "k", us)
	}
	node.Start, node.End = s.GPU+1e6, s.GPU+2e6
	s.Events = append(s.Events, node)
	assert.EqualValues(t, 1000, idleOf(t, s)["queued before 1"])
}

func TestFlushesChangeNoStepOrFinding(t *testing.T) {
	s, ends := new(tracetest.Script), make([]int64, 4)
	for range 20 {
		start := s.Sampled(5, 50*time.Millisecond).Host
		for device := range ends {
			s.Device, s.GPU = uint32(device), ends[device]
			ends[device] = s.Kernel(1, "a", 9000*us).Kernel(2, "b", 11000*us).GPU
		}
		s.Events = append(s.Events, tracing.Event{
			Domain: tracing.Marker, Operation: tracing.Range, Name: "ProfilerStep#1", Start: start, End: s.Host,
		})
	}
	slices.SortStableFunc(s.Events, func(a, b tracing.Event) int { return cmp.Compare(a.Start, b.Start) })
	report := func(flush int, step string) *analysis.Report {
		b := analysis.New(tracing.Header{}, analysis.Options{By: analysis.ByKernel, Step: step})
		b.SetLimits(flush, math.MaxInt)
		for i, e := range s.Events {
			require.NoError(t, b.Write(&tracing.Batch{Events: s.Events[i : i+1], Watermark: e.Start}))
		}
		b.Close(tracing.Stats{})
		return b.Report()
	}
	assert.InEpsilon(t, 20*time.Millisecond, *report(1, "").Steps.Median, 0.01)
	whole := report(math.MaxInt, "ProfilerStep")
	require.Len(t, whole.Findings, 1)
	assert.Equal(t, whole.Diagnosis, report(1, "ProfilerStep").Diagnosis)
}
