package tracefile

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
)

// An item is a code object or a thread trace: a chunk that describes it, then
// chunks of its data. Items use none of the tables, nor any other chunk.

// pieceBytes is how much data the Writer puts in each chunk.
const pieceBytes = 1 << 20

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
		w.writeItem(chunkCodeObject, codeObjectSchema(new(uint64(len(c.Data))), c), c.Data)
	}
	for i := range b.ThreadTraces {
		t := &b.ThreadTraces[i]
		w.shortened = w.shortened || len(t.Dispatch.Kernel) > maxStringBytes
		w.writeItem(chunkThreadTrace, threadTraceSchema(new(uint64(len(t.Data))), t), t.Data)
	}
}

func (w *Writer) writeItem(kind byte, description schema, data []byte) {
	w.message = description.append(w.message[:0])
	w.emit(kind, w.message, nil)
	for piece := range slices.Chunk(data, pieceBytes) {
		w.emit(chunkData, piece, nil)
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
		err = codeObjectSchema(&size, &b.CodeObjects[0]).parse(description)
	} else {
		b.ThreadTraces = make([]tracing.ThreadTraceData, 1)
		data = &b.ThreadTraces[0].Data
		err = threadTraceSchema(&size, &b.ThreadTraces[0]).parse(description)
	}
	if limit := min(maxItemBytes, math.MaxInt); err == nil && size > limit {
		err = fmt.Errorf("it claims %d bytes of data, and the limit is %d", size, limit)
	}
	if err != nil {
		return r.chunks.damage("%v", err)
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
			return nil, r.chunks.damage("it comes where %d more bytes of data should", size-len(data))
		case len(piece) > size-len(data):
			return nil, r.chunks.damage("it has more data than was announced")
		}
		if need := len(data) + len(piece); need > cap(data) {
			data = append(make([]byte, 0, need+min(need, size-need)), data...)
		}
		data = append(data, piece...)
	}
	return data, nil
}
