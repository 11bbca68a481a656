package decoder

import (
	"fmt"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

const maxSampledContexts = 1024

// sampledContext lasts until its last samples have come.
type sampledContext struct {
	device  uint32
	reasons map[uint32]release.StallReason
	// promised is the number of samples in the program's kernels, by CUPTI's totals.
	promised, delivered uint64
	foreign             uint64
}

type pcDecoder struct {
	everyReason, serialized bool
	contexts                map[uint32]*sampledContext
	cubins                  cubinTable
	names                   decoding.Texts

	// The function that the next PCs are in.
	function string
	crc      uint64
	time     int64
	context  uint32
}

func (d *Decoder) beginPCs(s *tracing.PCSampling) {
	if s == nil {
		return
	}
	d.pcs = &pcDecoder{
		everyReason: len(s.StallReasons) == 0, serialized: s.Serialize, contexts: map[uint32]*sampledContext{},
	}
	if s.Serialize {
		d.Notice(tracing.NoticeDistorted,
			"Kernels ran one at a time for PC sampling, so the timeline is not the program's own.")
	}
}

func (d *Decoder) decodePCs(record uint16, p []byte, b *tracing.Batch) {
	s := d.pcs
	if s == nil || !d.Opened {
		return
	}
	switch record {
	case wire.RecordPCContext:
		s.addContext(p)
	case wire.RecordCubin:
		s.cubins.addPart(le.Uint64(p), le.Uint64(p[8:]), le.Uint64(p[16:]), p[wire.CubinPartSize:])
	case wire.RecordCubinGone:
		s.cubins.forget(le.Uint64(p))
	case wire.RecordPCFunction:
		s.crc, s.time, s.context = le.Uint64(p), min(max(int64(le.Uint64(p[8:])), d.Now), d.Closed), le.Uint32(p[16:])
		s.function = s.names.Intern(p[wire.PCFunctionSize:])
	case wire.RecordPC:
		d.pc(p, b)
	case wire.RecordPCTotals:
		d.pcTotals(p)
	}
}

func (s *pcDecoder) addContext(p []byte) {
	const mostReasons = 256
	if len(s.contexts) == maxSampledContexts {
		return
	}
	c := &sampledContext{device: le.Uint32(p[4:]), reasons: map[uint32]release.StallReason{}}
	s.contexts[le.Uint32(p)] = c
	for p = p[wire.PCContextSize:]; len(p) >= wire.StallReasonSize &&
		len(c.reasons) < mostReasons; p = p[wire.StallReasonSize:] {
		if reason, ok := release.StallNamed(decoding.CString(p[4:wire.StallReasonSize])); ok {
			c.reasons[le.Uint32(p)] = reason
		}
	}
}

func (d *Decoder) pc(p []byte, b *tracing.Batch) {
	s := d.pcs
	c := s.contexts[s.context]
	if c == nil {
		d.Fault("PC samples came from a context that was not being sampled")
		return
	}
	var sampled, notIssued []tracing.CounterValue
	for pairs := p[wire.PCSize:]; len(pairs) >= 8; pairs = pairs[8:] {
		reason, known := c.reasons[le.Uint32(pairs)]
		switch n := le.Uint32(pairs[4:]); {
		case !known || n == 0:
		case reason.NotIssued:
			notIssued = append(notIssued, tracing.CounterValue{Name: reason.Name, Value: float64(n)})
		default:
			sampled = append(sampled, tracing.CounterValue{Name: reason.Name, Value: float64(n)})
			c.delivered += uint64(n)
		}
	}
	offset := le.Uint64(p)
	place := s.cubins.locate(s.crc, s.function, offset)
	if place.NoLine == stalls.NoCodeObject {
		d.Notice(tracing.NoticeDetailLost, "Some PC samples are in modules that are not known. "+
			"If a module took the place of one that an earlier recording sampled, "+
			"CUPTI gives the earlier one's function names.")
	}
	add := func(operation tracing.Operation, counts []tracing.CounterValue) {
		if len(counts) == 0 {
			return
		}
		e := d.Add(b, topic{Domain: tracing.PCSample, Operation: operation}, s.time, s.time)
		e.Name, e.Address, e.Counters = s.function, offset, counts
		e.Device, e.Context, e.Flags = c.device, uint64(s.context), tracing.HasDevice
		if id := le.Uint32(p[8:]); id != 0 && s.serialized {
			e.Correlation = uint64(d.ids.widen(id))
			e.Origin = d.OriginOf(e.Correlation)
		}
		if place.NoLine != "" {
			d.Attach(e, tracing.Field{Name: stalls.NoLineField, Text: place.NoLine})
			return
		}
		d.Attach(e, tracing.Field{Name: stalls.FileField, Text: place.File})
		d.Attach(e, tracing.Field{Name: stalls.LineField, Value: place.Line})
	}
	add(tracing.Sampled, sampled)
	add(tracing.NotIssued, notIssued)
}

func (d *Decoder) pcTotals(p []byte) {
	total, dropped, foreign, context, flags := le.Uint64(p), le.Uint64(p[8:]), le.Uint64(p[16:]),
		le.Uint32(p[24:]), le.Uint32(p[28:])
	if flags&wire.PCsSkipped != 0 {
		d.Fault("a context had no PC samples while another was on its GPU, which samples one at a time")
	}
	c := d.pcs.contexts[context]
	if c == nil {
		return
	}
	c.promised += total - min(total, dropped+foreign)
	c.foreign += foreign
	if d.Lose(tracing.PCSample, dropped, 0); dropped > 0 {
		d.Notice(tracing.NoticeDropped,
			"The GPU dropped PC samples, each of which counts as a dropped event: use a longer period.")
	}
	if flags&wire.PCsOverflowed != 0 {
		d.Fault("the GPU's buffer of PC samples overflowed: use a longer period, or a larger buffer")
	}
	if flags&wire.PCsLast == 0 {
		return
	}
	delete(d.pcs.contexts, context)
	if c.foreign > c.promised {
		d.Notice(tracing.NoticeNotRecorded,
			fmt.Sprintf("CUPTI places %d of a context's PC samples outside the program's kernels, "+
				"and tells no more of them.", c.foreign))
	}
	if d.pcs.everyReason && c.delivered < c.promised {
		d.Lose(tracing.PCSample, c.promised-c.delivered, 0)
		d.Notice(tracing.NoticeDropped,
			fmt.Sprintf("CUPTI counted %d PC samples in a context's kernels, but reported only %d.",
				c.promised, c.delivered))
	}
}

func (d *Decoder) finishPCs() {
	switch s := d.pcs; {
	case s == nil || len(s.contexts) == 0:
	case s.serialized && d.Flushed: // each launch was drained as it returned
	default:
		d.Fault("PC sampling was never stopped, and CUPTI holds the latest samples until then: " +
			"end the recording before the program does, or serialize its kernels")
	}
}
