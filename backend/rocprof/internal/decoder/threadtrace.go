package decoder

import (
	"slices"

	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

// A traced dispatch reports before many more are chosen.
const chosenSlots = 1 << 12

// blobTable puts thread traces and code objects together from their pieces.
type blobTable struct {
	chosen []chosenDispatch // by id, modulo chosenSlots
	head   []byte           // the record that began the blob in progress, or nil
	data   []byte
}

type chosenDispatch struct {
	id, kernel, launch uint64
	reported           bool
}

func (d *Decoder) threadTrace(record uint16, p []byte, b *tracing.Batch) {
	t := &d.blobs
	switch record {
	case recordChosen:
		d.backlog.traces++
		if t.chosen == nil {
			t.chosen = make([]chosenDispatch, chosenSlots)
		}
		t.chosen[le.Uint64(p)%chosenSlots] = chosenDispatch{le.Uint64(p), le.Uint64(p[8:]), le.Uint64(p[16:]), false}
		return
	case recordBlob:
		d.abandonBlob()
		t.head = slices.Clone(p)
	case recordPiece:
		if t.head == nil {
			return
		}
		t.data = append(t.data, p...)
	}
	word := func(i int) uint64 { return le.Uint64(t.head[8*i:]) }
	isCode, id, agent, size := word(0) != 0, word(1), word(2), word(3)
	if uint64(len(t.data)) < size {
		return
	}
	device, _ := ordinal(d.setup.GPUs, agent)
	switch {
	case isCode && d.samplesPCs():
		d.code.add(id, word(5)-word(7), t.data)
	case isCode:
		b.CodeObjects = append(b.CodeObjects, tracing.CodeObject{
			Process: d.Process, Device: device, ID: id, URI: string(t.head[BlobSize:]),
			Base: word(5), Size: word(6), Delta: int64(word(7)), Data: t.data,
		})
	default:
		trace := tracing.ThreadTraceData{
			Process: d.Process, Dispatch: tracing.Dispatch{Device: device, ID: id},
			Engine: uint32(word(4)), Data: t.data,
		}
		if id != 0 && t.chosen != nil && t.chosen[id%chosenSlots].id == id {
			c := &t.chosen[id%chosenSlots]
			if !c.reported {
				c.reported = true
				d.backlog.traces--
			}
			trace.Dispatch.Kernel, trace.Correlation = d.symbols[c.kernel].name, c.launch
		}
		trace.MaybeTruncated = slices.ContainsFunc(d.setup.Services, func(s threadtrace.Service) bool {
			return (s.Device < 0 || s.Device == int(device)) && s.Filled(len(t.data))
		})
		b.ThreadTraces = append(b.ThreadTraces, trace)
	}
	t.head, t.data = nil, nil
}

func (d *Decoder) abandonBlob() {
	if d.blobs.head != nil {
		d.loss(lossTraces, 1, 0)
	}
	d.blobs.head, d.blobs.data = nil, nil
}
