package tracefile

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/klauspost/compress/zstd"

	"github.com/gpuprof/gpuprof/tracing"
)

var errClosed = errors.New("tracefile: write after Close")

// Writer writes a trace. It holds nothing back between calls, and starts no
// goroutine. It is not safe for concurrent use.
//
// Its first error is also the result of every later call.
type Writer struct {
	w      io.Writer
	err    error
	closed bool

	events    eventEncoder
	zstd      *zstd.Encoder
	watermark int64        // of the last batch chunk
	lost      tracing.Loss // likewise
	shortened bool         // a kernel's name or a URI was cut

	// chunk is what the next chunk follows in one write: the preamble at first, and then nothing.
	chunk []byte

	// These are kept only for their capacity.
	payload, message []byte
	splits           []int
}

// NewWriter writes the header of a trace to w and returns a Writer for the rest.
func NewWriter(w io.Writer, h tracing.Header) (*Writer, error) {
	z, err := newCompressor()
	if err != nil {
		return nil, fmt.Errorf("tracefile: %w", err)
	}
	t := &Writer{w: w, zstd: z, chunk: appendPreamble(nil, majorVersion, minorVersion)}
	t.events.init()
	t.emit(chunkHeader, headerSchema(&h).append(nil), nil)
	if t.err != nil {
		return nil, t.err
	}
	return t, nil
}

// Write writes b, as one chunk unless it is very large or fills the Writer's
// tables. Each chunk is one call of the underlying Write. The Writer keeps
// strings and origins of b, and nothing else.
//
// An oversized event is no error. A name is cut to 1 MiB, the strings of a
// Field, a counter or an Origin to 4 KiB, an event's Fields to 256, its Counters
// to 4,096 or 256 KiB and each list of an Origin to 1,024 entries or 256 KiB, and
// the trace's notices say so.
//
// Code objects and thread traces follow, in chunks of their own that depend on
// no others. If b has only these, and changes neither the watermark nor the
// losses, nothing else is written. Data of more than 2 GiB is an error.
func (w *Writer) Write(b *tracing.Batch) error {
	if w.closed && w.err == nil {
		return errClosed
	}
	if w.err == nil {
		w.err = checkItems(b)
	}
	rest := *b
	for done := w.onlyItems(b); !done && w.err == nil; {
		done = w.writeChunk(&rest)
	}
	w.writeItems(b)
	return w.err
}

// onlyItems reports whether b has items and nothing else to write.
func (w *Writer) onlyItems(b *tracing.Batch) bool {
	others := len(b.Processes) + len(b.Devices) + len(b.Intervals) + len(b.Events) + len(b.Exits)
	return len(b.CodeObjects)+len(b.ThreadTraces) > 0 && others == 0 && b.Watermark == w.watermark && b.Lost == w.lost
}

// writeChunk writes as much of b as fits a chunk and removes it from b. It
// reports whether that was all.
func (w *Writer) writeChunk(b *tracing.Batch) (done bool) {
	p := appendList(w.payload[:0], batchProcess, &b.Processes, processSchema)
	if len(b.Processes) == 0 {
		p = appendList(p, batchDevice, &b.Devices, deviceSchema)
		p = appendList(p, batchInterval, &b.Intervals, intervalSchema)
	}
	if len(b.Processes)+len(b.Devices)+len(b.Intervals) == 0 {
		b.Events = w.events.encode(b.Events)
		if len(b.Events) == 0 {
			p = appendList(p, batchExit, &b.Exits, exitSchema)
			done = len(b.Exits) == 0
		}
	}
	// The batch's watermark does not hold for the rest of its own events.
	if done {
		w.watermark = b.Watermark
	}
	p = appendUint(p, batchWatermark, uint64(w.watermark))
	w.message = lossSchema(&b.Lost).append(w.message[:0])
	w.lost = b.Lost
	p = appendBytes(p, batchLost, w.message)
	w.payload, w.splits = w.events.flush(p, w.splits[:0])
	w.emit(chunkBatch, w.payload, w.splits)
	return done
}

// appendList moves to a chunk's payload as many of a list's elements as it has room for.
func appendList[T any](payload []byte, field protowire.Number, list *[]T, schemaOf func(*T) schema) []byte {
	var message []byte
	for n := 0; len(*list) > 0 && n < maxWrittenList && len(payload) < splitBytes; n++ {
		message = schemaOf(&(*list)[0]).append(message[:0])
		payload = appendElement(payload, field, message)
		*list = (*list)[1:]
	}
	return payload
}

// Close ends the trace with a mark that holds stats. It does not close the
// underlying writer. Further calls write nothing.
func (w *Writer) Close(stats tracing.Stats) error {
	if !w.closed {
		w.emit(chunkEnd, appendStats(nil, stats, w.notices(stats.AllNotices())), nil)
	}
	w.closed = true
	return w.err
}

// notices returns the given notices, within the limit, and the Writer's own.
func (w *Writer) notices(given []tracing.Notice) []tracing.Notice {
	var own tracing.Stats
	if more := len(given) - maxWrittenList; more > 0 {
		given = given[:maxWrittenList]
		own.AddNotice(tracing.NoticeOther, fmt.Sprintf("%d more notices were left out of the trace.", more))
	}
	if w.shortened || w.events.table.strings.shortened {
		own.AddNotice(tracing.NoticeDetailLost,
			"Some names or texts were too long for the trace, and end in … where they were cut.")
	}
	if w.events.droppedFields {
		own.AddNotice(tracing.NoticeDetailLost,
			fmt.Sprintf("Some events had more than %d fields, and the trace holds only that many.", maxEventFields))
	}
	if w.events.counters.shortened {
		own.AddNotice(tracing.NoticeDetailLost,
			"Some events had too many counters for the trace, which holds only the first.")
	}
	if w.events.origins.shortened {
		own.AddNotice(tracing.NoticeDetailLost, "Some stacks, regions or labels were too many for the trace, "+
			"which holds only the innermost frames and the first regions and labels.")
	}
	return append(given, own.AllNotices()...)
}

// emit writes a chunk in one call, unless there has been an error.
func (w *Writer) emit(kind byte, payload []byte, splits []int) {
	if w.err != nil {
		return
	}
	chunk := appendChunk(w.chunk, w.zstd, kind, payload, splits)
	w.chunk = chunk[:0]
	n, err := w.w.Write(chunk)
	if err == nil && n < len(chunk) {
		err = io.ErrShortWrite
	}
	if err != nil {
		w.err = fmt.Errorf("tracefile: write: %w", err)
	}
}
