package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/callers"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

func deviceTable(r *analysis.Report) *grid {
	g := newGrid("BUSY", "SPAN", "OF SPAN", "OF TRACE", "GPU")
	shown := r.Devices[:min(len(r.Devices), maxTableRows)]
	for i, d := range shown {
		name := pathName(d.Name)
		if len(r.Devices) > 1 {
			number := fmt.Sprintf("#%d ", i+1)
			name = func(width int) string { return number + pathName(d.Name)(width-len(number)) }
		}
		g.add(name, markedTime(d.Busy, d.Approximate), d.Span, d.Share,
			d.TraceShare)
	}
	if more := len(r.Devices) - len(shown); more > 0 {
		g.add(prose(leftOut(more)))
	}
	return g
}

func deviceNotes(r *analysis.Report) (notes []string) {
	if slices.ContainsFunc(r.Devices, func(d analysis.Device) bool { return d.Approximate }) {
		notes = append(notes, "Some work came too far out of order to be placed: "+
			"a busy time marked "+distortedMark+" may be too low.")
	}
	if note := QueuedNote(r.Devices); note != "" {
		notes = append(notes, note)
	}
	return notes
}

// QueuedNote says for how long GPUs seem to have run work from before the recording, if any did.
func QueuedNote(devices []analysis.Device) string {
	var longest time.Duration
	for _, d := range devices {
		longest = max(longest, d.Queued)
	}
	if longest == 0 {
		return ""
	}
	return "A GPU's first work waited behind work that was not recorded. " +
		"Up to " + display.Time(longest) + " of its time is therefore neither busy nor idle."
}

func gapTable(r *analysis.Report) *grid {
	several := len(r.Devices) > 1
	g := newGrid("IDLE", "AT", "THE HOST MEANWHILE")
	if several {
		g = newGrid("IDLE", "AT", "GPU", "THE HOST MEANWHILE")
	}
	for _, gap := range r.Gaps[:min(len(r.Gaps), maxTableGaps)] {
		cells := []any{gap.Duration, gap.Start}
		if several {
			i := slices.IndexFunc(r.Devices, func(d analysis.Device) bool { return d.Name == gap.Device })
			cells = append(cells, fmt.Sprintf("#%d", i+1))
		}
		g.add(prose(HostDuring(&gap)), cells...)
	}
	return g
}

// HostDuring sums up a gap's Host in a few words: the first call, operator and range, each with its part
// of the gap. Those that cover half of it lead, and the rest follow by size. The gap's line comes before
// them all. The names in it are not escaped.
func HostDuring(g *analysis.Gap) string {
	var firsts []analysis.Activity
	for i, a := range g.Host {
		if a.Location == nil && (i == 0 || a.Level() != g.Host[i-1].Level()) {
			firsts = append(firsts, a)
		}
	}
	slices.SortStableFunc(firsts, func(a, b analysis.Activity) int {
		return cmp.Compare(min(2*b.Time, g.Duration), min(2*a.Time, g.Duration))
	})
	share := func(a *analysis.Activity) string {
		if text := fmt.Sprintf("%.0f%%", 100*analysis.Ratio(a.Time, g.Duration)); text != "0%" {
			return text
		}
		return "<1%"
	}
	var parts []string
	if line := g.HostLine(); line != nil {
		parts = append(parts, share(line)+" at "+callers.Place(path.Base(g.File), g.Line))
	} else if g.Location != nil {
		parts = append(parts, "before "+callers.Place(path.Base(g.File), g.Line))
	}
	for _, a := range firsts {
		parts = append(parts, share(&a)+" in "+a.Name)
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing that was recorded")
}
