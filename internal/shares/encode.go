package shares

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// A batch takes up to maxLabels labels, each as long as a trace file allows.
	maxLabels     = 8
	maxValueBytes = 4 << 10
	// A request's line must fit in one label, with the longest of weights.
	maxQueryBytes = maxValueBytes - len("1.23456789e-100 ")
	// cutMark ends a value that was cut.
	cutMark = "…"
)

// List is a batch's requests as Origin.Shares reads them.
type List struct {
	Labels []tracing.Label
	// Dropped has the keys that all the requests lack, as the whole list was too long.
	Dropped []string
	// Cut says that some request's own labels were too long, and that its longest were cut or left out.
	Cut bool
}

// Encode lists the shares, whose fractions may be any weights with a finite sum. If they are too many, it
// drops the keys whose values take the most room until they fit.
func Encode(shares []tracing.Share) List {
	var dropped []string
	keep := func(key string) bool { return !slices.Contains(dropped, key) }
	for {
		if list, fit := encode(shares, keep); fit {
			list.Dropped = dropped
			return list
		}
		dropped = append(dropped, widestKey(shares, keep))
	}
}

// line stands for the requests that have the same labels.
type line struct {
	weight float64
	query  string
}

func encode(shares []tracing.Share, keep func(key string) bool) (list List, fit bool) {
	var sets Sets
	var lines []line
	size := 0
	for _, share := range shares {
		i := sets.Number(share.Labels, keep)
		if i == len(lines) {
			text := query(sets.Labels[i])
			if len(text) > maxQueryBytes {
				text = query(shorten(sets.Labels[i], len(text)-maxQueryBytes))
				list.Cut = true
			}
			size += len(text)
			if size > maxLabels*maxValueBytes {
				return List{}, false
			}
			lines = append(lines, line{query: text})
		}
		lines[i].weight += share.Fraction
	}
	list.Labels = pack(lines)
	return list, len(list.Labels) <= maxLabels
}

// pack puts as many lines in each label as it has room for.
func pack(lines []line) (labels []tracing.Label) {
	var value, text []byte
	flush := func() {
		key := tracing.BatchKey + "." + strconv.Itoa(len(labels)+1)
		labels = append(labels, tracing.Label{Key: key, Value: string(value)})
		value = value[:0]
	}
	for _, l := range lines {
		text = strconv.AppendFloat(text[:0], l.weight, 'g', 9, 64)
		text = append(text, ' ')
		text = append(text, l.query...)
		if len(value) > 0 && len(value)+1+len(text) > maxValueBytes {
			flush()
		}
		if len(value) > 0 {
			value = append(value, '\n')
		}
		value = append(value, text...)
	}
	flush()
	return labels
}

func query(labels []tracing.Label) string {
	var room [256]byte
	text := room[:0]
	for i, l := range labels {
		if i > 0 {
			text = append(text, '&')
		}
		text = append(text, url.QueryEscape(l.Key)...)
		text = append(text, '=')
		text = append(text, url.QueryEscape(l.Value)...)
	}
	return string(text)
}

func escapedSize(text string) int { return len(url.QueryEscape(text)) }

// sizeOf is the room that a label takes in a query, with the & that follows it.
func sizeOf(l tracing.Label) int { return escapedSize(l.Key) + escapedSize(l.Value) + len("=&") }

// shorten takes at least so many bytes off the query of some labels. It cuts the value of the longest label,
// or leaves that out if its value is too short and goes on with the next. It reorders the slice.
func shorten(labels []tracing.Label, excess int) []tracing.Label {
	slices.SortStableFunc(labels, func(a, b tracing.Label) int { return cmp.Compare(sizeOf(b), sizeOf(a)) })
	for excess > 0 {
		longest := &labels[0]
		if room := escapedSize(longest.Value) - excess - escapedSize(cutMark); room >= 0 {
			longest.Value = prefixOf(longest.Value, room) + cutMark
			break
		}
		excess -= sizeOf(*longest)
		labels = labels[1:]
	}
	return labels
}

// prefixOf returns as many whole characters of a text as fit in so many bytes once they are escaped.
func prefixOf(text string, room int) string {
	for end := 0; end < len(text); {
		_, size := utf8.DecodeRuneInString(text[end:])
		room -= escapedSize(text[end : end+size])
		if room < 0 {
			return text[:end]
		}
		end += size
	}
	return text
}

// widestKey returns the key, among those that are kept, whose different values take the most room.
func widestKey(shares []tracing.Share, keep func(key string) bool) string {
	seen := make(map[tracing.Label]struct{}, len(shares))
	bytes := map[string]int{}
	for _, share := range shares {
		for _, l := range share.Labels {
			if _, known := seen[l]; !known && keep(l.Key) {
				seen[l] = struct{}{}
				bytes[l.Key] += min(sizeOf(l), maxQueryBytes)
			}
		}
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(bytes)), func(a, b string) int {
		return cmp.Compare(bytes[a], bytes[b])
	})
}
