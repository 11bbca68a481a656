package session

import (
	"fmt"
	"io"
	"os"
	"time"
	"unsafe"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// How many bytes may wait for a slow output. Encoded, that is about half a
// million launches; as events, about forty thousand.
const (
	fileBacklog     = 4 << 20
	functionBacklog = 16 << 20
)

const (
	eventSize   = int(unsafe.Sizeof(tracing.Event{}))
	fieldSize   = int(unsafe.Sizeof(tracing.Field{}))
	counterSize = int(unsafe.Sizeof(tracing.CounterValue{}))
)

var errBlocked = fmt.Errorf("the output was still blocked when the time to stop ran out: %w", os.ErrDeadlineExceeded)

// packer fills parcels in the form that one kind of output takes.
type packer interface {
	pack(p *parcel, h tracing.Header, b *tracing.Batch) error
	// seal reports whether there is anything to deliver after the last batch.
	seal(p *parcel, stats tracing.Stats) (bool, error)
}

// closeOutput waits for what was posted, and adds to the decoder's stats what became
// of it. Then it seals an output that has begun.
func closeOutput(k packer, o *outbox, l *ledger, decoded tracing.Stats, begun bool,
	deadline time.Time) (tracing.Stats, error) {
	delivered, err := o.drain(deadline)
	stats := l.closeItems(l.close(decoded, delivered), o.deliveredItems())
	if begun && err == nil {
		p := o.newParcel()
		var more bool
		if more, err = k.seal(p, stats); more && err == nil {
			o.post(p)
			_, err = o.drain(deadline)
		}
	}
	return stats, err
}

func toFile(w io.Writer) (packer, *outbox) {
	f := &fileSink{w: w}
	f.outbox = newOutbox(fileBacklog, f.deliver)
	return new(filePacker), f.outbox
}

// fileSink writes parcels, on the outbox's goroutine. Events come encoded. Items
// are encoded here, a piece at a time: compressing one would keep the reader
// from the spool for longer than that lasts, and would double its memory.
type fileSink struct {
	w      io.Writer
	outbox *outbox
	// items adds chunks to the trace that the filePacker began.
	items  *tracefile.Writer
	target struct{ io.Writer }
}

func (f *fileSink) deliver(p *parcel) (err error) {
	if p.cargo == cargoEvents {
		_, err = f.Write(p.encoded)
		return err
	}
	if f.items == nil {
		f.target.Writer = io.Discard // the trace has its header
		if f.items, err = tracefile.NewWriter(&f.target, tracing.Header{}); err != nil {
			return err
		}
		f.target.Writer = f
	}
	return f.items.Write(&tracing.Batch{CodeObjects: p.batch.CodeObjects, ThreadTraces: p.batch.ThreadTraces})
}

// Write leaves an output alone once it was given up, even in the middle of an item.
func (f *fileSink) Write(data []byte) (int, error) {
	if err := f.outbox.failure(); err != nil {
		return 0, err
	}
	n, err := f.w.Write(data)
	if err == nil && n < len(data) {
		err = io.ErrShortWrite
	}
	if err != nil {
		return n, fmt.Errorf("write the trace: %w", err)
	}
	return n, nil
}

type filePacker struct {
	writer *tracefile.Writer
	target struct{ io.Writer } // the parcel being filled
}

func (f *filePacker) pack(p *parcel, h tracing.Header, b *tracing.Batch) (err error) {
	f.target.Writer = p
	if f.writer == nil {
		h.Host, _ = os.Hostname() // a trace without one is still whole
		if f.writer, err = tracefile.NewWriter(&f.target, h); err != nil {
			return err
		}
	}
	return f.writer.Write(b)
}

func (f *filePacker) seal(p *parcel, stats tracing.Stats) (bool, error) {
	f.target.Writer = p
	return true, f.writer.Close(stats)
}

func toFunction(onBatch func(*tracing.Batch)) (packer, *outbox) {
	return batchPacker{}, newOutbox(functionBacklog, func(p *parcel) error {
		onBatch(&p.batch)
		return nil
	})
}

type batchPacker struct{}

func (batchPacker) pack(p *parcel, _ tracing.Header, b *tracing.Batch) error {
	p.batch = tracing.Batch{
		Processes: append(p.batch.Processes[:0], b.Processes...),
		Devices:   append(p.batch.Devices[:0], b.Devices...),
		Events:    append(p.batch.Events[:0], b.Events...),
		Watermark: b.Watermark,
		Lost:      b.Lost,
	}
	p.fields, p.counters = p.fields[:0], 0
	for i := range p.batch.Events {
		e := &p.batch.Events[i]
		p.counters += len(e.Counters)
		if len(e.Fields) > 0 {
			first := len(p.fields)
			p.fields = append(p.fields, e.Fields...)
			e.Fields = p.fields[first:len(p.fields):len(p.fields)]
		}
	}
	return nil
}

func (batchPacker) seal(*parcel, tracing.Stats) (bool, error) { return false, nil }
