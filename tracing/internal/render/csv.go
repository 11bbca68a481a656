package render

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

// ReportCSV writes a heading and every row, under the keys that they have in JSON.
func ReportCSV(w io.Writer, r *analysis.Report) error {
	out := newSheet(w, r.Complete)
	if r.By == analysis.ByLine {
		writeLines(out, r)
	} else {
		writeRows(out, r)
	}
	return out.close()
}

func writeRows(out sheet, r *analysis.Report) {
	heading := []string{"name", "count", "total_ns", "share", "mean_ns", "median_ns", "p99_ns", "min_ns", "max_ns"}
	switch r.By {
	case analysis.ByKernel:
		heading = append(heading, "kind")
	case analysis.ByLaunch:
		heading = append(heading, "kind", "grid", "block", "shared_memory_bytes")
	case analysis.ByCaller:
		heading = append(heading, "file", "line", "source")
	case analysis.ByDevice:
		heading = append(heading, "host", "ranks", "uuid", "busy_ns", "span_ns")
	case analysis.ByProcess:
		heading = append(heading, "host", "ranks", "pid")
	}
	counters := KeysOf(r.Rows, func(row *analysis.Row) map[string]float64 { return row.Counters })
	fewer := KeysOf(r.Rows, func(row *analysis.Row) map[string]uint64 { return row.CountedFewer })
	if len(counters) > 0 {
		heading = slices.Concat(heading, []string{"distorted", "counted"}, prefixed("counters.", counters),
			prefixed("counted_fewer.", fewer))
	}
	devices := map[[2]string]analysis.Device{}
	for _, d := range r.Devices {
		devices[[2]string{d.Name, d.UUID}] = d
	}
	out.heading(heading)
	for i := range r.Rows {
		row := &r.Rows[i]
		cells := []any{row.Name, row.Count, row.Total, row.Share, row.Mean, row.Median, row.P99, row.Min, row.Max}
		switch r.By {
		case analysis.ByKernel:
			cells = append(cells, row.Kind)
		case analysis.ByLaunch:
			l := cmp.Or(row.Launch, new(analysis.Launch))
			cells = append(cells, row.Kind, Dimensions(l.Grid), Dimensions(l.Block), l.SharedMemory)
		case analysis.ByCaller:
			cells = append(cells, row.File, row.Line, row.Source)
		case analysis.ByDevice:
			d := devices[[2]string{row.Name, row.UUID}]
			cells = append(cells, row.Host, row.RankList(), row.UUID, d.Busy, d.Span)
		case analysis.ByProcess:
			cells = append(cells, row.Host, row.RankList(), row.PID)
		}
		if len(counters) > 0 {
			cells = appendValues(append(cells, row.Distorted, row.Counted), counters, row.Counters)
			cells = appendValues(cells, fewer, row.CountedFewer)
		}
		out.row(cells)
	}
}

func writeLines(out sheet, r *analysis.Report) {
	reasons := KeysOf(r.Lines, func(l *analysis.Line) map[string]uint64 { return l.Stalls })
	heading := []string{
		"name", "file", "line", "offset", "no_line", "source", "samples", "not_issued", "without_launch",
	}
	out.heading(append(heading, prefixed("stalls.", reasons)...))
	for i := range r.Lines {
		l := &r.Lines[i]
		cells := []any{
			l.Name, l.File, l.Line, optional(l.Offset), l.NoLine, l.Source, l.Samples,
			l.NotIssued.Samples, l.WithoutLaunch,
		}
		out.row(appendValues(cells, reasons, l.Stalls))
	}
}

// KeysOf returns the keys that any of the rows has, in order.
func KeysOf[R, V any](rows []R, values func(*R) map[string]V) []string {
	all := map[string]V{}
	for i := range rows {
		maps.Copy(all, values(&rows[i]))
	}
	return slices.Sorted(maps.Keys(all))
}

func prefixed(prefix string, keys []string) (columns []string) {
	for _, key := range keys {
		columns = append(columns, prefix+key)
	}
	return columns
}

func appendValues[V any](cells []any, keys []string, values map[string]V) []any {
	for _, key := range keys {
		var cell any
		if v, ok := values[key]; ok {
			cell = v
		}
		cells = append(cells, cell)
	}
	return cells
}

func optional[T any](p *T) any {
	if p == nil {
		return nil
	}
	return *p
}

// sheet writes CSV for a spreadsheet. The last column of each row says whether the traces are
// complete, because CSV has no other place for that.
type sheet struct {
	out      *csv.Writer
	complete bool
	// If the output is a terminal, the text is held in pending until close escapes it.
	terminal io.Writer
	pending  *strings.Builder
}

func newSheet(w io.Writer, complete bool) sheet {
	if !display.IsTerminal(w) {
		return sheet{out: csv.NewWriter(w), complete: complete}
	}
	pending := new(strings.Builder)
	return sheet{out: csv.NewWriter(pending), complete: complete, terminal: w, pending: pending}
}

func (s sheet) heading(columns []string) {
	for i, column := range columns {
		columns[i] = asText(column)
	}
	_ = s.out.Write(append(columns, "complete")) // close returns any error.
}

func (s sheet) row(cells []any) {
	record := make([]string, len(cells), len(cells)+1)
	for i, cell := range cells {
		switch v := cell.(type) {
		case nil:
		case string:
			record[i] = asText(v)
		case time.Duration:
			record[i] = strconv.FormatInt(int64(v), 10)
		case float64:
			record[i] = strconv.FormatFloat(v, 'f', -1, 64)
		default:
			record[i] = fmt.Sprint(v)
		}
	}
	_ = s.out.Write(append(record, strconv.FormatBool(s.complete))) // close returns any error.
}

func (s sheet) close() error {
	s.out.Flush()
	if s.terminal == nil {
		return s.out.Error()
	}
	for line := range strings.Lines(s.pending.String()) {
		if _, err := fmt.Fprintln(s.terminal, names.Escape(strings.TrimSuffix(line, "\n"))); err != nil {
			return err
		}
	}
	return nil
}

// asText puts an apostrophe before what a spreadsheet might take for a formula.
func asText(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if strings.IndexAny(strings.TrimLeftFunc(text, unicode.IsSpace), "=+-@") == 0 ||
		strings.IndexAny(text, "\t\r") == 0 {
		return "'" + text
	}
	return text
}
