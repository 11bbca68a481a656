package analysis

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/internal/names"
)

// maxTableChanges is how many rows the table has for each of changed, new and vanished.
const maxTableChanges = 10

// WriteCSV writes a heading, the total, every kind, region, kernel and direction of copies, the
// memsets, and then the times per launch.
func (d *Diff) WriteCSV(w io.Writer) error {
	out := sheet{csv.NewWriter(w), d.Complete}
	out.heading([]string{
		"by", "name", "status", "old_count", "new_count", "old_ns", "new_ns", "change_ns", "change_percent",
	})
	write := func(by string, changes ...Change) {
		for _, c := range changes {
			out.row([]any{by, c.Name, c.Status, c.OldCount, c.NewCount, c.Old, c.New, c.Change, optional(c.Percent)})
		}
	}
	write("total", d.Total)
	write("kind", d.Kinds...)
	write("region", d.Regions...)
	lists := []struct {
		by      string
		changes []Change
	}{{"kernel", d.Kernels}, {"copy", d.Copies}, {"memset", d.memsetRows()}}
	for _, list := range lists {
		write(list.by, list.changes...)
	}
	for _, list := range lists {
		for _, c := range list.changes {
			if c.PerLaunch != nil {
				write(list.by+"_per_launch", c.perLaunchChange())
			}
		}
	}
	return out.close()
}

// memsetRows is empty if neither recording has a memset.
func (d *Diff) memsetRows() []Change {
	if d.Memsets.OldCount+d.Memsets.NewCount == 0 {
		return nil
	}
	return []Change{d.Memsets}
}

// perLaunchChange returns c with the times of one launch, to the nanosecond.
func (c Change) perLaunchChange() Change {
	each := Change{
		Name: c.Name, OldCount: c.OldCount, NewCount: c.NewCount,
		Old: time.Duration(math.Round(c.PerLaunch.Old)), New: time.Duration(math.Round(c.PerLaunch.New)),
	}.finished()
	each.Percent = &c.PerLaunch.Percent
	return each
}

// WriteTable writes the largest changes for a person to read. Width is as for a Report.
func (d *Diff) WriteTable(w io.Writer, width int) error {
	var b strings.Builder
	if len(d.Kinds) > 0 {
		b.WriteString(changeTable("KERNELS", "KIND", d.Kinds, prose).text(width) + "\n")
	}
	if slices.ContainsFunc(d.Regions, func(c Change) bool { return c.Name != noRegion }) {
		b.WriteString(changeTable("KERNELS", "REGION", d.Regions, pathName).text(width) + "\n")
	}
	if len(d.Kernels) > 0 && !d.CrossVendor {
		b.WriteString(changeTable("KERNELS", "KERNEL", d.Kernels, kernelName).text(width) + "\n")
	}
	if transfers := slices.Concat(d.Copies, d.memsetRows()); len(transfers) > 0 {
		b.WriteString(changeTable("COUNT", "COPY OR MEMSET", transfers, prose).text(width) + "\n")
	}
	d.Old.describe(&b, "Old:", d.Total.OldCount, markedTime(d.Total.Old, d.Old.DistortedKernels > 0))
	d.New.describe(&b, "New:", d.Total.NewCount, markedTime(d.Total.New, d.New.DistortedKernels > 0))
	fmt.Fprintf(&b, "Change:   %s of kernel time (%s)\n", d.Total.difference(), d.Total.relative())
	if len(d.Copies) > 0 {
		fmt.Fprintf(&b, "          %s of copy time (%s)\n", d.CopyTotal.difference(), d.CopyTotal.relative())
	}
	if len(d.memsetRows()) > 0 {
		fmt.Fprintf(&b, "          %s of memset time (%s)\n", d.Memsets.difference(), d.Memsets.relative())
	}
	if d.Window != (Window{}) {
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

func (s *Side) describe(b *strings.Builder, title string, kernels uint64, time string) {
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
func changeTable(counted, heading string, changes []Change, name func(string) func(int) string) *grid {
	g := newGrid("OLD", "NEW", "CHANGE", "", counted, heading)
	cells := Change.cells
	if slices.ContainsFunc(changes, func(c Change) bool { return c.PerLaunch != nil }) {
		g = newGrid("OLD", "NEW", "CHANGE", "", counted, "PER LAUNCH", heading)
		cells = Change.cellsWithPerLaunch
	}
	for _, statuses := range [][]Status{{Slower, Faster, Same}, {Appeared}, {Vanished}} {
		var rest Change
		n := 0
		for _, c := range changes {
			if !slices.Contains(statuses, c.Status) {
				continue
			}
			if n++; n <= maxTableChanges {
				g.add(name(c.Name), cells(c)...)
			} else {
				rest.OldCount, rest.NewCount, rest.Old, rest.New = rest.OldCount+c.OldCount, rest.NewCount+
					c.NewCount, rest.Old+c.Old, rest.New+c.New
			}
		}
		if n > maxTableChanges {
			g.add(prose(leftOut(n-maxTableChanges)), cells(rest.finished())...)
		}
	}
	return g
}

func (c Change) cells() []string {
	before, after, count := formatTime(c.Old), formatTime(c.New), fmt.Sprintf("%d → %d", c.OldCount, c.NewCount)
	switch {
	case c.Status == Appeared:
		before = "-"
	case c.Status == Vanished:
		after = "-"
	case c.OldCount == c.NewCount:
		count = fmt.Sprint(c.NewCount)
	}
	return []string{before, after, c.difference(), c.relative(), count}
}

func (c Change) cellsWithPerLaunch() []string {
	if c.PerLaunch == nil {
		return append(c.cells(), "")
	}
	return append(c.cells(), c.perLaunchChange().relative())
}

func (c Change) difference() string {
	if c.Change < 0 {
		return "-" + formatTime(-c.Change)
	}
	return "+" + formatTime(c.Change)
}

func (c Change) relative() string {
	if c.Percent == nil || c.Status == Vanished {
		return string(c.Status)
	}
	return fmt.Sprintf("%+.1f%%", *c.Percent)
}
