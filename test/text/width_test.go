package text

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

var generatedMarker = regexp.MustCompile(`(?m)^// Code generated .* DO NOT EDIT\.$`)

func TestLinesFitIn120Columns(t *testing.T) {
	const limit, tab = 120, "    "
	for name, text := range read(t, ".go", ".c", ".h", ".cu") {
		if generatedMarker.MatchString(text) {
			continue
		}
		for i, line := range strings.Split(text, "\n") {
			width := utf8.RuneCountInString(strings.ReplaceAll(line, "\t", tab))
			// A directive cannot go on in the next line.
			if width > limit && !strings.HasPrefix(line, "//go:generate ") {
				t.Errorf("%s:%d has %d columns", name, i+1, width)
			}
		}
	}
}
