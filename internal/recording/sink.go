package recording

import (
	"fmt"
	"io"
	"os"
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
	eventSize = int(unsafe.Sizeof(tracing.Event{}))
	fieldSize = int(unsafe.Sizeof(tracing.Field{}))
)

var errBlocked = fmt.Errorf("the output was still blocked when the time to stop ran out: %w", os.ErrDeadlineExceeded)

// packer fills parcels in the form that one kind of output takes.
type packer interface {
	pack(p *parcel, h tracing.Header, b *tracing.Batch) error
	// seal reports whether there is anything to deliver after the last batch.
	seal(p *parcel, stats tracing.Stats) (bool, error)
}

func toFile(w io.Writer) (packer, *outbox) {
	return new(filePacker), &outbox{limit: fileBacklog, delivered: counts{}, deliver: func(p *parcel) error {
		n, err := w.Write(p.encoded)
		if err == nil && n < len(p.encoded) {
			err = io.ErrShortWrite
		}
		if err != nil {
			return fmt.Errorf("write the trace: %w", err)
		}
		return nil
	}}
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
	return batchPacker{}, &outbox{limit: functionBacklog, delivered: counts{}, deliver: func(p *parcel) error {
		onBatch(&p.batch)
		return nil
	}}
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
	p.fields = p.fields[:0]
	for i := range p.batch.Events {
		if e := &p.batch.Events[i]; len(e.Fields) > 0 {
			first := len(p.fields)
			p.fields = append(p.fields, e.Fields...)
			e.Fields = p.fields[first:len(p.fields):len(p.fields)]
		}
	}
	return nil
}

func (batchPacker) seal(*parcel, tracing.Stats) (bool, error) { return false, nil }
