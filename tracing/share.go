package tracing

import (
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// BatchKey begins the keys of the labels that list the requests of a batch, as profiler.DoBatch declares
// them. Such a label has a line for each request: its weight, a space, and its labels as in a URL's query.
const BatchKey = "gpuprof_batch"

// maxSharedLabels is how many labels Shares allocates at once.
const maxSharedLabels = 128

// Share is the part of some work that was for one set of labels.
type Share struct {
	// Labels are sorted by key.
	Labels []Label
	// Fraction is above 0. Those of one origin add up to 1.
	Fraction float64
}

func isBatchLabel(l Label) bool { return strings.HasPrefix(l.Key, BatchKey) }

// IsBatch reports whether the work was for several requests. Nil is no batch.
func (o *Origin) IsBatch() bool {
	if o == nil {
		return false
	}
	// A plain loop is inlined, and this runs for every kernel.
	for i := range o.Labels {
		if isBatchLabel(o.Labels[i]) {
			return true
		}
	}
	return false
}

// OwnLabels returns the labels without those that list a batch's requests.
func (o *Origin) OwnLabels() []Label {
	switch {
	case o == nil:
		return nil
	case !o.IsBatch():
		return o.Labels
	}
	return slices.DeleteFunc(slices.Clone(o.Labels), isBatchLabel)
}

// Shares returns whom the work was for. A batch has a share for each of its requests, with that request's
// labels and the origin's own. Anything else, nil too, has one share.
func (o *Origin) Shares() []Share {
	own := o.OwnLabels()
	if !o.IsBatch() {
		return []Share{{own, 1}}
	}
	var shares []Share
	var total float64
	var room []Label
	for _, l := range o.Labels {
		if !isBatchLabel(l) {
			continue
		}
		for line := range strings.SplitSeq(l.Value, "\n") {
			text, query, _ := strings.Cut(line, " ")
			weight, err := strconv.ParseFloat(text, 64)
			if err == nil && weight > 0 && !math.IsInf(total+weight, 0) {
				// The labels of many requests share one allocation.
				most := len(own) + 1 + strings.Count(query, "&")
				if len(room) < most {
					room = make([]Label, max(most, min(most*len(shares), maxSharedLabels)))
				}
				labels := append(room[:0:most], own...)
				room = room[most:]
				shares = append(shares, Share{withQuery(labels, query), weight})
				total += weight
			}
		}
	}
	if len(shares) == 0 {
		return []Share{{own, 1}}
	}
	for i := range shares {
		shares[i].Fraction /= total
	}
	return shares
}

// withQuery adds those of a query to the labels, and sorts them. They replace none.
func withQuery(labels []Label, query string) []Label {
	for pair := range strings.SplitSeq(query, "&") {
		key, value, ok := strings.Cut(pair, "=")
		key, keyErr := url.QueryUnescape(key)
		value, valueErr := url.QueryUnescape(value)
		if ok && keyErr == nil && valueErr == nil {
			labels = append(labels, Label{key, value})
		}
	}
	slices.SortStableFunc(labels, func(a, b Label) int { return strings.Compare(a.Key, b.Key) })
	return slices.CompactFunc(labels, func(a, b Label) bool { return a.Key == b.Key })
}
