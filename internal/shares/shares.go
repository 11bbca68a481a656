// Package shares writes down the requests of a batch, and divides its work among them.
package shares

import (
	"iter"
	"math"

	"github.com/gpuprof/gpuprof/tracing"
)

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
