// Package names makes the names in a trace fit to be shown. They come from the
// profiled program, so they may hold any bytes and be of any length.
package names

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ianlancetaylor/demangle"
)

// A short symbol can stand for an enormous name, so both are limited.
const (
	maxSymbolBytes = 64 << 10
	maxNameBits    = 17
)

// Demangle returns the source's spelling of a C++ or Rust symbol. Anything
// else it returns as it is, and also a symbol that is too long to spell out.
func Demangle(symbol string) (name string) {
	if len(symbol) > maxSymbolBytes {
		return symbol
	}
	// The demangler recovers only from the mistakes that it expects.
	defer func() {
		if recover() != nil {
			name = symbol
		}
	}()
	name, err := demangle.ToString(symbol, demangle.MaxLength(maxNameBits))
	if err != nil || len(name) >= 1<<maxNameBits {
		return symbol
	}
	return name
}

// Cut returns s if it has at most limit bytes, and otherwise a copy of its
// beginning that ends in an ellipsis.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	n := limit - len("…")
	for least := n - utf8.UTFMax + 1; n > least && !utf8.RuneStart(s[n]); {
		n--
	}
	return s[:n] + "…"
}

// PathSeparator comes between a region and one within it.
const PathSeparator = " > "

const maxPathBytes = 16 << 10

// Path joins the names of nested regions, outermost first.
func Path(regions []string) string {
	if len(regions) == 1 && regions[0] != "" {
		return Cut(regions[0], maxPathBytes)
	}
	var b strings.Builder
	for i := 0; i < len(regions) && b.Len() <= maxPathBytes; i++ {
		if i > 0 {
			b.WriteString(PathSeparator)
		}
		b.WriteString(Cut(cmp.Or(regions[i], "(unnamed)"), maxPathBytes))
	}
	return Cut(b.String(), maxPathBytes)
}

// Escape spells out, as a Go string would, whatever a terminal might act on or
// fail to show.
func Escape(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && (r != utf8.RuneError || n > 1) {
			b.WriteString(s[:n])
		} else {
			b.WriteString(strings.Trim(strconv.Quote(s[:n]), `"`))
		}
		s = s[n:]
	}
	return b.String()
}

// InnerRegions returns the regions in which a graph was captured, without the outer ones that
// enclose its replay too.
func InnerRegions(capture, replay []string) []string {
	for len(capture) > 0 && len(replay) > 0 && capture[0] == replay[0] {
		capture, replay = capture[1:], replay[1:]
	}
	return capture
}
