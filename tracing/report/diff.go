package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/render"
)

// DiffOptions are like [Options]. The window holds for both recordings.
type DiffOptions struct {
	// Format is Table if empty, and cannot be HTML.
	Format   Format
	From, To time.Duration
	Width    int
	Step     string
}

// Diff compares the GPU times of two recordings.
type Diff struct {
	// Complete says that both are.
	Complete bool
	// Old and New say what each of the two lacks.
	Old, New Side
	// Total is over all kernels.
	Total Change
	// Step has the median steps, and counts those after the warm-up. It is zero unless both recordings
	// have steps of one kind.
	Step Change
	// Each of these adds up to Total, and has the largest change first. Kinds such as
	// "matrix product" go by kernels' names, and compare across vendors.
	Kernels, Regions, Kinds []Change
	// Copies has a Change for each direction, and Memsets is over all of those.
	Copies  []Change
	Memsets Change

	diff analysis.Diff
}

// Side describes one recording of a [Diff]. Its fields are as in [Summary].
type Side struct {
	Lost    tracing.Loss
	Notices []tracing.Notice
}

// Change is what became of some kernels, copies or memsets. They are new if OldCount is zero, and have
// vanished if NewCount is.
type Change struct {
	// Name is that of a kernel, a path of regions, a kind or a direction.
	Name string
	// OldCount and NewCount count them in each recording.
	OldCount, NewCount uint64
	// Old and New add up their durations.
	Old, New time.Duration
}

// WriteDiff reads two recordings to their ends, and writes their differences to w, which
// may be [io.Discard].
func WriteDiff(w io.Writer, before, after tracing.Reader, o DiffOptions) (*Diff, error) {
	window := analysis.Window{From: o.From, To: o.To}
	if err := errors.Join(window.Check(), choose("Format", o.Format, Table, JSON, CSV)); err != nil {
		return nil, fmt.Errorf("diff: %w", err)
	}
	first := analysis.NewDiffBuilder(before.Header(), window, o.Step)
	if err := read(before, first, nil); err != nil {
		return nil, fmt.Errorf("the old recording: %w", err)
	}
	second := analysis.NewDiffBuilder(after.Header(), window, o.Step)
	if err := read(after, second, nil); err != nil {
		return nil, fmt.Errorf("the new recording: %w", err)
	}
	d := analysis.Compare(first, second)
	var err error
	switch o.Format {
	case JSON:
		err = render.DiffJSON(w, d)
	case CSV:
		err = render.DiffCSV(w, d)
	default:
		err = render.DiffTable(w, d, o.Width)
	}
	if err != nil {
		return nil, err
	}
	return &Diff{
		Complete: d.Complete,
		Old:      Side{tracing.Loss(d.Old.Lost), d.Old.AllNotices()},
		New:      Side{tracing.Loss(d.New.Lost), d.New.AllNotices()},
		Total:    changes(d.Total)[0],
		Step:     changes(*cmp.Or(d.Step, new(analysis.Change)))[0],
		Kernels:  changes(d.Kernels...),
		Regions:  changes(d.Regions...),
		Kinds:    changes(d.Kinds...),
		Copies:   changes(d.Copies...),
		Memsets:  changes(d.Memsets)[0],
		diff:     *d,
	}, nil
}

func changes(from ...analysis.Change) (to []Change) {
	for _, c := range from {
		to = append(to, Change{Name: c.Name, OldCount: c.OldCount, NewCount: c.NewCount, Old: c.Old, New: c.New})
	}
	return to
}

// Gate is the command's --fail-above. Its error says where time grew by more than percent:
// in all kernels or all GPU work, or in a region, a kernel, a direction of copies or the
// memsets, if both recordings have it and it takes at least 1% of the new total. Where counts
// differ, the last three are also gated per launch. Across vendors only regions and totals
// are gated. The median step is gated too, and runs with different numbers of steps only by that and
// per launch. A recording that is incomplete or has nothing to compare gives an error too.
func (d *Diff) Gate(percent float64) error { return d.diff.Gate(percent) }
