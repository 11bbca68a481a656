package session

import (
	"errors"
	"io"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// Convert writes the trace of a spool that is already whole in memory. Nothing
// is waiting to be recorded, so it keeps pace with w and drops nothing.
func Convert(w io.Writer, decoder capture.Decoder, records []byte) (tracing.Stats, error) {
	var (
		writer *tracefile.Writer
		batch  tracing.Batch
		books  ledger
	)
	for last := false; !last; empty(&batch) {
		n, err := decoder.Decode(records, &batch)
		if err != nil {
			return tracing.Stats{}, err
		}
		records = records[n:]
		if last = len(records) == 0 || decoder.Ended(); last {
			decoder.Finish(&batch)
		}
		if writer == nil {
			header, begun := decoder.Header()
			if !begun {
				return tracing.Stats{}, errors.New("the spool holds no recording")
			}
			if writer, err = tracefile.NewWriter(w, header); err != nil {
				return tracing.Stats{}, err
			}
		}
		books.pass(&batch, decoder.Stats().Lost)
		if err := writer.Write(&batch); err != nil {
			return tracing.Stats{}, err
		}
	}
	stats := books.close(decoder.Stats(), books.decoded)
	return stats, writer.Close(stats)
}
