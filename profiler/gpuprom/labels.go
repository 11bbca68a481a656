package gpuprom

import (
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	maxValueBytes = 128
	otherValue    = "(other)"
)

// labelSets numbers a bounded number of combinations of labels. Number 0 stands for all the rest.
type labelSets struct {
	keys    []string
	limit   int
	values  [][]string // by number, in the order of keys
	numbers map[string]int
}

func newLabelSets(o Options) labelSets {
	other := slices.Repeat([]string{otherValue}, len(o.Labels))
	return labelSets{
		keys: o.Labels, limit: o.MaxLabelSets, values: [][]string{other}, numbers: map[string]int{joined(other): 0},
	}
}

// joined puts between the values a byte that valid UTF-8 never has.
func joined(values []string) string { return strings.Join(values, "\xff") }

func (s *labelSets) number(labels []tracing.Label) int {
	values := make([]string, len(s.keys))
	for _, l := range labels {
		if i := slices.Index(s.keys, l.Key); i >= 0 {
			values[i] = strings.ToValidUTF8(names.Cut(l.Value, maxValueBytes), "\uFFFD")
		}
	}
	text := joined(values)
	number, known := s.numbers[text]
	if known || len(s.values) > s.limit {
		return number
	}
	for i := range values {
		values[i] = strings.Clone(values[i]) // it may be a small part of a batch's list
	}
	s.numbers[strings.Clone(text)] = len(s.values)
	s.values = append(s.values, values)
	return len(s.values) - 1
}
