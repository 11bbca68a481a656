package shares

import (
	"encoding/binary"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
)

// Sets numbers different sets of labels from 0, in the order in which they come. The zero Sets is empty.
type Sets struct {
	// Labels has each set, by its number.
	Labels  [][]tracing.Label
	numbers map[string]int
	key     []byte // kept only for its capacity
}

// Number returns the number of the set of those labels whose keys are kept.
func (s *Sets) Number(labels []tracing.Label, keep func(key string) bool) int {
	s.key = s.key[:0]
	for _, l := range labels {
		if keep(l.Key) {
			s.key = appendText(s.key, l.Key)
			s.key = appendText(s.key, l.Value)
		}
	}
	if number, known := s.numbers[string(s.key)]; known {
		return number
	}
	if s.numbers == nil {
		s.numbers = map[string]int{}
	}
	number := len(s.Labels)
	s.numbers[string(s.key)] = number
	kept := slices.DeleteFunc(slices.Clone(labels), func(l tracing.Label) bool { return !keep(l.Key) })
	s.Labels = append(s.Labels, kept)
	return number
}

func appendText(b []byte, text string) []byte {
	b = binary.AppendUvarint(b, uint64(len(text)))
	return append(b, text...)
}

// Only returns the shares with only the labels whose keys are kept. Those that become alike are merged.
func Only(shares []tracing.Share, keep func(key string) bool) []tracing.Share {
	var merged []tracing.Share
	var sets Sets
	for _, share := range shares {
		i := sets.Number(share.Labels, keep)
		if i == len(merged) {
			merged = append(merged, tracing.Share{Labels: sets.Labels[i]})
		}
		merged[i].Fraction += share.Fraction
	}
	return merged
}
