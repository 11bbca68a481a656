package analysis

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
)

// WriteJSON writes all of the report.
func (r *Report) WriteJSON(w io.Writer) error {
	if r.By == ByLine {
		return writeJSON(w, struct {
			*Report
			Rows []Line `json:"rows"`
		}{r, append([]Line{}, r.Lines...)})
	}
	return writeJSON(w, r)
}

// WriteJSON writes all of the diff.
func (d *Diff) WriteJSON(w io.Writer) error { return writeJSON(w, d) }

// isRawControl is true of what a terminal acts on and encoding/json lets through.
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
	out := bufio.NewWriter(w) // Flush has the error
	for r, _, err := text.ReadRune(); err == nil; r, _, err = text.ReadRune() {
		if isRawControl(r) {
			_, _ = fmt.Fprintf(out, `\u%04x`, r)
		} else {
			_, _ = out.WriteRune(r)
		}
	}
	return out.Flush()
}
