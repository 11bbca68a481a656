// Package shares writes down the requests of a batch, and divides its work among them.
package shares

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// A batch takes up to maxLabels labels, each as long as a trace file allows.
const (
	maxLabels     = 8
	maxValueBytes = 4 << 10
)

func query(labels []tracing.Label) string {
	var text strings.Builder
	for i, l := range labels {
		if i > 0 {
			text.WriteByte('&')
		}
		text.WriteString(url.QueryEscape(l.Key))
		text.WriteByte('=')
		text.WriteString(url.QueryEscape(l.Value))
	}
	return text.String()
}

// Encode returns the labels that Origin.Shares reads. The fractions may be any weights. If the shares
// are too many or too long, it drops the keys with the most values until they fit, and returns those.
func Encode(shares []tracing.Share) (labels []tracing.Label, dropped []string) {
	for {
		shares = Only(shares, func(key string) bool { return !slices.Contains(dropped, key) })
		if labels, fit := encode(shares); fit {
			return labels, dropped
		}
		dropped = append(dropped, widestKey(shares))
	}
}

func encode(shares []tracing.Share) (labels []tracing.Label, fit bool) {
	var value []byte
	flush := func() {
		key := tracing.BatchKey + "." + strconv.Itoa(len(labels)+1)
		labels, value = append(labels, tracing.Label{Key: key, Value: string(value)}), value[:0]
	}
	for _, share := range shares {
		line := strconv.FormatFloat(share.Fraction, 'g', 9, 64) + " " + query(share.Labels)
		if len(line) > maxValueBytes {
			return nil, false
		}
		if len(value) > 0 && len(value)+1+len(line) > maxValueBytes {
			flush()
		}
		if len(value) > 0 {
			value = append(value, '\n')
		}
		value = append(value, line...)
	}
	flush()
	return labels, len(labels) <= maxLabels
}

// widestKey returns the key whose different values take the most room.
func widestKey(shares []tracing.Share) string {
	seen, bytes := map[tracing.Label]bool{}, map[string]int{}
	for _, share := range shares {
		for _, l := range share.Labels {
			if !seen[l] {
				seen[l] = true
				bytes[l.Key] += len(l.Key) + len(l.Value)
			}
		}
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(bytes)), func(a, b string) int {
		return cmp.Compare(bytes[a], bytes[b])
	})
}

// Part is where one share lies between 0 and 1, and how it is rounded.
type Part struct{ from, until, offset float64 }

// Of returns the share's part of a total. The parts of all the shares add up to exactly that.
func (p Part) Of(total int64) int64 { return p.upTo(p.until, total) - p.upTo(p.from, total) }

func (p Part) upTo(fraction float64, total int64) int64 {
	if fraction >= 1 {
		return total
	}
	return min(int64(fraction*float64(total)+p.offset), total)
}

// Parts yields the part of each share, by its index. A count of one cannot be divided, so it goes whole
// to some share. Over many turns, each share then gets its fraction of those.
func Parts(shares []tracing.Share, turn uint64) iter.Seq2[int, Part] {
	// The multiples of the golden ratio spread evenly, and so does every nth of them.
	const golden = 0x9e3779b97f4a7c15
	offset := math.Ldexp(float64(turn*golden>>11), -53)
	return func(yield func(int, Part) bool) {
		p := Part{offset: offset}
		for i, share := range shares {
			p.from, p.until = p.until, p.until+share.Fraction
			if i == len(shares)-1 {
				p.until = 1
			}
			if !yield(i, p) {
				return
			}
		}
	}
}
