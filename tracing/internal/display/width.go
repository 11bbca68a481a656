// Package display formats names and quantities for people. It measures text in a terminal's
// columns, of which a Chinese character takes two and a combining accent none.
package display

import (
	"io"
	"iter"
	"os"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// bytesPerColumn makes a letter under thousands of accents count as long.
const bytesPerColumn = 32

// characters yields the offset and the width of each thing that a terminal shows as one.
func characters(s string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for at, state := 0, -1; at < len(s); {
			cluster, _, width, next := uniseg.FirstGraphemeClusterInString(s[at:], state)
			if !yield(at, max(width, len(cluster)/bytesPerColumn)) {
				return
			}
			at, state = at+len(cluster), next
		}
	}
}

// Width returns the columns that s takes.
func Width(s string) (columns int) {
	for _, width := range characters(s) {
		columns += width
	}
	return columns
}

// head returns as much of the beginning of s as fits.
func head(s string, columns int) string {
	for at, width := range characters(s) {
		columns -= width
		if columns < 0 {
			return s[:at]
		}
	}
	return s
}

// CutEnd returns s if it fits, and otherwise its beginning and an ellipsis.
func CutEnd(s string, columns int) string {
	if len(head(s, columns)) == len(s) {
		return s
	}
	return head(s, columns-1) + "…"
}

// CutStart returns s if it fits, and otherwise an ellipsis and its end.
func CutStart(s string, columns int) string {
	rest := Width(s)
	if rest <= columns {
		return s
	}
	for at, width := range characters(s) {
		if rest < columns {
			return "…" + s[at:]
		}
		rest -= width
	}
	return "…"
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
