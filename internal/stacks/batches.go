package stacks

import (
	"github.com/gpuprof/gpuprof/internal/shares"
	"github.com/gpuprof/gpuprof/tracing"
)

// batchWork holds the work of batches until it is divided among their requests. Dividing each event
// by itself would cost as many times more as a batch has requests.
type batchWork struct {
	held   []heldWork
	places map[heldKey]int
	// turns counts the divisions so far.
	turns uint64
}

type heldKey struct {
	key
	batch, captured *tracing.Origin
}

type heldWork struct {
	heldKey
	amounts
}

// hold takes the amounts of an event whose origin is a batch. The key has no origins yet.
func (w *batchWork) hold(k key, e *tracing.Event, a amounts) {
	at := heldKey{k, e.Origin, e.Capture}
	i, ok := w.places[at]
	if !ok {
		if w.places == nil {
			w.places = map[heldKey]int{}
		}
		i, w.places[at] = len(w.held), len(w.held)
		w.held = append(w.held, heldWork{heldKey: at})
	}
	w.held[i].add(a)
}

// division has a batch's shares, and an origin for each.
type division struct {
	shares  []tracing.Share
	origins []tracing.Origin
}

// divide adds the work that is held to the rows of its requests.
func (s *Sum) divide() {
	w := &s.batches
	if len(w.held) == 0 {
		return
	}
	divisions := map[*tracing.Origin]division{}
	// The origins of one batch differ in their stacks, and mostly have the same slice of labels.
	sharesOf := map[*tracing.Label][]tracing.Share{}
	for _, work := range w.held {
		d := once(&divisions, work.batch, func() division {
			return newDivision(work.batch, once(&sharesOf, &work.batch.Labels[0], func() []tracing.Share {
				return shares.Only(work.batch.Shares(), s.keys.mayKeep)
			}))
		})
		w.turns++
		e := tracing.Event{Capture: work.captured}
		for i, part := range shares.Parts(d.shares, w.turns) {
			a := amounts{part.Of(work.count), part.Of(work.time), part.Of(work.bytes)}
			if a != (amounts{}) {
				e.Origin = &d.origins[i]
				s.rowOf(work.key, &e, a.count).add(a)
			}
		}
	}
	w.held, w.places = nil, nil
}

func newDivision(batch *tracing.Origin, shares []tracing.Share) division {
	d := division{shares, make([]tracing.Origin, len(shares))}
	for i, share := range shares {
		d.origins[i] = *batch
		d.origins[i].Labels = share.Labels
	}
	return d
}

// mayKeep is false of a key that has been dropped.
func (l *labelKeys) mayKeep(key string) bool {
	kept, known := l.kept[key]
	return kept || !known
}
