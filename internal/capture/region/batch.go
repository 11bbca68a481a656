package region

import (
	"context"
	"math"
	"runtime/pprof"
	"slices"
	"strconv"
	"sync"

	"github.com/gpuprof/gpuprof/tracing"
)

// A goroutine's labels have no room for a batch's requests. So the label tracing.BatchKey has only a
// number, by which a decoder finds them here.

// maxEndedRequests is how many requests of batches that have ended are kept for the decoder,
// which reads a launch a few milliseconds after it.
const maxEndedRequests = 1 << 16

// Request is one of those that a batch serves.
type Request struct {
	// Labels is what LabelsOf returned for its context.
	Labels any
	Weight float64
}

var batches struct {
	sync.Mutex
	last     uint64
	requests map[uint64][]Request
	// ended has the oldest first.
	ended         []uint64
	endedRequests int
}

// DoBatch calls f with labels that stand for the requests. It keeps the slice.
func DoBatch(outer context.Context, requests []Request, f func(context.Context)) {
	id := beginBatch(requests)
	defer endBatch(id)
	defer pprof.SetGoroutineLabels(outer)

	// The outer context is often that of the request that came first, whose labels must not pass to the others.
	kept := []string{tracing.BatchKey, strconv.FormatUint(id, 10)}
	pprof.ForLabels(outer, func(key, value string) bool {
		if key == Key || key != tracing.BatchKey && !slices.ContainsFunc(requests, func(r Request) bool {
			_, has := pprof.Label(Labelled(r.Labels), key)
			return has
		}) {
			kept = append(kept, key, value)
		}
		return true
	})
	ctx := pprof.WithLabels(unlabelled{outer}, pprof.Labels(kept...))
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

func beginBatch(requests []Request) uint64 {
	batches.Lock()
	defer batches.Unlock()
	if batches.requests == nil {
		batches.requests = map[uint64][]Request{}
	}
	batches.last++
	batches.requests[batches.last] = requests
	return batches.last
}

func endBatch(id uint64) {
	batches.Lock()
	defer batches.Unlock()
	batches.ended = append(batches.ended, id)
	batches.endedRequests += 1 + len(batches.requests[id])
	for batches.endedRequests > maxEndedRequests && len(batches.ended) > 1 {
		oldest := batches.ended[0]
		batches.ended = batches.ended[1:]
		batches.endedRequests -= 1 + len(batches.requests[oldest])
		delete(batches.requests, oldest)
	}
}

// Shares returns the requests of the batch whose label has this value, with their weights as their
// fractions. It reports false if the batch has been forgotten.
func Shares(value string) ([]tracing.Share, bool) {
	id, _ := strconv.ParseUint(value, 10, 64) // no batch is number zero
	batches.Lock()
	requests, ok := batches.requests[id]
	batches.Unlock()

	counts := func(r Request) bool { return r.Weight > 0 && r.Weight < math.MaxFloat32 }
	weighted := slices.ContainsFunc(requests, counts)
	var shares []tracing.Share
	for _, r := range requests {
		share := tracing.Share{Fraction: 1}
		if weighted {
			if !counts(r) {
				continue
			}
			share.Fraction = r.Weight
		}
		pprof.ForLabels(Labelled(r.Labels), func(key, value string) bool {
			if key != Key && key != tracing.BatchKey {
				share.Labels = append(share.Labels, tracing.Label{Key: key, Value: value})
			}
			return true
		})
		shares = append(shares, share)
	}
	return shares, ok
}
