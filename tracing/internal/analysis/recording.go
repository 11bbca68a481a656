package analysis

import (
	"cmp"
	"math"
	"strings"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
	"github.com/gpuprof/gpuprof/tracing/internal/quota"
)

// Recording adds one recording to a Builder.
type Recording struct {
	sum    *Builder
	header tracing.Header
	// from and to are the window, on the recording's clock.
	from, to int64
	sweep    sweepLine
	// whole is the span of the recording, once it is closed.
	whole coverage.Span
	quota quota.Counter

	processes      map[uint32]*process
	described      map[ordinal]tracing.Device
	devices        map[ordinal]*device
	duplicates     map[processKey]int // how many have been numbered
	unknownDevices int                // likewise
	lastProcess    *process
	lastDevice     *device
}

// Begin starts on the next recording.
func (b *Builder) Begin(h tracing.Header) *Recording {
	r := &Recording{
		sum: b, header: h, from: math.MinInt64, to: math.MaxInt64,
		sweep: sweepLine{
			sum: b, origin: h.Start, laneOf: map[*gpu]*lane{}, horizon: math.MinInt64, watermark: math.MinInt64,
			version: 1, queueWaits: map[firstWork]int64{},
		},
		duplicates: map[processKey]int{},
		processes:  map[uint32]*process{}, described: map[ordinal]tracing.Device{}, devices: map[ordinal]*device{},
	}
	room := math.MaxInt64 - max(h.Start, 0)
	if from := int64(b.options.From); from > 0 {
		r.from = h.Start + min(from, room)
	}
	if to := int64(b.options.To); to > 0 {
		r.to = h.Start + min(to, room)
	}
	return r
}

// Write adds a batch. It fails only past the limits on processes and devices.
func (r *Recording) Write(batch *tracing.Batch) error {
	b := r.sum
	if err := r.quota.Add(batch); err != nil {
		return err
	}
	for _, p := range batch.Processes {
		r.describeProcess(p)
	}
	for _, d := range batch.Devices {
		r.described[ordinal{d.Process, d.Ordinal, true}] = d
		b.addVendor(d.Vendor)
	}
	for _, in := range batch.Intervals {
		r.addInterval(in)
	}
	for _, t := range batch.ThreadTraces {
		b.threadTraces.Count++
		b.threadTraces.Bytes += uint64(len(t.Data))
		if t.MaybeTruncated {
			b.threadTraces.MaybeTruncated++
		}
	}
	for i := range batch.Events {
		r.add(&batch.Events[i])
	}
	r.sweep.advance(batch.Watermark)
	return cmp.Or(quota.Check(len(r.processes), 0), quota.CheckWorking(len(r.devices)))
}

// add counts an event whole if it starts in the window. The sweep line gets the part of it
// that lies there.
func (r *Recording) add(e *tracing.Event) {
	b := r.sum
	starts := r.startsInWindow(e)
	part := interval{start: max(e.Start, r.from), end: min(e.Start+int64(elapsed(e)), r.to)}
	if e.Domain == tracing.Marker && e.Operation == tracing.Operator {
		part.label = b.labelOf(operatorDomain, e.Name)
		r.addHost(e, part)
		return
	}
	if starts {
		b.totals.Events++
	} else if part.start >= part.end {
		r.noteCall(e)
		r.noteOutsideWindow(e)
		return
	}
	switch e.Domain {
	case tracing.Kernel:
		s, d := b.kernelNames.of(e.Name), r.deviceOf(e)
		part.label = s.label
		if len(d.process.starts) > 0 {
			d.noteWork(e)
		}
		r.sweep.addWork(d, part)
		if starts {
			r.addKernel(e, s, d)
		}
	case tracing.Runtime:
		r.addCall(e, b.runtimeNames.of(string(e.Operation)), part, starts)
	case tracing.Driver:
		r.addCall(e, b.driverNames.of(string(e.Operation)), part, starts)
	case tracing.Copy, tracing.Memset:
		r.addTransfer(e, part, starts)
	case tracing.Sync:
		if isWait(e.Operation) {
			r.noteCall(e)
			part.label = b.labelOf(e.Domain, string(e.Operation))
			r.addWait(e, part)
			r.addHost(e, part)
		}
	case tracing.Sample:
		if starts && e.Operation == tracing.ReadCounters {
			r.addSample(e)
		}
	case tracing.PCSample:
		if starts {
			b.addPCSample(e)
		}
	default:
		if part.start < part.end && (e.Thread != 0 || e.Domain == tracing.Marker && e.Flags&tracing.HasDevice == 0) {
			part.label = b.labelOf(e.Domain, cmp.Or(e.Name, string(e.Operation)))
			r.addHost(e, part)
		}
	}
}

func (r *Recording) startsInWindow(e *tracing.Event) bool {
	return e.Start >= r.from && (e.Start < r.to || r.sum.options.To == 0)
}

func (r *Recording) addKernel(e *tracing.Event, s *symbol, d *device) {
	b := r.sum
	b.totals.Kernels++
	b.totals.KernelTime += elapsed(e)
	b.threads.add(e)
	if len(e.Counters) > 0 {
		b.totals.CountedKernels++
	}
	if e.Flags&tracing.Distorted != 0 {
		b.totals.DistortedKernels++
	}
	r.addToRows(e, s, d, (*Row).addKernel)
}

// addToRows calls add with a kernel's row in each grouping of kernels that was asked for.
func (r *Recording) addToRows(e *tracing.Event, s *symbol, d *device, add func(*Row, *tracing.Event)) {
	b := r.sum
	if s.row != nil {
		add(s.row, e)
	}
	if b.byRegion != nil {
		add(b.regionRows.row(b.byRegion, e), e)
	}
	if b.byDevice != nil {
		if d.row == nil {
			d.row = d.gpu.rowIn(b.byDevice)
		}
		add(d.row, e)
	}
	if b.byProcess != nil {
		add(r.rowOf(d.process), e)
	}
}

func (r *Recording) addTransfer(e *tracing.Event, part interval, starts bool) {
	b, name, took := r.sum, names.OfCopy(e), elapsed(e)
	if e.Domain == tracing.Memset {
		name = string(tracing.Memset)
	}
	if e.Flags&tracing.HasDevice != 0 && e.Operation != tracing.HostToHost {
		part.label = b.labelOf(e.Domain, name)
		d := r.deviceOf(e)
		d.noteWork(e)
		r.sweep.addWork(d, part)
	}
	if starts {
		b.threads.add(e)
	}
	switch t := &b.totals; {
	case !starts:
	case e.Domain == tracing.Memset:
		t.Memsets++
		t.MemsetBytes += e.Bytes
		t.MemsetTime += took
	default:
		t.Copies++
		t.CopyBytes += e.Bytes
		t.CopyTime += took
		row := b.copies.named(name)
		row.add(took)
		row.Bytes += e.Bytes
	}
}

func (r *Recording) addCall(e *tracing.Event, s *symbol, part interval, starts bool) {
	if starts && s.row != nil {
		s.row.add(elapsed(e))
	}
	part.label = s.label
	if s.waits {
		r.addWait(e, part)
	}
	r.addHost(e, part)
	if e.Flags&tracing.Launch == 0 {
		r.noteCall(e)
	} else if p := r.processOf(e.Process); len(p.starts) > 0 {
		p.noteLaunch(e)
	}
}

// noteCall notes that a process's calls were traced, if e is a call other than a launch.
func (r *Recording) noteCall(e *tracing.Event) {
	if isCall(e.Domain) && e.Flags&(tracing.Launch|tracing.Captured) == 0 && e.Result == 0 {
		p := r.processOf(e.Process)
		p.tracedCalls = p.tracedCalls || !strings.Contains(string(e.Operation), "Launch")
	}
}

func (r *Recording) addHost(e *tracing.Event, part interval) {
	if part.start < part.end {
		p := r.processOf(e.Process)
		p.host = append(p.host, part)
		r.sweep.arrived++
	}
}

func (r *Recording) addWait(e *tracing.Event, part interval) {
	p := r.processOf(e.Process)
	p.waits.pending = append(p.waits.pending, wait{part, e.Thread, e.Domain == tracing.Sync})
	r.sweep.arrived++
}

// Close flushes the sweep line, and adds what the recording lost and its notices.
func (r *Recording) Close(stats tracing.Stats) {
	b := r.sum
	r.sweep.flush(math.MaxInt64)
	r.closeCoverage(stats)
	r.joinWindows()
	b.missedTransfers = b.missedTransfers || !selectsTransfers(r.header.Filter)
	if !r.sawWaits() {
		b.missedWaits = true
		b.filteredWaits = b.filteredWaits || r.header.Filter != "" && !selectsWaits(r.header.Filter)
	}
	duration := stats.Duration
	if b.options.To > 0 {
		duration = min(duration, b.options.To)
	}
	b.duration += max(duration-b.options.From, 0)
	b.stats.Add(stats)
	if stats.Duration > 0 && b.options.From >= stats.Duration {
		b.stats.AddNotice(tracing.NoticeNotRecorded,
			"The window begins after the end of the recording, which lasts "+display.Time(stats.Duration)+".")
	}
}
