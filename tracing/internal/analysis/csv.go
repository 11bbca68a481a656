package analysis

import (
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// WriteCSV writes a heading and every row, under the keys that they have in JSON.
func (r *Report) WriteCSV(w io.Writer) error {
	out := sheet{csv.NewWriter(w), r.Complete}
	if r.By == ByLine {
		r.writeLines(out)
	} else {
		r.writeRows(out)
	}
	return out.close()
}

func (r *Report) writeRows(out sheet) {
	heading := []string{"name", "count", "total_ns", "share", "mean_ns", "median_ns", "p99_ns", "min_ns", "max_ns"}
	switch r.By {
	case ByKernel:
		heading = append(heading, "kind")
	case ByDevice:
		heading = append(heading, "host", "ranks", "uuid", "busy_ns", "span_ns")
	case ByProcess:
		heading = append(heading, "host", "ranks", "pid")
	}
	counters := keysOf(r.Rows, func(row *Row) map[string]float64 { return row.Counters })
	if len(counters) > 0 {
		heading = slices.Concat(heading, []string{"distorted", "counted"}, prefixed("counters.", counters))
	}
	devices := map[[2]string]Device{}
	for _, d := range r.Devices {
		devices[[2]string{d.Name, d.UUID}] = d
	}
	out.heading(heading)
	for i := range r.Rows {
		row := &r.Rows[i]
		cells := []any{row.Name, row.Count, row.Total, row.Share, row.Mean, row.Median, row.P99, row.Min, row.Max}
		switch r.By {
		case ByKernel:
			cells = append(cells, row.Kind)
		case ByDevice:
			d := devices[[2]string{row.Name, row.UUID}]
			cells = append(cells, row.Host, joinRanks(row.Ranks), row.UUID, d.Busy, d.Span)
		case ByProcess:
			cells = append(cells, row.Host, joinRanks(row.Ranks), row.PID)
		}
		if len(counters) > 0 {
			cells = appendValues(append(cells, row.Distorted, row.Counted), counters, row.Counters)
		}
		out.row(cells)
	}
}

func (r *Report) writeLines(out sheet) {
	reasons := keysOf(r.Lines, func(l *Line) map[string]uint64 { return l.Stalls })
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

// keysOf returns the keys that any of the rows has, in order.
func keysOf[R, V any](rows []R, values func(*R) map[string]V) []string {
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

// sheet writes CSV for a spreadsheet. Having no other place for it, it ends each row with
// whether the traces are complete.
type sheet struct {
	out      *csv.Writer
	complete bool
}

func (s sheet) heading(columns []string) {
	for i, column := range columns {
		columns[i] = asText(column)
	}
	_ = s.out.Write(append(columns, "complete")) // close has the error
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
	_ = s.out.Write(append(record, strconv.FormatBool(s.complete))) // close has the error
}

func (s sheet) close() error {
	s.out.Flush()
	return s.out.Error()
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
