package profiler

import (
	"context"

	"github.com/gpuprof/gpuprof/internal/capture/region"
)

// Request is one of the requests that a batch serves.
type Request struct {
	// Context has the request's pprof labels. Nothing else of it is used or kept. The context of
	// another batch stands for that batch's requests, which divide this one's weight by their own.
	Context context.Context
	// Weight is its part of the work, in any unit, such as tokens. A request whose weight is
	// not a finite number above zero gets none, unless that is so of all: then they get equal parts.
	Weight float64
}

// DoBatch calls f, and declares that the GPU work, waits and allocations within it are for the
// requests. Profiles, metrics and reports divide those among the requests' labels, by weight, and
// their totals stay exact. Without DoBatch, a goroutine that launches for many requests has only
// the labels of the one that happened to start it.
//
// The regions of ctx stay open, and those of the requests are ignored. A label of ctx stays only if no
// request has its key. A label that is added within f holds for every request. An inner DoBatch replaces
// an outer one. As with Do, pass on the context that f is given; the goroutines that f starts are in
// the batch too. DoBatch needs no backend, and the caller may reuse the slice at once.
//
// In Go's own profiles, the goroutine has the label gpuprof_batch, with a new number for each call.
func DoBatch(ctx context.Context, requests []Request, f func(context.Context)) {
	kept := make([]region.Request, len(requests))
	for i, r := range requests {
		kept[i].Weight = r.Weight
		if r.Context != nil {
			kept[i].Labels = region.LabelsOf(r.Context)
		}
	}
	region.DoBatch(ctx, kept, f)
}
