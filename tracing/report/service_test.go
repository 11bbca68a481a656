package report_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/perfetto"
	"github.com/gpuprof/gpuprof/tracing/pprof"
	"github.com/gpuprof/gpuprof/tracing/report"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

func compact(text string) string { return strings.Join(strings.Fields(text), "") }

// allocations has a peak of 3,000 bytes and ends with 2,500. Its records are out of order.
func allocations() []tracing.Event {
	change := func(operation tracing.Operation, time int64, address, bytes uint64) tracing.Event {
		return tracing.Event{
			Domain: tracing.Memory, Operation: operation, Start: time, End: time, Address: address, Bytes: bytes,
			Flags: tracing.HasDevice,
		}
	}
	return []tracing.Event{
		change(tracing.Allocate, 400, 1, 500), change(tracing.Free, 300, 1, 0), change(tracing.Free, 50, 9, 7000),
		change(tracing.Allocate, 100, 1, 1000), change(tracing.Allocate, 200, 2, 2000),
	}
}

func TestMemory(t *testing.T) {
	json := func(events []tracing.Event, o report.Options) string {
		o.Format = report.JSON
		return compact(write(t, events, o))
	}
	assert.Contains(t, json(allocations(), report.Options{}), `"memory":{"peak_bytes":3000,"end_bytes":2500}`)
	assert.Contains(t, json(allocations(), report.Options{From: 350}), `"memory":{"peak_bytes":2500,"end_bytes":2500}`)
	assert.Contains(t, json(allocations(), report.Options{To: 150}), `"memory":{"peak_bytes":1000,"end_bytes":1000}`)
	assert.Contains(t, json(nil, report.Options{}), `"memory":{"peak_bytes":null,"end_bytes":null}`)
	assert.Contains(t, write(t, allocations(), report.Options{}), "Memory:   2.93 KiB at most and 2.44 KiB at the end")
	assert.Contains(t, write(t, allocations(), report.Options{Format: report.HTML}), `"peak":3000,"end":2500`)
}

func traceOf(t *testing.T, filter string, events []tracing.Event) tracing.Reader {
	var file bytes.Buffer
	w, err := tracefile.NewWriter(&file, tracing.Header{Filter: filter})
	require.NoError(t, err)
	require.NoError(t, w.Write(&tracing.Batch{Events: events}))
	require.NoError(t, w.Close(tracing.Stats{}))
	r, err := tracefile.NewReader(&file)
	require.NoError(t, err)
	return r
}

func TestExportsOfMemoryAndWaits(t *testing.T) {
	events := append(allocations(), tracing.Event{Domain: tracing.Sync, Operation: tracing.WaitStream, End: 70})
	values := func(export func(io.Writer, tracing.Reader) error) []int64 {
		var file bytes.Buffer
		require.NoError(t, export(&file, traceOf(t, "memory,sync", events)))
		p, err := profile.Parse(&file)
		require.NoError(t, err)
		require.Len(t, p.Sample, 1)
		return p.Sample[0].Value
	}
	assert.Equal(t, []int64{3, 3500, 2, 2500}, values(pprof.WriteHeap))
	assert.Equal(t, []int64{1, 70}, values(pprof.WriteBlock))
	assert.ErrorContains(t, pprof.WriteHeap(io.Discard, traceOf(t, "memory:allocate", events)),
		"lacks allocations or frees")

	var timeline bytes.Buffer
	w, err := perfetto.NewWriter(&timeline, tracing.Header{})
	require.NoError(t, err)
	require.NoError(t, w.Write(&tracing.Batch{Events: events}))
	require.NoError(t, w.Close(tracing.Stats{}))
	assert.Contains(t, timeline.String(), "GPU 0 device memory in use")
}

func TestLabels(t *testing.T) {
	kernel := func(start, end int64, key, value string) tracing.Event {
		origin := &tracing.Origin{Labels: []tracing.Label{{Key: key, Value: value}}}
		return tracing.Event{Domain: tracing.Kernel, Name: "k", Start: start, End: end, Origin: origin}
	}
	events := []tracing.Event{
		kernel(0, 1000, tracing.BatchKey+".1", "45 request=1&tenant=a\n45 request=2&tenant=a\n10 request=3&tenant=b"),
		kernel(2000, 2050, "tenant", "b"), kernel(3000, 3007, "route", "/"),
	}
	summary, err := report.Write(io.Discard, traceOf(t, "", events), report.Options{By: report.ByLabel("tenant")})
	require.NoError(t, err)
	totals := map[string]int64{}
	for _, row := range summary.Rows {
		totals[row.Name] = int64(row.Total)
	}
	assert.Equal(t, map[string]int64{"a": 900, "b": 150, "(no label)": 7}, totals)

	o := report.Options{Labels: []tracing.Label{{Key: "tenant", Value: "b"}}, Format: report.JSON}
	text := compact(write(t, events, o))
	assert.Contains(t, text, `"kernels":2,"kernel_ns":1050`)
	assert.Contains(t, text, `"gaps":[]`)
	o.Labels = append(o.Labels, tracing.Label{Key: "request", Value: "1"})
	assert.Contains(t, compact(write(t, events, o)), `"kernels":0`, "no one request has both")
	assert.Error(t, report.Options{By: report.ByLabel("")}.Check())
}
