// Package suggest finds the names that a user may have meant.
package suggest

import (
	"cmp"
	"slices"
	"strings"
)

const (
	maxSuggestions = 3
	maxListed      = 12 // the most names worth listing in full
)

// For returns the end of an error message about a name that is not among
// the known ones: the nearest of them, all of them if they are few, or nothing.
func For[S ~string](name string, known []S) string {
	if near := nearest(name, known); len(near) > 0 {
		return ": did you mean " + Join(near, " or ") + "?"
	}
	if len(known) > 0 && len(known) <= maxListed {
		return ": choose from " + Join(known, ", ")
	}
	return ""
}

// nearest returns the known names that are the fewest typing mistakes away
// from name or, failing that, the shortest ones that contain it.
func nearest[S ~string](name string, known []S) []S {
	name = strings.ToLower(name)
	// A vendor's prefix, which all its domains share, allows no further mistakes.
	stem := name[strings.LastIndexByte(name, '.')+1:]
	fewest := 1 + len(stem)/5
	var similar, containing []S
	for _, k := range known {
		lower := strings.ToLower(string(k))
		switch d := editDistance(name, lower); {
		case d < fewest:
			fewest, similar = d, []S{k}
		case d == fewest:
			similar = append(similar, k)
		case len(stem) >= 3 && strings.Contains(lower, stem):
			containing = append(containing, k)
		}
	}
	if len(similar) == 0 {
		slices.SortStableFunc(containing, func(a, b S) int { return cmp.Compare(len(a), len(b)) })
		similar = containing
	}
	return similar[:min(len(similar), maxSuggestions)]
}

// editDistance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func editDistance(a, b string) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, above, row = above, row, older
		row[0] = i + 1
		for j := range len(b) {
			replace := above[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

// Join is strings.Join for any kind of name.
func Join[S ~string](names []S, separator string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, separator)
}
