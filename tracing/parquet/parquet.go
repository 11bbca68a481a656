// Package parquet writes a recording as a Parquet table, for Spark, Trino or
// DuckDB. Every file has the same columns, so a folder of them is one table.
//
// A row is an event, with its host, process, rank and device. The last row of a
// file, whose domain is "trace", says what the recording lost. docs/guides/parquet.md
// lists the columns.
package parquet

import (
	"fmt"
	"io"

	pq "github.com/parquet-go/parquet-go"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/export"
)

const (
	// A row group is held in memory, compressed, until it has either size.
	groupRows  = 1 << 20
	groupBytes = 32 << 20
	// dictionaryBytes bounds the distinct text that a column keeps for one row group.
	dictionaryBytes = 4 << 20
	// stepRows is how many rows go to the encoder between two looks at its size.
	stepRows = 256
)

// Writer converts a recording as it comes, and holds one row group in memory. It
// starts no goroutine, and is not safe for concurrent use.
//
// The output can be read only after Close. Its first error is also the result of
// every later call.
type Writer struct {
	table   *pq.GenericWriter[row]
	maker   rowMaker
	pending []row
	state   export.State
	// groupStart is the size of the file before the open row group.
	groupStart  int64
	rowsInGroup int
}

// NewWriter begins a Parquet file in w.
func NewWriter(w io.Writer, h tracing.Header) (*Writer, error) {
	options := []pq.WriterOption{
		pq.Compression(&pq.Zstd), pq.DictionaryMaxBytes(dictionaryBytes),
		pq.DataPageVersion(1), // version 2 is not read everywhere
		pq.DefaultEncodingFor(pq.ByteArray, &pq.Plain),
		pq.KeyValueMetadata("gpuprof.schema", schemaVersion),
	}
	for _, path := range unboundedText {
		options = append(options, pq.SkipPageBounds(path...), pq.SkipPageStatistics(path...))
	}
	config, err := pq.NewWriterConfig(options...)
	if err != nil {
		return nil, err
	}
	return &Writer{table: pq.NewGenericWriter[row](w, config), maker: newRowMaker(h),
		state: export.State{Format: "parquet"}}, nil
}

// Write adds a batch. The Writer keeps strings and origins of b, and nothing else.
func (w *Writer) Write(b *tracing.Batch) error {
	if err := w.state.Admit(b); err != nil {
		return err
	}
	w.maker.describe(b)
	for i := 0; i < len(b.Events) && w.state.Err == nil; i++ {
		w.pending = append(w.pending, row{})
		w.maker.fill(&w.pending[len(w.pending)-1], &b.Events[i])
		if len(w.pending) == stepRows {
			w.state.Err = w.encode()
		}
	}
	return w.state.Err
}

func (w *Writer) encode() error {
	_, err := w.table.Write(w.pending)
	w.rowsInGroup += len(w.pending)
	w.pending = w.pending[:0]
	if err == nil && (w.rowsInGroup >= groupRows || w.table.Size()-w.groupStart >= groupBytes) {
		err = w.table.Flush()
		w.groupStart, w.rowsInGroup = w.table.Size(), 0
	}
	return err
}

// Close writes the row that has the losses and notices of stats, and the file's
// footer. It does not close the underlying writer. Further calls write nothing.
func (w *Writer) Close(stats tracing.Stats) error {
	if !w.state.Close() {
		return w.state.Err
	}
	summary := w.maker.summary(stats)
	if pauses := w.state.Pauses(w.maker.header, stats); len(pauses) > 0 {
		summary.Fields = map[string]string{"unrecorded_ns": fmt.Sprint(int64(pauses.Length()))}
	}
	w.pending = append(w.pending, summary)
	w.state.Err = w.encode()
	if w.state.Err == nil {
		w.state.Err = w.table.Close()
	}
	return w.state.Err
}
