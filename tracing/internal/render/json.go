package render

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"

	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
)

// ReportJSON writes all of the report.
func ReportJSON(w io.Writer, r *analysis.Report) error {
	if r.By == analysis.ByLine {
		return writeJSON(w, struct {
			*analysis.Report
			Rows []analysis.Line `json:"rows"`
		}{r, append([]analysis.Line{}, r.Lines...)})
	}
	return writeJSON(w, r)
}

// DiffJSON writes all of the diff.
func DiffJSON(w io.Writer, d *analysis.Diff) error { return writeJSON(w, d) }

// isRawControl reports whether a terminal acts on a character that encoding/json does not escape.
func isRawControl(r rune) bool {
	return r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

func writeJSON(w io.Writer, v any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	out := bufio.NewWriter(w) // Flush returns any error.
	for r, _, err := text.ReadRune(); err == nil; r, _, err = text.ReadRune() {
		if isRawControl(r) {
			_, _ = fmt.Fprintf(out, `\u%04x`, r)
		} else {
			_, _ = out.WriteRune(r)
		}
	}
	return out.Flush()
}
