package decoder

import (
	"slices"

	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

// chosenSlots is enough because a traced dispatch reports before many more are chosen.
const chosenSlots = 1 << 12

// blobTable puts thread traces and code objects together from their pieces.
type blobTable struct {
	chosen []chosenDispatch // by id, modulo chosenSlots
	// The rest is the blob in progress. Its head is nil if there is none.
	head *wire.Blob
	uri  string
	data []byte
}

type chosenDispatch struct {
	wire.Chosen
	reported bool
}

func (d *Decoder) chosen(c wire.Chosen) {
	d.backlog.traces++
	if d.blobs.chosen == nil {
		d.blobs.chosen = make([]chosenDispatch, chosenSlots)
	}
	d.blobs.chosen[c.Dispatch%chosenSlots] = chosenDispatch{Chosen: c}
}

func (d *Decoder) beginBlob(p []byte, b *tracing.Batch) {
	d.abandonBlob()
	d.blobs.head, d.blobs.uri = new(wire.Read[wire.Blob](p)), string(p[wire.BlobSize:])
	d.addPiece(nil, b) // a blob may be empty
}

func (d *Decoder) addPiece(p []byte, b *tracing.Batch) {
	t, head := &d.blobs, d.blobs.head
	if head == nil {
		return
	}
	t.data = append(t.data, p...)
	if uint64(len(t.data)) < head.Size {
		return
	}
	device, _ := ordinal(d.setup.GPUs, head.Agent)
	switch {
	case head.IsCode == 0:
		b.ThreadTraces = append(b.ThreadTraces, d.threadTrace(device))
	case d.samplesPCs():
		d.code.add(head.ID, head.Base-head.Delta, t.data)
	default:
		b.CodeObjects = append(b.CodeObjects, tracing.CodeObject{
			Process: d.Process, Device: device, ID: head.ID, URI: t.uri,
			Base: head.Base, Size: head.Extent, Delta: int64(head.Delta), Data: t.data,
		})
	}
	t.head, t.data = nil, nil
}

// threadTrace is for a whole blob that is not a code object.
func (d *Decoder) threadTrace(device uint32) tracing.ThreadTraceData {
	t, id := &d.blobs, d.blobs.head.ID
	trace := tracing.ThreadTraceData{
		Process: d.Process, Dispatch: tracing.Dispatch{Device: device, ID: id},
		Engine: uint32(t.head.Engine), Data: t.data,
	}
	if id != 0 && t.chosen != nil && t.chosen[id%chosenSlots].Dispatch == id {
		c := &t.chosen[id%chosenSlots]
		if !c.reported {
			c.reported = true
			d.backlog.traces--
		}
		trace.Dispatch.Kernel, trace.Correlation = d.symbols[c.Kernel].name, c.Launch
	}
	// Even a release that has a flag for a full buffer does not always set it.
	filled := slices.ContainsFunc(d.setup.Services, func(s threadtrace.Service) bool {
		return (s.Device < 0 || s.Device == int(device)) && s.Filled(len(t.data))
	})
	trace.MaybeTruncated = t.head.BufferFull || filled
	return trace
}

func (d *Decoder) abandonBlob() {
	if d.blobs.head != nil {
		d.loss(wire.LossTraces, 1, 0)
	}
	d.blobs.head, d.blobs.data = nil, nil
}
