// Package tracetest holds the validator that every test of a recording uses,
// and synthetic recordings for tests and benchmarks.
package tracetest

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// T is the part of [testing.TB] that this package uses.
type T interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Trace is a whole recording in memory. To check one that is not in a file,
// give its batches to Add, starting from the zero Trace, and then call Check.
type Trace struct {
	Header    tracing.Header
	Processes []tracing.Process
	Devices   []tracing.Device
	Intervals []tracing.Interval
	Exits     []tracing.ProcessExit
	// Events, CodeObjects and ThreadTraces are in the order of their delivery.
	Events       []tracing.Event
	CodeObjects  []tracing.CodeObject
	ThreadTraces []tracing.ThreadTraceData
	Stats        tracing.Stats
	// Incomplete is the reader's error for a file that is cut or damaged.
	Incomplete error

	batches []batchEnd
}

// batchEnd is the state of a Trace after one batch.
type batchEnd struct {
	processes, devices, events int
	watermark                  int64
	lost                       tracing.Loss
}

// Read reads a trace file, which must have its end mark, and checks it as
// [Trace.Check] does.
func Read(t T, r io.Reader) Trace {
	t.Helper()
	trace := ReadPartial(t, r)
	if trace.Incomplete != nil {
		t.Fatalf("read the trace: %v", trace.Incomplete)
	}
	return trace
}

// ReadPartial is Read for a file that may be cut or damaged after its header.
func ReadPartial(t T, r io.Reader) Trace {
	t.Helper()
	reader, err := tracefile.NewReader(r)
	if err != nil {
		t.Fatalf("open the trace: %v", err)
	}
	trace := Trace{Header: reader.Header()}
	batch, err := reader.Next()
	for ; err == nil; batch, err = reader.Next() {
		trace.Add(batch)
	}
	if errors.Is(err, tracefile.ErrIncomplete) {
		trace.Incomplete = err
	} else if err != io.EOF {
		t.Fatalf("read the trace: %v", err)
	}
	trace.Check(t, reader.Stats())
	return trace
}

// Add appends a copy of a batch, deep but for Data, origins and Counters, which
// are never reused. It checks nothing, so any goroutine may call it, one at a time.
func (tr *Trace) Add(b *tracing.Batch) {
	tr.Processes = append(tr.Processes, b.Processes...)
	tr.Devices = append(tr.Devices, b.Devices...)
	tr.Intervals = append(tr.Intervals, b.Intervals...)
	tr.Exits = append(tr.Exits, b.Exits...)
	tr.CodeObjects = append(tr.CodeObjects, b.CodeObjects...)
	tr.ThreadTraces = append(tr.ThreadTraces, b.ThreadTraces...)
	for _, e := range b.Events {
		e.Fields = append([]tracing.Field(nil), e.Fields...)
		tr.Events = append(tr.Events, e)
	}
	tr.batches = append(tr.batches, batchEnd{len(tr.Processes), len(tr.Devices), len(tr.Events), b.Watermark, b.Lost})
}

// In returns the events of the given domains, in the order of their delivery.
func (tr *Trace) In(domains ...tracing.Domain) []tracing.Event {
	var events []tracing.Event
	for i := range tr.Events {
		if slices.Contains(domains, tr.Events[i].Domain) {
			events = append(events, tr.Events[i])
		}
	}
	return events
}

// KernelsByStart returns the kernels in the order in which they ran, which need not be that of their delivery.
func (tr *Trace) KernelsByStart() []tracing.Event {
	kernels := tr.In(tracing.Kernel)
	slices.SortStableFunc(kernels, func(a, b tracing.Event) int { return cmp.Compare(a.Start, b.Start) })
	return kernels
}

// Encode returns the trace file that holds batches. Its end mark has stats,
// with the counts of events filled in.
func Encode(t T, h tracing.Header, stats tracing.Stats, batches ...tracing.Batch) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := tracefile.NewWriter(&file, h)
	if err != nil {
		t.Fatalf("write the header: %v", err)
	}
	given := stats.Domains
	stats.Events, stats.Domains = 0, map[tracing.Domain]tracing.DomainStats{}
	for domain, share := range given {
		share.Events = 0
		stats.Domains[domain] = share
	}
	for i := range batches {
		if err := w.Write(&batches[i]); err != nil {
			t.Fatalf("write batch %d: %v", i, err)
		}
		for _, e := range batches[i].Events {
			share := stats.Domains[e.Domain]
			share.Events++
			stats.Domains[e.Domain] = share
			stats.Events++
		}
	}
	if err := w.Close(stats); err != nil {
		t.Fatalf("write the end mark: %v", err)
	}
	return file.Bytes()
}

// NewReader returns a reader of a recording that consists of the given events.
func NewReader(h tracing.Header, events []tracing.Event) tracing.Reader {
	return &reader{header: h, batch: &tracing.Batch{Events: events}}
}

type reader struct {
	header tracing.Header
	batch  *tracing.Batch // nil once it has been read
}

func (r *reader) Header() tracing.Header { return r.header }
func (r *reader) Stats() tracing.Stats   { return tracing.Stats{} }

func (r *reader) Next() (*tracing.Batch, error) {
	batch := r.batch
	if batch == nil {
		return nil, io.EOF
	}
	r.batch = nil
	return batch, nil
}
