package analysis

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	maxTableRows = 25
	maxTableGaps = 5
)

// WriteTable writes the report for a person to read: the GPUs, the longest rows, the copies,
// the gaps, the sampled counters, the totals, what was lost and the notices. Names are
// shortened to fit a terminal of the given width, or to 72 characters if that is zero.
func (r *Report) WriteTable(w io.Writer, width int) error {
	var tables []string
	if len(r.Devices) > 0 && r.By != ByLine {
		tables = append(tables, r.deviceTable().text(width))
	}
	tables = append(tables, r.rowTable(width))
	if len(r.Copies) > 0 {
		tables = append(tables, r.copyTable().text(width))
	}
	if r.ShowsNoOrigin() {
		tables = append(tables, r.noOriginTable().text(width))
	}
	if len(r.Gaps) > 0 && r.By != ByLine {
		tables = append(tables, r.gapTable().text(width))
	}
	for i := range r.Sampled {
		tables = append(tables, r.Sampled[i].table(width))
	}
	_, err := io.WriteString(w, strings.Join(append(tables, r.summary()), "\n"))
	return err
}

func (r *Report) summary() string {
	var b strings.Builder
	t := r.Totals
	fmt.Fprintf(&b, "Kernels:  %d in %s\n", t.Kernels, markedTime(t.KernelTime, t.DistortedKernels > 0))
	if t.Copies > 0 {
		fmt.Fprintf(&b, "Copies:   %d in %s, %s\n", t.Copies, formatTime(t.CopyTime), totalSize(t.CopyBytes))
	}
	if t.Memsets > 0 {
		fmt.Fprintf(&b, "Memsets:  %d in %s, %s\n", t.Memsets, formatTime(t.MemsetTime), totalSize(t.MemsetBytes))
	}
	fmt.Fprintf(&b, "Blocked:  %s\n", r.Sync)
	if tt := t.ThreadTraces; tt != nil {
		fmt.Fprintf(&b, "Waves:    %s, %s, %d possibly truncated\n", plural(tt.Count, "thread trace"),
			formatBytes(tt.Bytes), tt.MaybeTruncated)
	}
	if t.PCSamples != nil {
		fmt.Fprintf(&b, "Samples:  %s\n", r.sampleSummary())
	}
	fmt.Fprintf(&b, "Recorded: %s over %s", plural(t.Events, "event"), formatTime(t.Duration-t.Unrecorded))
	if t.Unrecorded > 0 {
		fmt.Fprintf(&b, "; another %s was not recorded, and is neither busy nor idle", formatTime(t.Unrecorded))
	}
	b.WriteString("\n")
	if r.Window != (Window{}) {
		fmt.Fprintf(&b, "Window:   %s\n", r.Window)
	}
	if r.Name != "" {
		fmt.Fprintf(&b, "Rows:     only those that match %s\n", names.Escape(r.Name))
	}
	fmt.Fprintf(&b, "Trace:    %s\n", r.Lost)
	for _, note := range slices.Concat(r.counterNotes(), r.sampleNotes(), r.deviceNotes()) {
		fmt.Fprintf(&b, "Note:     %s\n", note)
	}
	for _, notice := range r.Notices {
		fmt.Fprintf(&b, "Notice:   %s\n", names.Escape(notice))
	}
	return b.String()
}

func totalSize(bytes uint64) string {
	if bytes == 0 {
		return "of unknown size"
	}
	return formatBytes(bytes)
}

func (w Window) String() string {
	if w.To == 0 {
		return fmt.Sprintf("from %v to the end", w.From)
	}
	return fmt.Sprintf("from %v to %v", w.From, w.To)
}

// String says how long threads were blocked, or that the recording could not know.
func (s Sync) String() string {
	if s.Count == 0 {
		if s.Known {
			return "no time in synchronisation"
		}
		if s.filtered {
			return "unknown: waits were not recorded (add sync to the filter)"
		}
		return "unknown: waits were not recorded"
	}
	text := fmt.Sprintf("%s in %s", formatTime(s.Time), plural(s.Count, "wait"))
	if !s.Known {
		return "at least " + text + ": not all waits were recorded"
	}
	return fmt.Sprintf("%s, %.0f%% of it in %s", text, 100*s.Rows[0].Share, formatName(s.Rows[0].Name))
}

// String says whether a trace is complete, and if not, what it lacks.
func (l Lost) String() string { return names.Loss(tracing.Loss(l)) }

func (r *Report) rowTable(width int) string {
	switch {
	case r.Name != "" && len(r.Rows)+len(r.Lines) == 0:
		return "No row matches the name filter.\n"
	case r.By == ByLine:
		return r.lineTable(width)
	case len(r.Rows) > 0:
	case r.Window != Window{}:
		return "Nothing of this kind starts in the window.\n"
	case r.By == ByAPI:
		return "No runtime or driver calls were recorded.\n"
	default:
		return "No kernels were recorded.\n"
	}
	counted, name := "KERNELS", pathName
	if r.By == ByKernel || r.By == ByAPI {
		counted, name = "COUNT", kernelName
	}
	g := newGrid("TOTAL", "SHARE", counted, "MEAN", "MEDIAN", "P99", strings.ToUpper(string(r.By)))
	rows := longest(r.Rows)
	for i, row := range rows {
		if i == len(rows)-1 && len(rows) < len(r.Rows) {
			name = prose
		}
		marked := func(d time.Duration) string { return markedTime(d, row.Distorted) }
		if row.Count == 0 {
			g.add(name(row.Name), "-", "-", "-", "-", "-", "-")
		} else {
			g.add(name(row.Name), marked(row.Total), formatShare(row.Share), fmt.Sprint(row.Count),
				marked(time.Duration(math.Round(row.Mean))), marked(row.Median), marked(row.P99))
		}
		if len(row.Counters) > 0 {
			for _, line := range counterLines(row) {
				g.add(plain(line))
			}
		}
	}
	return g.text(width)
}

func (r *Report) copyTable() *grid {
	g := newGrid("TOTAL", "COUNT", "SIZE", "RATE", "COPY")
	for _, row := range longest(r.Copies) {
		size, rate := "-", "-" // some tools do not record sizes
		if row.Bytes > 0 {
			size = formatBytes(row.Bytes)
		}
		if row.Bandwidth > 0 {
			rate = scale(row.Bandwidth, 1000, "B/s", "kB/s", "MB/s", "GB/s", "TB/s")
		}
		g.add(prose(row.Name), formatTime(row.Total), fmt.Sprint(row.Count), size, rate)
	}
	return g
}

// longest returns the first rows, and one without counters for all the others.
// Rows that have counters were asked for, so they have an allowance of their own.
func longest(rows []Row) (shown []Row) {
	if len(rows) <= maxTableRows {
		return rows
	}
	const kept = maxTableRows - 1
	var others Row
	counted := 0
	for i, row := range rows {
		if row.Counted > 0 {
			counted++
		}
		if i < kept || row.Counted > 0 && counted <= kept {
			shown = append(shown, row)
		} else {
			others.merge(&row)
			others.Share += row.Share
		}
	}
	if others.empty() {
		return shown
	}
	others.Name = leftOut(len(rows) - len(shown))
	share := others.Share
	others.derive(0)
	others.Share = share
	return append(shown, others)
}

func leftOut(n int) string { return fmt.Sprintf("(%d more: --format json lists them)", n) }
