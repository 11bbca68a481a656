package session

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
	eventSize   = int(unsafe.Sizeof(tracing.Event{}))
	fieldSize   = int(unsafe.Sizeof(tracing.Field{}))
	counterSize = int(unsafe.Sizeof(tracing.CounterValue{}))
)

// encoder fills messages in the form that one kind of output takes.
type encoder interface {
	encode(m *message, h tracing.Header, b *tracing.Batch) error
	// end reports whether there is anything to deliver after the last batch.
	end(m *message, stats tracing.Stats) (bool, error)
}

func toFile(w io.Writer) *output {
	f := &fileSink{w: w}
	f.queue = newQueue(fileBacklog, f.deliver)
	return &output{encoder: new(fileEncoder), queue: f.queue}
}

// fileSink writes messages, on the queue's goroutine. Events come encoded. Items
// are encoded here, a piece at a time: compressing one would keep the reader
// from the spool for longer than that lasts, and would double its memory.
type fileSink struct {
	w     io.Writer
	queue *queue
	// items adds chunks to the trace that the fileEncoder began.
	items  *tracefile.Writer
	target struct{ io.Writer }
}

func (f *fileSink) deliver(m *message) (err error) {
	if m.content == ofEvents {
		_, err = f.Write(m.encoded)
		return err
	}
	if f.items == nil {
		f.target.Writer = io.Discard // the trace has its header
		if f.items, err = tracefile.NewWriter(&f.target, tracing.Header{}); err != nil {
			return err
		}
		f.target.Writer = f
	}
	return f.items.Write(&tracing.Batch{CodeObjects: m.batch.CodeObjects, ThreadTraces: m.batch.ThreadTraces})
}

// Write stops writing to an output that has been given up, even in the middle of an item.
func (f *fileSink) Write(data []byte) (int, error) {
	if err := f.queue.failure(); err != nil {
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

type fileEncoder struct {
	writer *tracefile.Writer
	target struct{ io.Writer } // the message being filled
}

func (f *fileEncoder) encode(m *message, h tracing.Header, b *tracing.Batch) (err error) {
	f.target.Writer = m
	if f.writer == nil {
		h.Host, _ = os.Hostname() // a trace without one is still whole
		if f.writer, err = tracefile.NewWriter(&f.target, h); err != nil {
			return err
		}
	}
	return f.writer.Write(b)
}

func (f *fileEncoder) end(m *message, stats tracing.Stats) (bool, error) {
	f.target.Writer = m
	return true, f.writer.Close(stats)
}

func toFunction(onBatch func(*tracing.Batch)) *output {
	deliver := func(m *message) error {
		onBatch(&m.batch)
		return nil
	}
	return &output{encoder: batchEncoder{}, queue: newQueue(functionBacklog, deliver)}
}

// batchEncoder copies batches, whose memory the reader uses again.
type batchEncoder struct{}

func (batchEncoder) encode(m *message, _ tracing.Header, b *tracing.Batch) error {
	m.batch = tracing.Batch{
		Processes: append(m.batch.Processes[:0], b.Processes...),
		Devices:   append(m.batch.Devices[:0], b.Devices...),
		Events:    append(m.batch.Events[:0], b.Events...),
		Exits:     append(m.batch.Exits[:0], b.Exits...),
		Watermark: b.Watermark,
		Lost:      b.Lost,
	}
	m.fields, m.counters = m.fields[:0], 0
	for i := range m.batch.Events {
		e := &m.batch.Events[i]
		m.counters += len(e.Counters)
		if len(e.Fields) > 0 {
			first := len(m.fields)
			m.fields = append(m.fields, e.Fields...)
			e.Fields = m.fields[first:len(m.fields):len(m.fields)]
		}
	}
	return nil
}

func (batchEncoder) end(*message, tracing.Stats) (bool, error) { return false, nil }
