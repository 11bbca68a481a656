package cupti

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// The watermark trails by slack, for records that were timed a moment before
	// they were written. Nothing holds it back by more than longestHold: what
	// stays open for longer is late.
	slack       = int64(50 * time.Millisecond)
	longestHold = int64(5 * time.Second)

	batchFields = 4 * capture.BatchEvents
	maxNotices  = 32
)

// decoder follows one recording through its spool. Work belongs to the
// recording if its launch does; anything else, if it starts within it.
type decoder struct {
	epoch   uint16
	process uint32
	header  tracing.Header
	release *release // nil before the first record

	opened, ended bool
	now           int64 // the time of the last tick
	closed        int64 // when launches ceased to count, or MaxInt64
	// Calls between these two ids are the recording's.
	firstFence, lastFence int64
	ids                   unwrapper

	callbacks [planDomains][]topic // under the names that the filter chose
	kinds     [planKinds]*kindDecoder
	strings   stringTable
	threads   threadTable
	launches  launchTable
	ranges    map[uint64]halfRange
	fields    []tracing.Field // the memory behind the current batch's Fields

	watermark int64
	stats     tracing.Stats
}

func (d *decoder) Decode(records []byte, b *tracing.Batch) (used int, err error) {
	if len(b.Events) == 0 {
		d.fields = d.fields[:0]
	}
	for used < len(records) && !d.ended && len(b.Events) < capture.BatchEvents && len(d.fields) < batchFields {
		record, size, err := spool.Next(records[used:])
		if err == nil {
			err = d.decode(record, b)
		}
		if err != nil {
			return used, fmt.Errorf("cupti: decode: %w", err)
		}
		used += size
	}
	b.Watermark = d.watermark
	return used, nil
}

func (d *decoder) decode(r spool.Record, b *tracing.Batch) error {
	p := r.Payload
	if int(r.Type) < len(leastPayload) && len(p) < leastPayload[r.Type] {
		return fmt.Errorf("a record of type %d has only %d bytes", r.Type, len(p))
	}
	if d.release == nil && r.Type == recordBegin {
		d.epoch = r.Epoch
		return d.begin(p, b)
	}
	if d.release == nil || r.Epoch != d.epoch {
		return nil // a thread of an earlier recording was late
	}
	switch r.Type {
	case recordCall:
		d.call(readCall(p), b)
	case recordActivity:
		d.activity(p, b)
	case recordString:
		return d.strings.define(le.Uint32(p), p[4:])
	case recordInstant:
		d.instant(p, b)
	case recordDevice:
		b.Devices = append(b.Devices, readDevice(p, d.process))
	case recordOpen:
		start, wall, fence := readMoment(p)
		d.opened, d.now, d.firstFence = true, start, d.ids.widen(fence)
		d.header.Start, d.header.Wall = start, time.Unix(0, wall)
	case recordTick:
		d.tick(p)
	case recordClose:
		var fence uint32
		if d.closed, _, fence = readMoment(p); fence != 0 {
			d.lastFence = d.ids.widen(fence)
		}
	case recordEnd:
		d.ended = true
	case recordLoss:
		d.loss(le.Uint64(p), le.Uint64(p[8:]))
	case recordFault:
		text := string(p[4:])
		if result := Result(le.Uint32(p)); result != Success {
			text += fmt.Sprintf(" (%v)", result)
		}
		d.fault(text)
	case recordNotice:
		d.notice(string(p))
	}
	return nil
}

func (d *decoder) begin(p []byte, b *tracing.Batch) error {
	var s setup
	if err := json.Unmarshal(p[8:], &s); err != nil {
		return fmt.Errorf("the recording's setup: %w", err)
	}
	version := le.Uint32(p)
	view, viewErr := viewOf(version)
	filter, filterErr := tracing.ParseFilter(s.Filter)
	if err := errors.Join(viewErr, filterErr); err != nil {
		return err
	}
	r := describe(view, version, s.Callbacks)
	selection, err := r.resolve(filter)
	if err != nil {
		return err
	}

	d.release, d.process, d.header.Filter = r, le.Uint32(p[4:]), s.Filter
	d.closed, d.lastFence = math.MaxInt64, math.MaxInt64
	d.ranges, d.stats.Domains = map[uint64]halfRange{}, map[tracing.Domain]tracing.DomainStats{}
	for domain, callbacks := range r.callbacks {
		for i := range callbacks {
			name, _ := callbacks[i].selectedBy(selection, true)
			d.callbacks[domain] = append(d.callbacks[domain], name)
		}
	}
	for _, k := range r.kinds {
		if k.selectedBy(selection) {
			d.kinds[k.id] = newKindDecoder(view, k, selection)
		}
	}
	for _, notice := range s.Notices {
		d.notice(notice)
	}
	for _, domain := range selection.Ignored() {
		d.notice(fmt.Sprintf("%s was not recorded: NVIDIA has no such domain.", domain))
	}
	b.Processes = append(b.Processes, tracing.Process{ID: d.process, Name: s.Program, Vendor: tracing.CUDA, Version: r.name()})
	return nil
}

// tick moves the watermark up to the oldest thing that is yet to be reported.
func (d *decoder) tick(p []byte) {
	now, oldestBuffer, fence := readMoment(p)
	if fence != 0 {
		d.ids.widen(fence)
	}
	d.now = now
	floor, oldest := now-longestHold, now
	if oldestBuffer > 0 { // none is UINT64_MAX
		oldest = min(oldest, max(oldestBuffer, floor))
	}
	hold := func(start int64) {
		if start > floor {
			oldest = min(oldest, start)
		}
	}
	d.threads.sweep(func(c call) { hold(c.time) })
	for id, half := range d.ranges {
		if half.started {
			hold(half.time)
		} else if uint64(half.time+slack) < min(uint64(now), uint64(oldestBuffer)) {
			delete(d.ranges, id) // its start was before the recording, or dropped
		}
	}
	d.watermark = max(d.watermark, oldest-slack)
}

func (d *decoder) loss(source, count uint64) {
	var domain tracing.Domain
	switch {
	case source < planKinds && d.kinds[source] != nil:
		domain = d.kinds[source].domain
	case source == lossCallbacks+uint64(CallbackDomainDriverAPI):
		domain = tracing.Driver
	case source == lossCallbacks+uint64(CallbackDomainRuntimeAPI):
		domain = tracing.Runtime
	case source == lossVendor:
		d.launches.vendorDropped += count
		d.notice("CUPTI dropped records: more work was queued, or more threads were launching, than its buffers hold.")
	}
	if source != lossVendor {
		d.notice("Records were dropped because the decoder fell behind: it had too little processor time.")
	}
	d.lose(domain, count, 0)
}

// lose counts under no domain if that is empty.
func (d *decoder) lose(domain tracing.Domain, dropped, untimed uint64) {
	d.stats.Lost.Dropped += dropped
	d.stats.Lost.Untimed += untimed
	if domain != "" {
		s := d.stats.Domains[domain]
		s.Dropped += dropped
		s.Untimed += untimed
		d.stats.Domains[domain] = s
	}
}

func (d *decoder) fault(cause string) {
	d.stats.Lost.Unknown = true
	d.notice("Records may be missing: " + cause + ".")
}

func (d *decoder) notice(text string) {
	if len(d.stats.Notices) < maxNotices && !slices.Contains(d.stats.Notices, text) {
		d.stats.Notices = append(d.stats.Notices, text)
	}
}

// within reports whether a moment on the host is part of the recording.
func (d *decoder) within(t int64) bool { return d.opened && t >= d.header.Start && t <= d.closed }

// add appends an empty event of this process to the batch.
func (d *decoder) add(b *tracing.Batch, t topic, start, end int64) *tracing.Event {
	b.Events = append(b.Events, tracing.Event{})
	e := &b.Events[len(b.Events)-1]
	e.Domain, e.Operation, e.Start, e.End, e.Process = t.domain, t.operation, start, max(start, end), d.process
	return e
}

// attach gives the newest event a field.
func (d *decoder) attach(e *tracing.Event, f tracing.Field) {
	d.fields = append(d.fields, f)
	e.Fields = d.fields[len(d.fields)-len(e.Fields)-1 : len(d.fields) : len(d.fields)]
}

func (d *decoder) Header() (tracing.Header, bool) { return d.header, d.opened }

func (d *decoder) Ended() bool { return d.ended }

func (d *decoder) Finish(b *tracing.Batch) {
	if !d.ended {
		d.fault("the collector did not finish")
	}
	if !d.opened {
		return
	}
	if d.closed == math.MaxInt64 {
		d.closed = d.now
	}
	d.stats.Duration = time.Duration(d.closed - d.header.Start)
	d.threads.sweep(func(c call) { d.addCall(b, c, d.closed).Flags |= tracing.Unfinished })
	for _, id := range slices.Sorted(maps.Keys(d.ranges)) {
		if half := d.ranges[id]; half.started {
			d.addMarker(b, tracing.Range, half, d.closed, tracing.Unfinished)
		}
	}
	if missing := d.launches.missing(d.stats.Domains[tracing.Kernel].Dropped); missing > 0 {
		d.lose(tracing.Kernel, 0, missing)
	}
	if d.launches.graphs > 0 && d.launches.graphWork == 0 && d.stats.Lost.Dropped == 0 &&
		d.kinds[ActivityKindConcurrentKernel] != nil && d.kinds[ActivityKindGraphTrace] == nil {
		d.fault("graphs were launched, but none of their work was reported")
	}
	if v := d.release.version; d.stats.Lost.Untimed > 0 && v >= version13 && v < version132 {
		d.notice("If the untimed work is still running, let it finish before the next recording starts: " +
			"otherwise this CUPTI flushes ever more slowly in long recordings.")
	}
	if v := d.release.version; d.launches.graphs > 0 && v >= version129 && v < version13 {
		d.notice("CUPTI 12.9 can lose records, or crash the GPU, when a graph overlaps with other streams' work: prefer 12.8 or 13.")
	}
}

func (d *decoder) Stats() tracing.Stats { return d.stats }
