package tracefile

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// An item is a code object or a thread trace: a chunk that describes it, then
// chunks of its data. Items use none of the tables, nor any other chunk.

const (
	itemSize   = 1       // the field, in either description, for the size of the data
	pieceBytes = 1 << 20 // of data in each chunk that the Writer makes
)

// checkItems refuses a batch with an item that no reader would take.
func checkItems(b *tracing.Batch) error {
	largest := 0
	for i := range b.CodeObjects {
		largest = max(largest, len(b.CodeObjects[i].Data))
	}
	for i := range b.ThreadTraces {
		largest = max(largest, len(b.ThreadTraces[i].Data))
	}
	if uint64(largest) > maxItemBytes {
		return fmt.Errorf("tracefile: a code object or thread trace has %d bytes, and the limit is %d",
			largest, maxItemBytes)
	}
	return nil
}

func (w *Writer) writeItems(b *tracing.Batch) {
	for i := range b.CodeObjects {
		c := &b.CodeObjects[i]
		w.shortened = w.shortened || len(c.URI) > maxStringBytes
		w.writeItem(chunkCodeObject, appendCodeObject(w.message[:0], c), c.Data)
	}
	for i := range b.ThreadTraces {
		t := &b.ThreadTraces[i]
		w.shortened = w.shortened || len(t.Dispatch.Kernel) > maxStringBytes
		w.writeItem(chunkThreadTrace, appendThreadTrace(w.message[:0], t), t.Data)
	}
}

func (w *Writer) writeItem(kind byte, description, data []byte) {
	w.message = appendUint(description, itemSize, uint64(len(data)))
	if w.err == nil {
		w.emit(w.chunk[:0], kind, w.message, nil)
	}
	for len(data) > 0 && w.err == nil {
		n := min(len(data), pieceBytes)
		w.emit(w.chunk[:0], chunkData, data[:n], nil)
		data = data[n:]
	}
}

// readItem makes the batch hold the item that a chunk describes, and no more.
func (r *Reader) readItem(kind byte, description []byte) (err error) {
	b := r.batches.begin()
	b.Watermark, b.Lost = r.watermark, r.stats.Lost
	var data *[]byte
	var size uint64
	if kind == chunkCodeObject {
		b.CodeObjects = make([]tracing.CodeObject, 1)
		data = &b.CodeObjects[0].Data
		size, err = parseCodeObject(description, &b.CodeObjects[0])
	} else {
		b.ThreadTraces = make([]tracing.ThreadTraceData, 1)
		data = &b.ThreadTraces[0].Data
		size, err = parseThreadTrace(description, &b.ThreadTraces[0])
	}
	if limit := min(maxItemBytes, math.MaxInt); err == nil && size > limit {
		err = fmt.Errorf("it claims %d bytes of data, and the limit is %d", size, limit)
	}
	if err != nil {
		return r.chunks.damage(err)
	}
	*data, err = r.readData(int(size))
	return err
}

// readData joins an item's data. The size is only a claim, so memory grows as
// the data comes.
func (r *Reader) readData(size int) (data []byte, err error) {
	for len(data) < size {
		kind, piece, err := r.chunks.next()
		switch {
		case err != nil:
			return nil, err
		case kind != chunkData:
			return nil, r.chunks.damage(fmt.Errorf("it comes where %d more bytes of data should", size-len(data)))
		case len(piece) > size-len(data):
			return nil, r.chunks.damage(errors.New("it has more data than was announced"))
		}
		if need := len(data) + len(piece); need > cap(data) {
			data = append(make([]byte, 0, need+min(need, size-need)), data...)
		}
		data = append(data, piece...)
	}
	return data, nil
}

func appendCodeObject(b []byte, c *tracing.CodeObject) []byte {
	b = appendUint(b, 2, uint64(c.Process))
	b = appendUint(b, 3, uint64(c.Device))
	b = appendUint(b, 4, c.ID)
	b = appendElement(b, 5, names.Cut(c.URI, maxStringBytes))
	b = appendUint(b, 6, c.Base)
	b = appendUint(b, 7, c.Size)
	return appendUint(b, 8, uint64(c.Delta))
}

func parseCodeObject(b []byte, c *tracing.CodeObject) (size uint64, err error) {
	f := fields{rest: b}
	for f.next() {
		switch f.number {
		case itemSize:
			size = f.value
		case 2:
			c.Process = uint32(f.value)
		case 3:
			c.Device = uint32(f.value)
		case 4:
			c.ID = f.value
		case 5:
			c.URI = f.text()
		case 6:
			c.Base = f.value
		case 7:
			c.Size = f.value
		case 8:
			c.Delta = int64(f.value)
		}
	}
	return size, f.err
}

func appendThreadTrace(b []byte, t *tracing.ThreadTraceData) []byte {
	b = appendUint(b, 2, uint64(t.Process))
	b = appendUint(b, 3, uint64(t.Dispatch.Device))
	b = appendUint(b, 4, t.Dispatch.ID)
	b = appendElement(b, 5, names.Cut(t.Dispatch.Kernel, maxStringBytes))
	b = appendUint(b, 6, t.Correlation)
	b = appendUint(b, 7, uint64(t.Engine))
	return appendUint(b, 8, protowire.EncodeBool(t.MaybeTruncated))
}

func parseThreadTrace(b []byte, t *tracing.ThreadTraceData) (size uint64, err error) {
	f := fields{rest: b}
	for f.next() {
		switch f.number {
		case itemSize:
			size = f.value
		case 2:
			t.Process = uint32(f.value)
		case 3:
			t.Dispatch.Device = uint32(f.value)
		case 4:
			t.Dispatch.ID = f.value
		case 5:
			t.Dispatch.Kernel = f.text()
		case 6:
			t.Correlation = f.value
		case 7:
			t.Engine = uint32(f.value)
		case 8:
			t.MaybeTruncated = f.value != 0
		}
	}
	return size, f.err
}
