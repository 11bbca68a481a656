package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
)

// While one piece of a batch is in use, the next are read. Each has at most pieceEvents events.
const piecesAhead, pieceEvents = 8, 1 << 12

// piece is a copy of a part of a batch. Its memory is reused.
type piece struct {
	tracing.Batch
	fields []tracing.Field
}

// take moves all but the later events out of rest. Only the last piece of a batch has its exits
// and its watermark.
func (p *piece) take(rest *tracing.Batch, earlierWatermark int64) {
	n := min(len(rest.Events), pieceEvents)
	p.Batch = tracing.Batch{
		Processes: slices.Clone(rest.Processes), Devices: slices.Clone(rest.Devices),
		Intervals: slices.Clone(rest.Intervals), CodeObjects: slices.Clone(rest.CodeObjects),
		ThreadTraces: slices.Clone(rest.ThreadTraces), Events: append(p.Events[:0], rest.Events[:n]...),
		Exits: slices.Clone(rest.Exits), Watermark: rest.Watermark, Lost: rest.Lost,
	}
	*rest = tracing.Batch{Events: rest.Events[n:], Exits: rest.Exits, Watermark: rest.Watermark, Lost: rest.Lost}
	if len(rest.Events) > 0 {
		p.Exits, p.Watermark = nil, earlierWatermark
	}
	p.fields = p.fields[:0]
	for i := range p.Events {
		if e := &p.Events[i]; len(e.Fields) > 0 {
			from := len(p.fields)
			p.fields = append(p.fields, e.Fields...)
			e.Fields = p.fields[from:]
		}
	}
}

// eachBatch reads a recording, and meanwhile calls use with its batches on another goroutine. It returns the error
// of use, or else the one that ended the recording. A panic of use reaches the caller.
func eachBatch(recording tracing.Reader, use func(*tracing.Batch) error) (err error) {
	full, free := make(chan *piece, piecesAhead), make(chan *piece, piecesAhead)
	for range piecesAhead {
		free <- new(piece)
	}
	done := make(chan struct{})
	var useErr error
	var usePanic any
	go func() {
		defer close(done)
		defer func() { usePanic = recover() }()
		for p := range full {
			if useErr = use(&p.Batch); useErr != nil {
				return
			}
			free <- p
		}
	}()
	defer func() {
		close(full)
		<-done
		if usePanic != nil {
			panic(usePanic)
		}
		err = cmp.Or(useErr, err)
	}()

	for watermark := int64(math.MinInt64); ; {
		batch, err := recording.Next()
		if err != nil {
			return err
		}
		for rest, first := *batch, true; first || len(rest.Events) > 0; first = false {
			select {
			case p := <-free:
				p.take(&rest, watermark)
				full <- p
			case <-done:
				return nil
			}
		}
		watermark = batch.Watermark
	}
}
