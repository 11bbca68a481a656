// Package decoder turns the AMD collector's records into events. It is pure Go, and needs no build tag.
package decoder

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

type topic = capture.Topic

// Work reports as it ends, so the watermark allows for this long a kernel.
const usualKernel = int64(500 * time.Millisecond)

// Decoder follows one recording through its spool. The collector has decided
// what belongs to it.
type Decoder struct {
	decoding.Common
	setup     *Setup // nil before the first record
	selection tracing.Selection

	callbacks, buffers [release.MaxKinds][]reader // by kind and operation
	symbols            map[uint64]symbol
	threads            decoding.Threads[Call]
	markers            markerTable
	blobs              blobTable
	backlog            backlog
	counters           counterTable
	pcs                pcTable
	code               codeTable
	// chose says that a kernel was chosen for counters or thread trace, in this recording
	// or in an earlier one of the same run of record.
	Chose     bool
	sawKernel bool
}

type symbol struct {
	name      string
	registers uint32
}

func (d *Decoder) Decode(records []byte, b *tracing.Batch) (int, error) {
	return d.Feed(records, b, leastPayload[:], d.decode)
}

func (d *Decoder) decode(record uint16, p []byte, b *tracing.Batch) error {
	switch record {
	case recordBegin:
		return d.begin(p, b)
	case recordPlan:
		return d.replan(p)
	case recordCall:
		d.call(p, b)
	case recordThread:
		d.NameThread(p)
	case recordSeed:
		d.Seed(p)
	case recordBuffered:
		d.buffered(p, b)
	case recordSymbol:
		d.symbols[le.Uint64(p)] = symbol{release.KernelName(string(p[16:])), uint32(le.Uint64(p[8:]))}
	case recordChosen, recordBlob, recordPiece:
		d.Chose = d.Chose || record == recordChosen
		d.threadTrace(record, p, b)
	case recordEnqueued:
		d.enqueued(p)
	case recordCounted:
		d.Chose = true
		d.counted(le.Uint64(p), b)
	case recordValues:
		d.joinValues(p, b)
	case recordSample:
		d.sample(p, b)
	case recordDispatch:
		d.dispatched(p)
	case recordPCs:
		d.addPCs(p, b)
	case RecordUnloaded:
		d.code.forget(le.Uint64(p))
	case recordOpen:
		d.Open(int64(le.Uint64(p)), int64(le.Uint64(p[8:])))
	case recordTick:
		now := int64(le.Uint64(p))
		d.releasePCs(b)
		d.Tick(b, now, func(hold func(int64)) {
			hold(now - usualKernel)
			d.sweepCounters(now, b, hold)
			d.threads.Sweep(func(c *Call) { hold(c.Time) })
			d.markers.sweep(func(r *openRange) { hold(r.start) })
		})
	case recordClose:
		d.Closed = int64(le.Uint64(p))
	case recordEnd:
		d.Done = true
	case recordLoss:
		d.backlog.drop(le.Uint64(p), le.Uint64(p[8:])+le.Uint64(p[16:]))
		d.loss(le.Uint64(p), le.Uint64(p[8:]), le.Uint64(p[16:]))
	case recordFault:
		text := string(p[8:])
		if status := rocprof.Status(le.Uint64(p)); status != rocprof.StatusSuccess {
			text += fmt.Sprintf(" (%v)", status)
		}
		d.Fault(text)
	}
	return nil
}

// readSetup returns a plan's setup, with the release and the selection that it describes.
func readSetup(text []byte) (s *Setup, r *release.Release, selection tracing.Selection, err error) {
	s = new(Setup)
	if err := json.Unmarshal(text, s); err != nil {
		return nil, nil, selection, fmt.Errorf("the recording's setup: %w", err)
	}
	view, viewErr := release.ViewOf(s.Version, s.AgentSize)
	filter, filterErr := tracing.ParseFilter(s.Filter)
	if err := errors.Join(viewErr, filterErr); err != nil {
		return nil, nil, selection, err
	}
	r = release.Describe(view, s.Operations)
	selection, err = r.Resolve(filter)
	return s, r, selection, err
}

func (d *Decoder) begin(p []byte, b *tracing.Batch) error {
	s, r, selection, err := readSetup(p)
	if err != nil {
		return err
	}
	d.setup, d.symbols = s, map[uint64]symbol{}
	d.Begin(b, s.Process, s.Filter, selection, s.Notices)
	if d.samplesPCs() {
		d.Fault("the SDK does not tell how many PC samples the driver and the runtime drop")
	}
	for _, g := range s.GPUs {
		b.Devices = append(b.Devices, g.Device)
	}
	d.choose(r, selection)
	return nil
}

// replan takes the setup of a plan that replaces the last one within the run.
func (d *Decoder) replan(p []byte) error {
	s, r, selection, err := readSetup(p)
	if err != nil {
		return err
	}
	if s.Version != d.setup.Version || len(s.Operations) != len(d.setup.Operations) {
		return errors.New("a new plan is for another release of the SDK")
	}
	if decoding.RegionTopic.In(selection) != decoding.RegionTopic.In(d.selection) {
		d.markers = markerTable{} // the ends of the open ranges are not heard meanwhile
	}
	d.Describe(tracing.ROCm, selection, s.Notices)
	d.choose(r, selection)
	return nil
}

// choose sets which records become events, and under which names.
func (d *Decoder) choose(r *release.Release, selection tracing.Selection) {
	d.selection = selection
	for _, k := range r.Kinds {
		readers := make([]reader, len(k.Operations))
		payloads := map[string]*payloadReader{}
		for i := range k.Operations {
			readers[i] = newReader(r.View, k, &k.Operations[i], selection, payloads)
		}
		if !k.Buffered {
			d.callbacks[k.ID] = readers
			continue
		}
		d.buffers[k.ID] = readers
		if slices.Contains(selection.Domains(), k.Native) {
			d.Fault(string(k.Native) + " comes through the SDK's buffers, " +
				"which can lose a record while they are flushed, and do not count it")
		}
	}
}

// enqueued takes the record that says that some work is on its way.
func (d *Decoder) enqueued(p []byte) {
	kind, launch, time := le.Uint64(p), le.Uint64(p[8:]), int64(le.Uint64(p[16:]))
	d.backlog.add(kind, 1)
	if time != 0 {
		d.Began(launch, time)
	}
	if kind == uint64(rocprof.CallbackTracingKernelDispatch) {
		d.Expect(launch, tracing.Kernel, 1)
	} else {
		d.Expect(launch, tracing.Copy, 1)
	}
}

func (d *Decoder) loss(source, dropped, untimed uint64) {
	if source >= lossTraces {
		domain, notice := tracing.Domain(""),
			"Thread traces are missing: their kernels were still running, or the decoder fell behind."
		switch source {
		case lossTraces:
			if d.samplesPCs() { // the blob was a code object, whose samples say that it is missing
				return
			}
		case lossPCs:
			domain, notice = tracing.PCSample,
				"PC samples were dropped because they came faster than they were read: lengthen the period."
		case lossInvalidPCs:
			domain, notice = tracing.PCSample,
				"PC samples were dropped because the SDK marked them invalid, or gave them in an unknown form."
		case lossCounts:
			notice = "Some kernels' counters are missing: the SDK did not report them in time, " +
				"or the decoder fell behind."
		case lossSamples:
			domain, notice = tracing.Sample,
				"Samples of counters are missing: the SDK could not read them, a counter overflowed, "+
					"or the decoder fell behind."
		}
		if d.Lose(domain, dropped, 0); dropped > 0 {
			d.Notice(tracing.NoticeDropped, notice)
		}
		return
	}
	readers := d.callbacks[source%release.MaxKinds]
	if source >= lossBuffers {
		readers = d.buffers[source%release.MaxKinds]
	}
	var domain tracing.Domain
	for i := range readers {
		if r := &readers[i]; r.selected || r.neutralSelected || domain == "" {
			domain = r.topic.Domain
			if r.neutralSelected {
				domain = r.Neutral.Domain
				break
			}
		}
	}
	if d.Lose(domain, 0, untimed); dropped > 0 {
		d.Overflow(domain, dropped)
	}
}

func (d *Decoder) explainNoChoice() {
	switch {
	case d.Chose || !d.sawKernel || !d.Stats().Lost.Complete():
	case d.setup.Choosing:
		d.Notice(tracing.NoticeNotRecorded,
			"No kernel was chosen for counters: the pattern must match part of a kernel's symbol or "+
				"demangled name.")
	case len(d.setup.Services) > 0 && d.setup.Services[0].Device < 0:
		d.Notice(tracing.NoticeNotRecorded,
			"No kernel was chosen for thread trace: compare the pattern with the kernels' symbols.")
	}
}

func (d *Decoder) Finish(b *tracing.Batch) {
	if d.Opened && !d.Done {
		d.settleBacklog()
	}
	if !d.Conclude(b) {
		return
	}
	d.abandonBlob()
	d.releasePCs(b)
	d.counters.each(func(c *countedDispatch) { d.release(c, b) })
	d.explainNoChoice()
	d.Held = 0
	d.addUnfinished(b, d.Closed)
}

// Unfinished is part of capture.Decoder.
func (d *Decoder) Unfinished(end int64) []tracing.Event {
	return d.StillOpen(end, func(b *tracing.Batch) { d.addUnfinished(b, end) })
}

func (d *Decoder) addUnfinished(b *tracing.Batch, end int64) {
	d.threads.Sweep(func(c *Call) {
		if r := d.reader(&d.callbacks, uint32(c.Kind), uint32(c.Operation)); r.selected || c.flags&callLaunch != 0 {
			d.addCall(b, r, c, end).Flags |= tracing.Unfinished
		}
	})
	d.markers.sweep(func(r *openRange) { d.addRange(b, r, end).Flags = tracing.Unfinished })
}
