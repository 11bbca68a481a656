package shares

import (
	"hash/maphash"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
)

// Batches finds the origins that have the same shares. A batch has an origin for each of its regions and
// stacks, and its list of requests is costly to read, so it should be read only for one of them.
//
// It keeps the first origin of every batch, so use a new one from time to time. The zero Batches is empty.
type Batches struct{ byHash map[uint64]*tracing.Origin }

var seed = maphash.MakeSeed()

// First returns the first origin that it was given with the labels of o. If o is no batch, it returns o.
// It hashes the whole list, so call it for each origin and not for each event.
func (b *Batches) First(o *tracing.Origin) *tracing.Origin {
	if !o.IsBatch() {
		return o
	}
	var hash uint64
	for _, l := range o.Labels {
		hash = 31*hash + maphash.Comparable(seed, l)
	}
	if first := b.byHash[hash]; first != nil && slices.Equal(first.Labels, o.Labels) {
		return first
	}
	if b.byHash == nil {
		b.byHash = map[uint64]*tracing.Origin{}
	}
	b.byHash[hash] = o
	return o
}
