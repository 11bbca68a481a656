package render

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

const (
	// maxTableCounters is how many counters the table shows of a row or a device.
	maxTableCounters = 40
	distortedMark    = "~"
)

// counterLines returns what goes under the name of a row that has counters.
func counterLines(row analysis.Row) []string {
	heading := "counters of " + plural(row.Counted, "kernel")
	if row.Counted < row.Count {
		heading = fmt.Sprintf("counters of %d of %d kernels", row.Counted, row.Count)
	}
	if speeds := achievedSpeeds(row.PerSecond); len(speeds) > 0 {
		heading += ": " + strings.Join(speeds, ", ")
	}
	shown, more := shownCounters(row.Counters)
	var nameWidth, valueWidth int
	values := make([]string, len(shown))
	for i, name := range shown {
		values[i] = formatValue(name, row.Counters[name])
		nameWidth, valueWidth = max(nameWidth, display.Width(formatName(name))), max(valueWidth, len(values[i]))
	}
	lines := []string{"  " + heading}
	if bounds := BoundsText(&row.Bounds); bounds != "" {
		lines = append(lines, "  "+bounds)
	}
	for i, name := range shown {
		short := formatName(name)
		line := fmt.Sprintf("    %s  %*s", short, nameWidth-display.Width(short)+valueWidth, values[i])
		if row.IsRate(name) {
			line += "  mean"
		} else if kernels, ok := row.CountedFewer[name]; ok {
			line += "  of " + plural(kernels, "kernel")
		}
		lines = append(lines, line)
	}
	if more > 0 {
		lines = append(lines, "    "+leftOut(more))
	}
	return lines
}

// BoundsText says what limits some kernels, with their shares of the peaks and their intensity. It may be empty.
func BoundsText(b *analysis.Bounds) string {
	var parts, shares []string
	if b.BoundBy != "" {
		parts = append(parts, "bound by "+b.BoundBy)
	}
	for i, share := range []*float64{b.Compute, b.Memory, b.DRAM} {
		if share != nil {
			shares = append(shares, fmt.Sprintf("%s %.0f%%", [...]string{"compute", "memory", "DRAM"}[i], 100**share))
		}
	}
	if len(shares) > 0 {
		parts = append(parts, strings.Join(shares, ", ")+" of peak")
	}
	if b.Intensity != nil {
		parts = append(parts, formatValue("", *b.Intensity)+" FLOP/byte")
	}
	return strings.Join(parts, "; ")
}

func achievedSpeeds(perSecond map[string]float64) (speeds []string) {
	read, hasRead := perSecond[tracing.DRAMReadBytes]
	written, hasWritten := perSecond[tracing.DRAMWriteBytes]
	switch bandwidth := formatSpeed(tracing.DRAMReadBytes, read+written); {
	case hasRead && hasWritten:
		speeds = append(speeds, bandwidth+" DRAM")
	case hasRead:
		speeds = append(speeds, bandwidth+" DRAM read")
	case hasWritten:
		speeds = append(speeds, bandwidth+" DRAM written")
	}
	if flops, ok := perSecond[tracing.FLOPs]; ok {
		speeds = append(speeds, formatSpeed(tracing.FLOPs, flops))
	}
	return speeds
}

func sampledTable(d *analysis.Sampled, width int) string {
	g := newGrid("MEAN", "MAX", "TOTAL", "COUNTER")
	shown, more := shownCounters(d.Counters)
	for _, name := range shown {
		c, format, total := d.Counters[name], formatValue, "-"
		if c.Total != nil {
			format, total = formatSpeed, formatValue(name, *c.Total)
		}
		g.add(prose(name), format(name, c.Mean), format(name, c.Max), total)
	}
	if more > 0 {
		g.add(prose(leftOut(more)))
	}
	return fmt.Sprintf("%s: %s over %s\n%s", formatName(d.Name), plural(d.Samples, "sample"),
		display.Time(d.Time), g.text(width))
}

func shownCounters[V any](counters map[string]V) (names []string, more int) {
	names = slices.Sorted(maps.Keys(counters))
	kept := min(len(names), maxTableCounters)
	return names[:kept], len(names) - kept
}

// counterNotes explains what the rows show of counters, and what they cannot.
func counterNotes(r *analysis.Report) (notes []string) {
	if n := r.Totals.DistortedKernels; n > 0 {
		verb, times := "were", "marked "+distortedMark
		if n == 1 {
			verb = "was"
		}
		if r.By == analysis.ByAPI {
			times += " and those of calls"
		}
		notes = append(notes, fmt.Sprintf("%s ran alone or %s replayed for counters, which distorts the times %s.",
			plural(n, "kernel"), verb, times))
	}
	if r.By == analysis.ByAPI && r.Totals.CountedKernels > 0 {
		notes = append(notes, "Counters belong to kernels and not to calls: --by kernel shows them.")
	} else if r.By == analysis.ByLine && r.Totals.CountedKernels > 0 {
		notes = append(notes, "Counters belong to kernels and not to lines: --by kernel shows them.")
	}
	return notes
}

// formatValue writes a whole number exactly, since counts are compared exactly.
func formatValue(name string, v float64) string {
	switch size := math.Abs(v); {
	case name == tracing.L2HitRate || name == tracing.Occupancy:
		return fmt.Sprintf("%.2f%%", v)
	case size >= 1e21 || size > 0 && size < 1:
		return fmt.Sprintf("%.3g", v)
	case size < 1000 && v != math.Trunc(v):
		return fmt.Sprintf("%.2f", v)
	}
	digits := strconv.FormatFloat(math.Abs(v), 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if v < 0 {
		return "-" + digits
	}
	return digits
}

// formatSpeed writes how much a counter counted in a second.
func formatSpeed(name string, v float64) string {
	unit := "/s"
	switch name {
	case tracing.DRAMReadBytes, tracing.DRAMWriteBytes:
		unit = "B/s"
	case tracing.FLOPs:
		unit = "FLOP/s"
	}
	return display.Scale(v, 1000, unit, "k"+unit, "M"+unit, "G"+unit, "T"+unit, "P"+unit)
}
