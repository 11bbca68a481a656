package analysis

import (
	"cmp"
	"math"
	"strings"

	"github.com/gpuprof/gpuprof/internal/heap"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
	"github.com/gpuprof/gpuprof/tracing/internal/idle"
	"github.com/gpuprof/gpuprof/tracing/internal/quota"
)

// Write adds a batch. It fails only past the limits on processes and devices.
func (b *Builder) Write(batch *tracing.Batch) error {
	if err := b.quota.Add(batch); err != nil {
		return err
	}
	for _, p := range batch.Processes {
		b.describeProcess(p)
	}
	for _, d := range batch.Devices {
		b.described[ordinal{d.Process, d.Ordinal, true}] = d
		b.addVendor(d.Vendor)
	}
	for _, in := range batch.Intervals {
		b.addInterval(in)
	}
	for _, t := range batch.ThreadTraces {
		b.totals.ThreadTraces.Count++
		b.totals.ThreadTraces.Bytes += uint64(len(t.Data))
		if t.MaybeTruncated {
			b.totals.ThreadTraces.MaybeTruncated++
		}
	}
	for i := range batch.Events {
		b.add(&batch.Events[i])
	}
	for _, exit := range batch.Exits {
		b.memory.curve.Exit(exit)
		b.memory.allocators.Exit(exit)
	}
	b.unfinished.dropFinished(batch.Events)
	b.sweep.advance(batch.Watermark)
	b.memory.curve.Advance(batch.Watermark)
	return cmp.Or(quota.Check(len(b.processes), 0), quota.CheckWorking(len(b.devices)))
}

// add counts an event whole if it starts in the window. The sweep line gets the part of it
// that lies there.
func (b *Builder) add(e *tracing.Event) {
	if heap.IsChange(e) { // what was allocated before the window is in use within it
		b.memory.curve.Add(e)
		b.memory.allocators.Add(e)
		b.sawMemory = true
	}
	if e.Domain == tracing.UnfinishedWork {
		b.addUnfinished(e)
	}
	starts := b.startsInWindow(e)
	part := interval{start: max(e.Start, b.from), end: min(e.Start+int64(elapsed(e)), b.to)}
	if e.Domain == tracing.Marker && e.Operation == tracing.Operator {
		part.label = b.labelOf(operatorDomain, e.Name)
		b.addScope(e, part)
		return
	}
	if starts {
		b.totals.Events++
	} else if part.start >= part.end {
		b.noteCall(e)
		b.noteOutsideWindow(e)
		return
	}
	if e.Origin != nil && (e.Flags&tracing.Launch == 0 || elapsed(e) >= slowLaunch) {
		part.caller = b.lineOf(e)
	}
	switch e.Domain {
	case tracing.Kernel:
		s, d := b.kernelNames.of(e.Name), b.deviceOf(e)
		part.label = s.label
		if len(d.process.starts) > 0 {
			d.noteWork(e)
		}
		if b.options.OnIdle != nil {
			b.addWork(e, d, part, 0)
			return
		}
		var traits idle.Traits
		if starts && b.sweep.repetition.follows(d) {
			traits |= idle.Followed
		}
		if s.collective {
			traits |= idle.Collective
		}
		b.addWork(e, d, part, traits)
		if starts {
			b.addKernel(e, s, d)
		}
	case tracing.Runtime:
		b.addCall(e, b.runtimeNames.of(string(e.Operation)), part, starts)
	case tracing.Driver:
		b.addCall(e, b.driverNames.of(string(e.Operation)), part, starts)
	case tracing.Copy, tracing.Memset:
		b.addTransfer(e, part, starts)
	case tracing.Sync:
		if isWait(e.Operation) {
			b.noteCall(e)
			part.label = b.labelOf(e.Domain, string(e.Operation))
			b.addWait(e, part)
			b.addHost(e, part)
		}
	case tracing.HostSample:
		b.processOf(e.Process).recent.AddSample(activityOf(e, part))
		if part.caller != 0 {
			b.addHost(e, part)
		}
	case tracing.Sample:
		if starts && e.Operation == tracing.ReadCounters {
			b.addSample(e)
		}
	case tracing.PCSample:
		if starts {
			b.addPCSample(e)
		}
	default:
		if starts && b.options.OnIdle == nil && heap.IsChange(e) {
			b.addGrowth(e)
		}
		if starts && e.Operation == tracing.Range {
			b.noteRange(e)
		}
		if part.start < part.end && (e.Thread != 0 || e.Domain == tracing.Marker && e.Flags&tracing.HasDevice == 0) {
			part.caller = 0 // A range's stack tells where it began, and not where its time went.
			part.label = b.labelOf(e.Domain, cmp.Or(names.Region(e.Name), string(e.Operation)))
			b.addScope(e, part)
		}
	}
}

func (b *Builder) startsInWindow(e *tracing.Event) bool {
	return e.Start >= b.from && (e.Start < b.to || b.options.To == 0)
}

func (b *Builder) addKernel(e *tracing.Event, s *symbol, d *device) {
	b.totals.Kernels++
	b.totals.KernelTime += elapsed(e)
	b.threads.add(e)
	if len(e.Counters) > 0 {
		b.totals.CountedKernels++
	}
	if e.Flags&tracing.Distorted != 0 {
		b.totals.DistortedKernels++
	}
	b.addToRows(e, s, d, (*Row).addKernel)
	if b.byLabel != nil {
		b.byLabel.add(e)
	}
}

// addToRows calls add with a kernel's row in each grouping of kernels that was asked for.
func (b *Builder) addToRows(e *tracing.Event, s *symbol, d *device, add func(*Row, *tracing.Event)) {
	if s.row != nil {
		add(s.row, e)
	}
	if b.byLaunch != nil {
		add(b.launchRow(e, s), e)
	}
	if b.byCaller != nil {
		add(b.callerRow(e), e)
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
		add(b.rowOf(d.process), e)
	}
}

func (b *Builder) addTransfer(e *tracing.Event, part interval, starts bool) {
	name, took := names.OfCopy(e), elapsed(e)
	if e.Domain == tracing.Memset {
		name = string(tracing.Memset)
	}
	if e.Flags&tracing.HasDevice != 0 && e.Operation != tracing.HostToHost {
		part.label = b.labelOf(e.Domain, name)
		d := b.deviceOf(e)
		d.noteWork(e)
		b.addWork(e, d, part, 0)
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

func (b *Builder) addCall(e *tracing.Event, s *symbol, part interval, starts bool) {
	if starts && s.row != nil {
		s.row.add(elapsed(e))
	}
	part.label = s.label
	if s.waits {
		b.addWait(e, part)
	}
	if e.Flags&tracing.Launch == 0 {
		b.addScope(e, part)
		b.noteCall(e)
		return
	}
	b.addHost(e, part)
	p := b.processOf(e.Process)
	p.recent.AddLaunch(e, s.launchesMany)
	if len(p.starts) > 0 {
		p.noteLaunch(e)
	}
}

func (b *Builder) addWork(e *tracing.Event, d *device, part interval, traits idle.Traits) {
	work := idle.Work{
		Start: part.start, End: part.end, Host: d.process.recent, Name: part.label, Line: part.caller, Traits: traits,
	}
	work.Describe(e)
	b.sweep.addWork(d, &work)
	if work.Traits&(idle.Collective|idle.Pageable) != 0 {
		b.sweep.countTransfer(d.gpu, &work, e.Bytes)
	}
}

func activityOf(e *tracing.Event, part interval) idle.Activity {
	return idle.Activity{
		Start: part.start, End: part.end, Place: idle.Place{Origin: e.Origin, Line: part.caller},
		Thread: e.Thread, Name: part.label,
	}
}

// addScope is addHost for a call, an operator or a range that may name a pause in the launches.
func (b *Builder) addScope(e *tracing.Event, part interval) {
	b.addHost(e, part)
	if part.start < part.end {
		b.processOf(e.Process).recent.AddScope(activityOf(e, part))
	}
}

// noteCall notes that a process's calls were traced, if e is a call other than a launch.
func (b *Builder) noteCall(e *tracing.Event) {
	if isCall(e.Domain) && e.Flags&(tracing.Launch|tracing.Captured) == 0 && e.Result == 0 {
		p := b.processOf(e.Process)
		p.tracedCalls = p.tracedCalls || !strings.Contains(string(e.Operation), "Launch")
	}
}

func (b *Builder) addHost(e *tracing.Event, part interval) {
	if b.options.OnIdle != nil {
		b.sweep.arrived++
	} else if part.start < part.end {
		p := b.processOf(e.Process)
		p.host = append(p.host, part)
		b.sweep.arrived++
	}
}

func (b *Builder) addWait(e *tracing.Event, part interval) {
	p := b.processOf(e.Process)
	p.waits.pending = append(p.waits.pending, wait{part, e.Thread, e.Domain == tracing.Sync})
	p.recent.AddWait(activityOf(e, part))
	b.sweep.arrived++
}

// Close flushes the sweep line, and adds what the recording lost and its notices.
func (b *Builder) Close(stats tracing.Stats) {
	b.sweep.flush(math.MaxInt64)
	b.memory.close()
	b.whole = coverage.Whole(b.header, stats)
	b.totals.Unrecorded = b.recorded().Pauses(b.window()).Length()
	b.joinWindows()
	duration := stats.Duration
	if b.options.To > 0 {
		duration = min(duration, b.options.To)
	}
	b.totals.Duration = max(duration-b.options.From, 0)
	b.stats.Add(stats)
	b.noticeSteps()
	if stats.Duration > 0 && b.options.From >= stats.Duration {
		b.stats.AddNotice(tracing.NoticeNotRecorded,
			"The window begins after the end of the recording, which lasts "+display.Time(stats.Duration)+".")
	}
}
