package cupti

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/tracing"
)

// decoder follows one recording through its spool. Work belongs to the
// recording if its launch does; anything else, if it starts within it.
type decoder struct {
	decoding.Book
	release *release // nil before the first record

	// Calls between these two ids are the recording's.
	firstFence, lastFence int64
	ids                   unwrapper

	callbacks [planDomains][]topic // under the names that the filter chose
	kinds     [planKinds]*kindDecoder
	strings   stringTable
	threads   decoding.Threads[call]
	launches  launchTable
	symbols   symbolTable
	signs     signs
	ranges    map[uint64]openRange
	backlog   backlog
	counting  *counting
	counted   map[int64]*countedLaunch // by correlation id
	sampled   [64]int64                // by device, when its last sample ended
	pcs       *pcDecoder
	// sawDeviceLaunch says that CUPTI has reported a graph that a kernel launched.
	sawDeviceLaunch bool
	*history
}

func (d *decoder) Decode(records []byte, b *tracing.Batch) (int, error) {
	return d.Feed(records, b, leastPayload[:], d.decode)
}

func (d *decoder) decode(record uint16, p []byte, b *tracing.Batch) error {
	switch record {
	case recordBegin:
		return d.begin(p, b)
	case recordCall:
		d.call(p, b)
	case recordThread:
		d.NameThread(p)
	case recordSeed:
		d.Seed(p)
	case recordNode:
		d.node(p)
	case recordActivity:
		d.activity(p, b)
	case recordString:
		return d.strings.define(le.Uint32(p), p[4:])
	case recordInstant:
		d.instant(p, b)
	case recordDevice:
		b.Devices = append(b.Devices, readDevice(p, d.Process))
	case recordOpen:
		start, wall, fence := readMoment(p)
		d.Open(start, wall)
		d.firstFence = d.ids.widen(fence)
	case recordTick:
		d.tick(p, b)
	case recordClose:
		var fence uint32
		if d.Closed, _, fence = readMoment(p); fence != 0 {
			d.lastFence = d.ids.widen(fence)
		}
	case recordEnd:
		d.Done = true
	case recordLoss:
		d.loss(le.Uint64(p), le.Uint64(p[8:]))
	case recordFault:
		text := string(p[4:])
		if result := Result(le.Uint32(p)); result != Success {
			text += fmt.Sprintf(" (%v)", result)
		}
		d.Fault(text)
	case recordNotice:
		d.Notice(string(p))
	case recordMarker:
		d.marker(p, b)
	case recordSymbol:
		d.symbols.note(p)
	case recordSign:
		d.sign(le.Uint32(p))
	case recordCounters:
		d.reading(p, b)
	case recordSample:
		d.sample(p, b)
	case recordPCContext, recordCubin, recordCubinGone, recordPCFunction, recordPC, recordPCTotals:
		d.decodePCs(record, p, b)
	default:
		d.note(record, p, &d.Origins)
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

	d.release, d.lastFence, d.ranges = r, math.MaxInt64, map[uint64]openRange{}
	d.pushed = rangeStacks{} // each thread sends its ranges again
	d.Begin(b, tracing.Process{ID: le.Uint32(p[4:]), Name: s.Program, Vendor: tracing.CUDA, Version: r.name()},
		s.Filter, selection, s.Notices)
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
	d.beginPCs(s.PCs)
	if d.counting = s.Counters; d.counting != nil {
		d.counted = map[int64]*countedLaunch{}
		// See planCounters.
		d.kinds[ActivityKindKernel] = cmp.Or(d.kinds[ActivityKindConcurrentKernel], d.kinds[ActivityKindKernel])
	}
	return nil
}

// tick moves the watermark up to the oldest thing that is yet to be reported.
func (d *decoder) tick(p []byte, b *tracing.Batch) {
	now, oldestBuffer, fence := readMoment(p)
	if fence != 0 {
		d.ids.widen(fence)
	}
	d.pushed.sweep()
	d.Held = max(oldestBuffer, 0) // none is UINT64_MAX, which holds nothing
	d.audit(now)
	d.Tick(b, now, func(hold func(int64)) {
		hold(oldestBuffer)
		if d.counting != nil {
			hold(now - int64(d.counting.Period))
		}
		d.threads.Sweep(func(c *call) { hold(c.time) })
		for _, r := range d.ranges {
			hold(r.start)
		}
	})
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
	case source == lossMarkers:
		domain = tracing.Marker
	case source == lossEarlyMarkers:
		d.Lose(tracing.Marker, count, 0)
		d.Notice("Only the first 1,024 NVTX markers from before CUDA was initialised were kept.")
		return
	case source == lossDeepRanges:
		d.Lose(tracing.Marker, count, 0)
		d.Notice("Ranges were dropped because a thread had pushed 16,384 and not popped them.")
		return
	case source == lossReadings:
		d.loseCounters(count)
		return
	case source == lossVendor:
		d.launches.vendorDropped += count
		d.Notice("CUPTI dropped records: more work was queued, or more threads were launching, than its buffers hold.")
		d.Lose("", count, 0)
		return
	}
	d.Overflow(domain, count)
}

func (d *decoder) Finish(b *tracing.Batch) {
	if d.Flushed = d.flushed(); !d.Conclude(b) {
		return
	}
	d.finishCounted(b)
	d.finishPCs()
	if !d.Done && !d.Flushed {
		d.countUnflushed()
	}
	d.threads.Sweep(func(c *call) { d.addCall(b, c, d.Closed).Flags |= tracing.Unfinished })
	for _, id := range slices.Sorted(maps.Keys(d.ranges)) {
		d.addMarker(b, tracing.Range, d.ranges[id], d.Closed).Flags = tracing.Unfinished
	}
	if missing := d.missingKernels(d.launches.expected); missing > 0 {
		d.Lose(tracing.Kernel, 0, missing)
		if d.Done && !d.signs[signOverlap] {
			d.Notice("CUPTI never reported some kernels: " + takenOver + ".")
		}
	}
	d.auditGraphs()
	d.auditUnseen()
	if v := d.release.version; d.Origins.Local && d.Stats().Lost.Untimed > 0 && v >= version13 && v < version132 {
		d.Notice("If the untimed work is still running, let it finish before the next recording starts: " +
			"otherwise this CUPTI flushes ever more slowly in long recordings.")
	}
}
