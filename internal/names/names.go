// Package names makes the names in a trace fit to be shown. They come from the
// profiled program, so they may hold any bytes and be of any length.
package names

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ianlancetaylor/demangle"

	"github.com/gpuprof/gpuprof/tracing"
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

var (
	// PyTorch's emit_nvtx follows an operator's name with these, whose values differ each time.
	operatorKeys = []string{", seq = ", ", op_id = ", ", sizes = ", ", stashed seq = "}
	// XLA has these, each with a number, among the keys in a range's name.
	xlaKeys = []string{",unique_hlo_op_id=", ",program_id="}
)

// Region returns the name of a range without the ids that frameworks put in it.
func Region(name string) string {
	if !strings.Contains(name, "=") {
		return name
	}
	for _, key := range operatorKeys {
		name, _, _ = strings.Cut(name, key)
	}
	for _, key := range xlaKeys {
		before, after, _ := strings.Cut(name, key)
		name = before + strings.TrimLeft(after, "0123456789")
	}
	return name
}

// Path joins the names of nested regions, outermost first, as Region gives them.
func Path(regions []string) string {
	if len(regions) == 1 {
		return Cut(cmp.Or(Region(regions[0]), "(unnamed)"), maxPathBytes)
	}
	var b strings.Builder
	for i := 0; i < len(regions) && b.Len() <= maxPathBytes; i++ {
		if i > 0 {
			b.WriteString(PathSeparator)
		}
		b.WriteString(Cut(cmp.Or(Region(regions[i]), "(unnamed)"), maxPathBytes))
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

// Regions returns those of an event's launch, and then those in which its graph was captured, but for
// the outer ones that both have.
func Regions(e *tracing.Event) (regions []string) {
	if e.Origin != nil {
		regions = e.Origin.Regions
	}
	if e.Capture == nil {
		return regions
	}
	inner, shared := e.Capture.Regions, 0
	for shared < min(len(inner), len(regions)) && Region(inner[shared]) == Region(regions[shared]) {
		shared++
	}
	return append(slices.Clip(regions), inner[shared:]...)
}
