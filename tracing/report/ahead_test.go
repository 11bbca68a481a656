package report

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

// reusingReader gives 20 batches in the same memory. Each event has its number as its Start and in a field.
type reusingReader struct {
	tracing.Reader
	batch tracing.Batch
	next  int64
}

const longBatch = 2*pieceEvents + 1

func (r *reusingReader) Next() (*tracing.Batch, error) {
	if r.next == 20*longBatch {
		return nil, io.EOF
	}
	if r.next == 0 {
		r.batch.Processes = make([]tracing.Process, 1)
		for range longBatch {
			r.batch.Events = append(r.batch.Events, tracing.Event{Fields: make([]tracing.Field, 1)})
		}
	}
	for i := range r.batch.Events {
		r.batch.Events[i].Start, r.batch.Events[i].Fields[0].Value = r.next, r.next
		r.next++
	}
	r.batch.Watermark = r.next
	return &r.batch, nil
}

func TestReadingAheadKeepsEveryEventAndTheWatermarksPromise(t *testing.T) {
	var next, wrong, processes, watermark int64
	err := eachBatch(new(reusingReader), func(b *tracing.Batch) error {
		for i := range b.Events {
			if e := &b.Events[i]; e.Start != next || e.Fields[0].Value != next || e.Start < watermark {
				wrong++
			}
			next++
		}
		processes, watermark = processes+int64(len(b.Processes)), b.Watermark
		return nil
	})
	require.Equal(t, io.EOF, err)
	assert.Equal(t, []int64{20 * longBatch, 0, 20, 20 * longBatch}, []int64{next, wrong, processes, watermark})
}

func TestReadingAheadEndsWithAFailure(t *testing.T) {
	full := errors.New("full")
	assert.Equal(t, full, eachBatch(new(reusingReader), func(*tracing.Batch) error { return full }))
	assert.PanicsWithError(t, "full", func() {
		_ = eachBatch(new(reusingReader), func(*tracing.Batch) error { panic(full) })
	})
}
