package ingest

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/spill"
	"github.com/gpuprof/gpuprof/tracing/internal/quota"
)

const batchEvents = 1 << 10

// Reader is a tracing.Reader for a finished Trace. Its first Next does the sorting.
type Reader struct {
	trace    *Trace
	regions  *regions
	launches *launches
	sorted   spill.Sorter
	ahead    Record
	more     bool // whether ahead is a record
	err      error

	batch     tracing.Batch
	fields    []tracing.Field
	counters  map[Text]int // indexes in the last event's
	described map[[2]uint32]bool
	counts    map[tracing.Domain]uint64
	quota     quota.Counter
}

// NewReader takes over t.
func NewReader(t *Trace) *Reader {
	return &Reader{
		trace: t, counters: map[Text]int{}, described: map[[2]uint32]bool{}, counts: map[tracing.Domain]uint64{},
	}
}

// Header has a zero Wall where the file does not tell the date.
func (r *Reader) Header() tracing.Header {
	t := r.trace
	h := tracing.Header{Host: t.Host, Start: int64(t.Base + t.first)}
	if t.Unix && t.timed {
		h.Wall = time.Unix(0, h.Start).UTC()
	}
	if t.Part != nil {
		h.Part = r
	}
	return h
}

// Next returns the next events by their Start.
func (r *Reader) Next() (*tracing.Batch, error) {
	if r.err != nil {
		return nil, r.err
	}
	b := &r.batch
	b.Processes, b.Devices, b.Events, r.fields = b.Processes[:0], b.Devices[:0], b.Events[:0], r.fields[:0]
	if r.regions == nil {
		r.regions, r.launches = newRegions(r.trace), newLaunches(r.trace)
		r.err = arrange(r.trace, r.regions, r.launches, &r.sorted)
		if r.err != nil {
			r.sorted.Close()
			return nil, r.err
		}
		for _, p := range r.trace.Processes {
			b.Processes = append(b.Processes, p.Process)
		}
		b.Watermark = r.Header().Start
		r.more = next(&r.sorted, &r.ahead)
	} else if !r.more || r.trace.Err() != nil {
		r.err = cmp.Or(r.sorted.Err(), r.trace.Err(), r.trace.end())
		return nil, r.err
	}
	for n := 0; r.more && (n < batchEvents || r.ahead.Kind == Counter); n++ {
		if r.ahead.Kind == Counter {
			r.addCounter(&r.ahead)
		} else {
			r.addEvent(&r.ahead)
		}
		r.more = next(&r.sorted, &r.ahead)
		b.Watermark = int64(r.trace.Base + min(r.ahead.Start, r.trace.last))
	}
	if !r.more {
		r.launches.finish()
	}
	r.err = r.quota.Add(b)
	if r.err != nil {
		r.sorted.Close()
		return nil, r.err
	}
	b.Lost = tracing.Loss{Untimed: r.trace.stats.Lost.Untimed, Unknown: r.trace.LostEvents}
	return b, nil
}

func (r *Reader) addEvent(c *Record) {
	t := r.trace
	if c.Kind == Operator && c.Start > t.last {
		return
	}
	if c.Flags&tracing.Unfinished != 0 {
		c.End = max(c.Start, t.last)
	}
	if c.Kind.IsCall() {
		r.launches.follow(c)
	}
	r.batch.Events = append(r.batch.Events, tracing.Event{
		Domain: domains[c.Kind], Operation: tracing.Operation(t.String(c.Operation)), Name: t.String(c.Name),
		Start: int64(t.Base + c.Start), End: int64(t.Base + c.End), Correlation: c.Correlation,
		Process: t.Processes[c.Process].ID, Thread: c.Thread, Flags: c.Flags &^ ownFlags,
		Context: c.Context, Stream: c.Stream, Graph: c.Graph, Node: c.Node, Grid: c.Grid, Block: c.Block,
		Registers: c.Registers, SharedMemory: c.SharedMemory, Bytes: c.Value, Address: c.Address, Result: c.Result,
	})
	e := &r.batch.Events[len(r.batch.Events)-1]
	if c.Flags&tracing.HasDevice != 0 {
		e.Device = r.device(c)
	}
	waits := c.Kind.IsCall() && strings.HasSuffix(string(e.Operation), "Synchronize")
	if c.Flags&tracing.Launch != 0 || waits || c.Kind.isWork() || c.Kind == PCSample || c.Kind == Sample {
		e.Origin = r.regions.origin(c)
	}
	switch c.Kind {
	case Kernel, Counted:
		e.Operation = tracing.Execute
	case Copy:
		r.completeCopy(e, c)
	case Memset:
		e.Operation = tracing.Fill
	case Sample:
		e.Operation = tracing.ReadCounters
	case Range:
		e.Operation, e.Correlation = tracing.Range, 0
	case Operator:
		e.Operation, e.Correlation = tracing.Operator, 0
	case Marker:
		e.Correlation = 0
	case Native:
		e.Domain = tracing.Domain(t.String(c.Detail))
	case PCSample:
		r.completeSample(e, c)
	}
	r.counts[e.Domain]++
}

// completeCopy tells of pageable memory as gpuprof's own recordings do.
func (r *Reader) completeCopy(e *tracing.Event, c *Record) {
	if c.Flags&Pageable == 0 {
		return
	}
	side := "srcKind"
	if e.Operation == tracing.DeviceToHost {
		side = "dstKind"
	}
	r.fields = append(r.fields, tracing.Field{Name: side, Value: 1, Text: "CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE"})
	e.Fields = slices.Clip(r.fields[len(r.fields)-1:])
}

func (r *Reader) completeSample(e *tracing.Event, c *Record) {
	e.Counters = []tracing.CounterValue{{Name: string(e.Operation), Value: 1}}
	e.Operation, e.Bytes = tracing.Sampled, 0
	if e.Name == "" {
		e.Name = "(unknown kernel)"
		r.trace.Notice(tracing.NoticeDetailLost,
			"Some PC samples have no kernel: rocprofv3 names it, and in CSV its GPU, "+
				"only in the same run's kernel trace.")
	}
	if c.Flags&NotIssued != 0 {
		e.Operation = tracing.NotIssued
	}
	from, detail := len(r.fields), r.trace.String(c.Detail)
	if c.Value == 0 {
		r.fields = append(r.fields, tracing.Field{Name: stalls.NoLineField, Text: detail})
	} else {
		r.fields = append(r.fields, tracing.Field{Name: stalls.FileField, Text: detail},
			tracing.Field{Name: stalls.LineField, Value: int64(c.Value)})
	}
	e.Fields = slices.Clip(r.fields[from:])
}

// addCounter adds up the values of one name, which are those of a chip's units.
func (r *Reader) addCounter(c *Record) {
	e := &r.batch.Events[len(r.batch.Events)-1]
	if len(e.Counters) == 0 {
		clear(r.counters)
	}
	if e.Domain == tracing.Kernel {
		e.Flags |= tracing.Distorted
	}
	value := math.Float64frombits(c.Value)
	i, known := r.counters[c.Name]
	if known {
		value += e.Counters[i].Value
	}
	switch {
	case math.IsNaN(value) || math.IsInf(value, 0):
		r.trace.Notice(tracing.NoticeDetailLost, "Counter values that are not finite numbers are left out.")
	case known:
		e.Counters[i].Value = value
	case len(e.Counters) == MaxCounters:
		r.trace.Notice(tracing.NoticeDetailLost,
			fmt.Sprintf("An event's counters past the first %d are left out.", MaxCounters))
	default:
		r.counters[c.Name] = len(e.Counters)
		e.Counters = append(e.Counters, tracing.CounterValue{
			Name: r.trace.String(c.Name), Value: value, Rate: c.Flags&Rate != 0,
		})
	}
}

// device describes a device at its first use, and returns its ordinal.
func (r *Reader) device(c *Record) uint32 {
	p := &r.trace.Processes[c.Process]
	d, known := p.Devices[c.Device]
	if !known {
		d = p.Model
		d.Ordinal = uint32(c.Device)
	}
	if key := [2]uint32{p.ID, d.Ordinal}; !r.described[key] && r.trace.Reserve(0) {
		d.Process = p.ID
		d.Vendor = p.Vendor
		r.described[key] = true
		r.batch.Devices = append(r.batch.Devices, d)
	}
	return d.Ordinal
}

// Stats has Lost.Unknown until Next has returned io.EOF.
func (r *Reader) Stats() tracing.Stats {
	t := r.trace
	s := tracing.Stats{Duration: time.Duration(t.last - t.first), Domains: map[tracing.Domain]tracing.DomainStats{}}
	for domain, n := range r.counts {
		s.Events += n
		s.Domains[domain] = tracing.DomainStats{Events: n}
	}
	s.Add(t.stats)
	s.Lost.Unknown = t.LostEvents || r.err != io.EOF
	return s
}
