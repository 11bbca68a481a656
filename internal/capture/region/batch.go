package region

import (
	"context"
	"runtime/pprof"
	"slices"
	"strconv"

	"github.com/gpuprof/gpuprof/tracing"
)

// Request is one of those that a batch serves.
type Request struct {
	// Labels is what LabelsOf returned for its context.
	Labels any
	Weight float64
}

type batch struct {
	requests []Request
	// incomplete says that one of them is itself a batch, whose requests are missing.
	incomplete bool
}

// DoBatch calls f with labels that stand for the requests. It keeps the slice.
func DoBatch(outer context.Context, requests []Request, f func(context.Context)) {
	b := newBatch(requests)
	id := kept.begin(b)
	defer kept.end(id)
	defer pprof.SetGoroutineLabels(outer)

	// The outer context is often that of the request that came first, whose labels must not pass to the others.
	pairs := []string{tracing.BatchKey, strconv.FormatUint(id, 10)}
	pprof.ForLabels(outer, func(key, value string) bool {
		if key == Key || key != tracing.BatchKey && !slices.ContainsFunc(b.requests, func(r Request) bool {
			_, has := pprof.Label(Labelled(r.Labels), key)
			return has
		}) {
			pairs = append(pairs, key, value)
		}
		return true
	})
	ctx := pprof.WithLabels(unlabelled{outer}, pprof.Labels(pairs...))
	pprof.SetGoroutineLabels(ctx)
	f(ctx)
}

// unlabelled is a context without its pprof labels.
type unlabelled struct{ context.Context }

func (u unlabelled) Value(key any) any {
	if key == labelsKey {
		return nil
	}
	return u.Context.Value(key)
}

// Shares returns the requests of the batch whose label has this value, with their weights as their
// fractions. If the batch has been forgotten, it is not known. It is incomplete if a request was itself
// a batch, whose requests are missing.
func Shares(value string) (shares []tracing.Share, known, incomplete bool) {
	b, known := kept.find(value)
	shares = make([]tracing.Share, 0, len(b.requests))
	// The labels of the requests share a few allocations.
	labels := make([]tracing.Label, 0, 2*len(b.requests))
	request := &snapshot{Context: context.Background()}
	for i, weight := range weightsOf(b.requests) {
		if weight == 0 {
			continue
		}
		first := len(labels)
		request.labels = b.requests[i].Labels
		pprof.ForLabels(request, func(key, value string) bool {
			if key != Key && key != tracing.BatchKey {
				labels = append(labels, tracing.Label{Key: key, Value: value})
			}
			return true
		})
		shares = append(shares, tracing.Share{Labels: slices.Clip(labels[first:]), Fraction: weight})
	}
	return shares, known, b.incomplete
}
