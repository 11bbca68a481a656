package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

// maxTableChanges is how many rows the table has for each of changed, new and vanished.
const maxTableChanges = 10

// DiffCSV writes a heading, the total, the step, every kind, region, kernel and direction of copies, the
// memsets, and then the times per launch.
func DiffCSV(w io.Writer, d *analysis.Diff) error {
	out := newSheet(w, d.Complete)
	out.heading([]string{
		"by", "name", "status", "old_count", "new_count", "old_ns", "new_ns", "change_ns", "change_percent",
	})
	write := func(by string, changes ...analysis.Change) {
		for _, c := range changes {
			out.row([]any{by, c.Name, c.Status, c.OldCount, c.NewCount, c.Old, c.New, c.Change, optional(c.Percent)})
		}
	}
	write("total", d.Total)
	if d.Step != nil {
		write("step", *d.Step)
	}
	write("kind", d.Kinds...)
	write("region", d.Regions...)
	lists := []struct {
		by      string
		changes []analysis.Change
	}{{"kernel", d.Kernels}, {"copy", d.Copies}, {"memset", memsetRows(d)}}
	for _, list := range lists {
		write(list.by, list.changes...)
	}
	for _, list := range lists {
		for _, c := range list.changes {
			if c.PerLaunch != nil {
				write(list.by+"_per_launch", c.OfOneLaunch())
			}
		}
	}
	return out.close()
}

// memsetRows is empty if neither recording has a memset.
func memsetRows(d *analysis.Diff) []analysis.Change {
	if d.Memsets.OldCount+d.Memsets.NewCount == 0 {
		return nil
	}
	return []analysis.Change{d.Memsets}
}

// DiffTable writes the largest changes for a person to read. Width is as for ReportTable.
func DiffTable(w io.Writer, d *analysis.Diff, width int) error {
	var b strings.Builder
	if len(d.Kinds) > 0 {
		b.WriteString(changeTable("KERNELS", "KIND", d.Kinds, prose).text(width) + "\n")
	}
	if slices.ContainsFunc(d.Regions, func(c analysis.Change) bool { return c.Name != analysis.NoRegion }) {
		b.WriteString(changeTable("KERNELS", "REGION", d.Regions, pathName).text(width) + "\n")
	}
	if len(d.Kernels) > 0 && !d.CrossVendor {
		b.WriteString(changeTable("KERNELS", "KERNEL", d.Kernels, kernelNames()).text(width) + "\n")
	}
	if transfers := slices.Concat(d.Copies, memsetRows(d)); len(transfers) > 0 {
		b.WriteString(changeTable("COUNT", "COPY OR MEMSET", transfers, prose).text(width) + "\n")
	}
	describeSide(&b, &d.Old, "Old:", d.Total.OldCount, markedTime(d.Total.Old, d.Old.DistortedKernels > 0))
	describeSide(&b, &d.New, "New:", d.Total.NewCount, markedTime(d.Total.New, d.New.DistortedKernels > 0))
	fmt.Fprintf(&b, "Change:   %s of kernel time (%s)\n", difference(d.Total), relative(d.Total))
	if len(d.Copies) > 0 {
		fmt.Fprintf(&b, "          %s of copy time (%s)\n", difference(d.CopyTotal), relative(d.CopyTotal))
	}
	if len(memsetRows(d)) > 0 {
		fmt.Fprintf(&b, "          %s of memset time (%s)\n", difference(d.Memsets), relative(d.Memsets))
	}
	if s := d.Step; s != nil {
		fmt.Fprintf(&b, "Step:     %s → %s (%s), the medians of %d and %d\n",
			display.Time(s.Old), display.Time(s.New), relative(*s), s.OldCount, s.NewCount)
	}
	if d.LengthsDiffer() {
		b.WriteString("Note:     The runs have different numbers of steps: " +
			"compare the step and the times per launch, not totals.\n")
	}
	if d.Window != (analysis.Window{}) {
		fmt.Fprintf(&b, "Window:   %s\n", d.Window)
	}
	if d.CrossVendor {
		b.WriteString("Note:     The vendors differ, and so do their kernels: --format json lists them.\n")
	}
	if d.Old.DistortedKernels+d.New.DistortedKernels > 0 {
		b.WriteString("Note:     Collecting counters distorted the times marked " + distortedMark + ".\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func describeSide(b *strings.Builder, s *analysis.Side, title string, kernels uint64, time string) {
	fmt.Fprintf(b, "%-9s %s in %s", title, plural(kernels, "kernel"), time)
	if len(s.Vendors) > 0 {
		fmt.Fprintf(b, " on %s", formatName(strings.Trim(fmt.Sprint(s.Vendors), "[]")))
	}
	fmt.Fprintf(b, "; %s\n", s.Lost)
	for _, notice := range s.Notices {
		fmt.Fprintf(b, "Notice:   %s\n", names.Escape(notice))
	}
}

// changeTable lists the rows that both recordings have, then the new, then the vanished.
// It has a column for the change per launch if any row has one.
func changeTable(counted, heading string, changes []analysis.Change, name func(string) func(int) string) *grid {
	g := newGrid("OLD", "NEW", "CHANGE", "", counted, heading)
	cells := changeCells
	if slices.ContainsFunc(changes, func(c analysis.Change) bool { return c.PerLaunch != nil }) {
		g = newGrid("OLD", "NEW", "CHANGE", "", counted, "PER LAUNCH", heading)
		cells = cellsWithPerLaunch
	}
	inBoth := []analysis.Status{analysis.Slower, analysis.Faster, analysis.Same}
	for _, statuses := range [][]analysis.Status{inBoth, {analysis.Appeared}, {analysis.Vanished}} {
		rows := slices.DeleteFunc(slices.Clone(changes), func(c analysis.Change) bool {
			return !slices.Contains(statuses, c.Status)
		})
		shown := min(len(rows), maxTableChanges)
		for _, c := range rows[:shown] {
			g.add(name(c.Name), cells(c)...)
		}
		if rest := rows[shown:]; len(rest) > 0 {
			g.add(prose(leftOut(len(rest))), cells(analysis.SumChanges(rest...))...)
		}
	}
	return g
}

func changeCells(c analysis.Change) []any {
	before, after, count := display.Time(c.Old), display.Time(c.New), fmt.Sprintf("%d → %d", c.OldCount, c.NewCount)
	switch {
	case c.Status == analysis.Appeared:
		before = "-"
	case c.Status == analysis.Vanished:
		after = "-"
	case c.OldCount == c.NewCount:
		count = fmt.Sprint(c.NewCount)
	}
	return []any{before, after, difference(c), relative(c), count}
}

func cellsWithPerLaunch(c analysis.Change) []any {
	if c.PerLaunch == nil {
		return append(changeCells(c), "")
	}
	return append(changeCells(c), relative(c.OfOneLaunch()))
}

func difference(c analysis.Change) string {
	if c.Change < 0 {
		return "-" + display.Time(-c.Change)
	}
	return "+" + display.Time(c.Change)
}

func relative(c analysis.Change) string {
	if c.Percent == nil || c.Status == analysis.Vanished {
		return string(c.Status)
	}
	return fmt.Sprintf("%+.1f%%", *c.Percent)
}
