package region

import (
	"context"
	"runtime/pprof"

	"github.com/gpuprof/gpuprof/tracing"
)

// maxNested bounds the requests that a batch takes over from other batches. Without it, a program that
// passes each batch's context on to the next would make them ever larger.
const maxNested = 1 << 14

// newBatch replaces each request that is itself a batch with that batch's requests, which divide its weight.
// It does so at once, as the earlier batch may be forgotten before the decoder comes to this one.
func newBatch(requests []Request) batch {
	nested, incomplete := findNested(requests)
	if len(nested) == 0 {
		return batch{requests, incomplete}
	}
	var all []Request
	for i, weight := range weightsOf(requests) {
		r := Request{requests[i].Labels, weight}
		if inner, ok := nested[i]; ok {
			all = appendNested(all, r, inner)
		} else {
			all = append(all, r)
		}
	}
	return batch{all, incomplete}
}

// findNested returns the requests of those requests that are batches, by their places. It reports whether
// some are missing.
func findNested(requests []Request) (nested map[int][]Request, incomplete bool) {
	request := &snapshot{Context: context.Background()}
	count := 0
	for i, r := range requests {
		request.labels = r.Labels
		number, isBatch := pprof.Label(request, tracing.BatchKey)
		if !isBatch {
			continue
		}
		inner, known := kept.find(number)
		incomplete = incomplete || !known || inner.incomplete
		if len(inner.requests) == 0 {
			continue
		}
		count += len(inner.requests)
		if count > maxNested {
			return nil, true
		}
		if nested == nil {
			nested = map[int][]Request{}
		}
		nested[i] = inner.requests
	}
	return nested, incomplete
}

// appendNested appends the requests that outer stands for. Its own labels hold for each of them.
func appendNested(all []Request, outer Request, inner []Request) []Request {
	var own []string
	pprof.ForLabels(Labelled(outer.Labels), func(key, value string) bool {
		if key != Key && key != tracing.BatchKey {
			own = append(own, key, value)
		}
		return true
	})
	ownSet := pprof.Labels(own...)
	weights := weightsOf(inner)
	total := 0.0
	for _, weight := range weights {
		total += weight
	}
	for i, weight := range weights {
		r := Request{Labels: inner[i].Labels}
		if weight > 0 && outer.Weight > 0 {
			r.Weight = aboveZero(outer.Weight * (weight / total))
		}
		if len(own) > 0 {
			r.Labels = LabelsOf(pprof.WithLabels(Labelled(r.Labels), ownSet))
		}
		all = append(all, r)
	}
	return all
}
