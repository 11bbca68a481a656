package stacks

import (
	"strings"

	"github.com/gpuprof/gpuprof/internal/shares"
	"github.com/gpuprof/gpuprof/tracing"
)

// divider adds up each request's parts of the work of several batches. It reads each batch's list once.
// Requests that differ only in labels that are not kept count as one.
type divider struct {
	keep      func(key string) bool
	divisions map[*tracing.Origin]division
	numbers   shares.Sets
	requests  []request // by number
	// pending has the numbers of the requests whose amounts are not zero.
	pending []int
}

type request struct {
	labels []tracing.Label
	amounts
}

// division has the fractions of a batch's requests, and their numbers in the same order.
type division struct {
	shares  []tracing.Share
	numbers []int
}

func (d *divider) add(work *heldWork) {
	batch := once(&d.divisions, work.batch, func() division { return d.newDivision(work.batch) })
	for i, part := range shares.Parts(batch.shares, work.turn) {
		a := amounts{part.Of(work.count), part.Of(work.time), part.Of(work.bytes)}
		if a == (amounts{}) {
			continue
		}
		r := &d.requests[batch.numbers[i]]
		if r.amounts == (amounts{}) {
			d.pending = append(d.pending, batch.numbers[i])
		}
		r.add(a)
	}
}

// drain visits the requests that have had some work since it was last called.
func (d *divider) drain(visit func([]tracing.Label, amounts)) {
	for _, number := range d.pending {
		r := &d.requests[number]
		visit(r.labels, r.amounts)
		r.amounts = amounts{}
	}
	d.pending = d.pending[:0]
}

func (d *divider) newDivision(batch *tracing.Origin) division {
	var made division
	places := map[int]int{}
	for _, share := range batch.Shares() {
		number := d.numberOf(share.Labels)
		i, known := places[number]
		if !known {
			i = len(made.shares)
			places[number] = i
			made.shares = append(made.shares, tracing.Share{})
			made.numbers = append(made.numbers, number)
		}
		made.shares[i].Fraction += share.Fraction
	}
	return made
}

func (d *divider) numberOf(labels []tracing.Label) int {
	number := d.numbers.Number(labels, d.keep)
	if number == len(d.requests) {
		// A Sum's caches keep labels alive, and these are small parts of a long list.
		kept := d.numbers.Labels[number]
		for i, l := range kept {
			kept[i] = tracing.Label{Key: strings.Clone(l.Key), Value: strings.Clone(l.Value)}
		}
		d.requests = append(d.requests, request{labels: kept})
	}
	return number
}
