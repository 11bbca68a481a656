package html

import (
	"errors"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
)

// Builder makes the page of one recording, in one pass over its batches.
type Builder struct {
	timeline *timeline
	// sums has a builder for each kind of row, and recordings the part of each that
	// takes the batches.
	sums       []*analysis.Builder
	recordings []*analysis.Recording
	reports    []*analysis.Report
}

// NewBuilder returns a Builder whose first table has the rows that o asks for. Only
// those are filtered by name. The window holds for the whole page.
func NewBuilder(h tracing.Header, o analysis.Options) *Builder {
	b := &Builder{timeline: newTimeline(h, o.Window), sums: []*analysis.Builder{analysis.New(o)}}
	for _, by := range []analysis.By{analysis.ByKernel, analysis.ByLine, analysis.ByRegion, analysis.ByAPI} {
		if by != o.By {
			b.sums = append(b.sums, analysis.NewRowsBuilder(by, o.Window))
		}
	}
	for _, sum := range b.sums {
		b.recordings = append(b.recordings, sum.Begin(h))
	}
	return b
}

// Write adds a batch.
func (b *Builder) Write(batch *tracing.Batch) error {
	for _, r := range b.recordings {
		if err := r.Write(batch); err != nil {
			return err
		}
	}
	b.timeline.write(batch)
	return nil
}

// Close ends the recording. The other methods are for afterwards.
func (b *Builder) Close(stats tracing.Stats) (err error) {
	for i, r := range b.recordings {
		err = errors.Join(err, r.Close(stats))
		b.reports = append(b.reports, b.sums[i].Report())
	}
	b.timeline.markUnrecorded(b.recordings[0])
	return err
}

// Report returns the report that the options ask for.
func (b *Builder) Report() *analysis.Report { return b.reports[0] }

// ReadSources lets the page quote hot lines from the files that are allowed.
func (b *Builder) ReadSources(allowed analysis.Sources) {
	for _, r := range b.reports {
		r.ReadSources(allowed)
	}
}
