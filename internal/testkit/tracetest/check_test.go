package tracetest_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// failures is a tracetest.T that keeps its messages.
type failures []string

func (*failures) Helper()                             {}
func (f *failures) Errorf(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }
func (f *failures) Fatalf(format string, args ...any) { f.Errorf(format, args...) }

type recording struct {
	first, second tracing.Batch
	stats         tracing.Stats
}

// sound returns a recording whose kernel is reported before its launch.
func sound() recording {
	return recording{
		first: tracing.Batch{
			Processes: []tracing.Process{{ID: 7}}, Devices: []tracing.Device{{Process: 7}}, Watermark: 100,
			Events: []tracing.Event{{Domain: tracing.Kernel, Start: 150, End: 160, Correlation: 1, Process: 7,
				Flags:    tracing.HasDevice,
				Counters: []tracing.CounterValue{{Name: "a"}, {Name: "b", Rate: true}}}},
		},
		second: tracing.Batch{
			Watermark: 200,
			Events: []tracing.Event{
				{Domain: tracing.Driver, Start: 100, End: 140, Correlation: 1, Process: 7, Flags: tracing.Launch},
			},
		},
		stats: tracing.Stats{
			Events: 2, Domains: map[tracing.Domain]tracing.DomainStats{
				tracing.Kernel: {Events: 1}, tracing.Driver: {Events: 1},
			},
		},
	}
}

func (r recording) check() string {
	var trace tracetest.Trace
	var f failures
	trace.Add(&r.first)
	trace.Add(&r.second)
	trace.Check(&f, r.stats)
	return strings.Join(f, "\n")
}

func TestCheckPassesWhatIsSound(t *testing.T) {
	r := sound()
	assert.Empty(t, r.check())
	r.second.Events[0].Start, r.stats.Lost.Late = 99, 1
	assert.Empty(t, r.check())
}

func TestCheckFindsEachFault(t *testing.T) {
	for want, spoil := range map[string]func(*recording){
		"runs from 150 to 149": func(r *recording) { r.first.Events[0].End = 149 },
		"runs from 0 to 160":   func(r *recording) { r.first.Events[0].Start = 0 },
		"has no domain":        func(r *recording) { r.first.Events[0].Domain = "" },
		"the process of event 0": func(r *recording) {
			r.first.Processes, r.second.Processes = nil, r.first.Processes
		},
		"the device of event 0":         func(r *recording) { r.first.Events[0].Device = 1 },
		"belongs to process 8":          func(r *recording) { r.first.Devices[0].Process = 8 },
		"invalid trace: process 7 is":   func(r *recording) { r.second.Processes = r.first.Processes },
		"device 0 of process 7 is":      func(r *recording) { r.second.Devices = r.first.Devices },
		"watermark back":                func(r *recording) { r.second.Watermark = 99 },
		"batch 1 takes the losses back": func(r *recording) { r.first.Lost.Dropped = 1 },
		"Stats takes the losses back":   func(r *recording) { r.second.Lost.Dropped = 1 },
		"Lost.Late is 0":                func(r *recording) { r.second.Events[0].Start = 99 },
		"Lost.Late is 1":                func(r *recording) { r.stats.Lost.Late = 1 },
		"Stats counts 3":                func(r *recording) { r.stats.Events = 3 },
		"domain kernel has 1 events":    func(r *recording) { delete(r.stats.Domains, tracing.Kernel) },
		"domain copy has 0 events": func(r *recording) {
			r.stats.Domains[tracing.Copy] = tracing.DomainStats{Events: 1}
		},
		"more than the whole": func(r *recording) {
			r.stats.Domains[tracing.Copy] = tracing.DomainStats{Untimed: 1}
		},
		"1 ns before its launch":  func(r *recording) { r.first.Events[0].Start = 99 },
		"a second launch":         func(r *recording) { r.second.Events = append(r.second.Events, r.second.Events[0]) },
		"distorted and no kernel": func(r *recording) { r.second.Events[0].Flags |= tracing.Distorted },
		"a sample of no device":   func(r *recording) { r.second.Events[0].Domain = tracing.Sample },
		"without a name":          func(r *recording) { r.first.Events[0].Counters = []tracing.CounterValue{{}} },
		"or a finite value":       func(r *recording) { r.first.Events[0].Counters[0].Value = math.NaN() },
		"the counter a twice":     func(r *recording) { r.first.Events[0].Counters[1].Name = "a" },
		"whether a is a rate": func(r *recording) {
			r.second.Events[0].Counters = []tracing.CounterValue{{Name: "a", Rate: true}}
		},
		"more faults": func(r *recording) { r.first.Events = make([]tracing.Event, 1000) },
	} {
		r := sound()
		spoil(&r)
		assert.Contains(t, r.check(), want)
	}
}

func TestCheckFindsEachFaultOfAPCSample(t *testing.T) {
	check := func(spoil func(*tracing.Event)) string {
		w := tracetest.Workload{Launches: 4, Threads: 1, Kernels: 4, PCSampling: &tracing.PCSampling{Serialize: true}}
		batch := w.Batches()[0]
		spoil(&batch.Events[slices.IndexFunc(batch.Events, func(e tracing.Event) bool {
			return e.Domain == tracing.PCSample
		})])
		var f failures
		tracetest.Read(&f, bytes.NewReader(tracetest.Encode(t, w.Header(), tracing.Stats{}, batch)))
		return strings.Join(f, "\n")
	}
	assert.Empty(t, check(func(*tracing.Event) {}))
	const counts, place = "whole positive counts", "either file and line or no_line"
	for _, c := range []struct {
		want  string
		spoil func(*tracing.Event)
	}{
		{"unknown operation", func(e *tracing.Event) { e.Operation = tracing.Execute }},
		{"that lasts", func(e *tracing.Event) { e.End++ }},
		{"of no device", func(e *tracing.Event) { e.Flags = 0 }},
		{counts, func(e *tracing.Event) { e.Counters = nil }},
		{counts, func(e *tracing.Event) { e.Counters[0].Value = 0 }},
		{counts, func(e *tracing.Event) { e.Counters[0].Value = 1.5 }},
		{place, func(e *tracing.Event) { e.Fields = nil }},
		{place, func(e *tracing.Event) { e.Fields = []tracing.Field{e.Fields[0], {Name: "no_line", Text: "why"}} }},
		{place, func(e *tracing.Event) { e.Fields = append(e.Fields, tracing.Field{Name: "no_line", Text: "why"}) }},
	} {
		assert.Contains(t, check(c.spoil), c.want)
	}
}

func TestOnlyReadPartialTakesACutFile(t *testing.T) {
	r := sound()
	file := tracetest.Encode(t, tracing.Header{}, r.stats, r.first, r.second)
	cut := file[:len(file)-1]
	assert.Equal(t, r.first.Events, tracetest.ReadPartial(t, bytes.NewReader(cut)).Events[:1])
	var f failures
	tracetest.Read(&f, bytes.NewReader(cut))
	assert.Contains(t, strings.Join(f, "\n"), "incomplete trace")
}

func TestAddCopies(t *testing.T) {
	batch := tracing.Batch{Events: []tracing.Event{{Fields: []tracing.Field{{Value: 1}}}}}
	var trace tracetest.Trace
	trace.Add(&batch)
	batch.Events[0].Fields[0].Value = 2
	assert.EqualValues(t, 1, trace.Events[0].Fields[0].Value)
}
