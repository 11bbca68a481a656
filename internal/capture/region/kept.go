package region

import (
	"strconv"
	"sync"
)

// A goroutine's labels have no room for a batch's requests. So the label tracing.BatchKey has only a
// number, by which a decoder finds them here.

// These bound the batches that are kept after their end. A batch counts as its requests and batchOverhead.
const (
	// maxUnread is for those whose launches some decoder has yet to read. A request takes 24 bytes,
	// and keeps its labels alive.
	maxUnread = 1 << 20
	// maxRead is for the rest, as a batch's context and goroutines may outlast it.
	maxRead       = 1 << 16
	batchOverhead = 4
)

var kept keptBatches

type keptBatches struct {
	sync.Mutex
	last    uint64
	batches map[uint64]batch
	// ended has the oldest first.
	ended []uint64
	// endedAt is the size of all the batches that have ever ended, and forgottenAt of those that are gone.
	endedAt, forgottenAt Position
	// read has how far each hold's decoder has read.
	read map[*Hold]Position
}

// Position is a place in the order in which batches end.
type Position uint64

func (b batch) size() Position { return Position(batchOverhead + len(b.requests)) }

func (k *keptBatches) begin(b batch) uint64 {
	k.Lock()
	defer k.Unlock()
	if k.batches == nil {
		k.batches = map[uint64]batch{}
	}
	k.last++
	k.batches[k.last] = b
	return k.last
}

func (k *keptBatches) end(id uint64) {
	k.Lock()
	defer k.Unlock()
	k.ended = append(k.ended, id)
	k.endedAt += k.batches[id].size()
	k.forgetOldest()
}

// find takes the value of a batch's label. It reports false if the batch has been forgotten.
func (k *keptBatches) find(number string) (batch, bool) {
	id, _ := strconv.ParseUint(number, 10, 64) // no batch is number zero
	k.Lock()
	defer k.Unlock()
	b, ok := k.batches[id]
	return b, ok
}

// forgetOldest needs the lock. It always keeps the latest batch.
func (k *keptBatches) forgetOldest() {
	readAt := k.endedAt
	for _, at := range k.read {
		readAt = min(readAt, at)
	}
	for len(k.ended) > 1 && (readAt > k.forgottenAt+maxRead || k.endedAt > k.forgottenAt+maxRead+maxUnread) {
		oldest := k.ended[0]
		k.ended = k.ended[1:]
		k.forgottenAt += k.batches[oldest].size()
		delete(k.batches, oldest)
	}
}

// Hold keeps the batches that end until one decoder has read their launches, within a bound.
// The zero Hold keeps none.
type Hold struct {
	_ byte // so that each has its own address
}

// Ended returns the position after the batches that have ended so far.
func Ended() Position {
	kept.Lock()
	defer kept.Unlock()
	return kept.endedAt
}

// KeepFrom keeps the batches after a position, and lets go of those before it.
func (h *Hold) KeepFrom(at Position) {
	kept.Lock()
	defer kept.Unlock()
	if kept.read == nil {
		kept.read = map[*Hold]Position{}
	}
	kept.read[h] = at
	kept.forgetOldest()
}

// Release lets go of all batches, until the next KeepFrom.
func (h *Hold) Release() {
	kept.Lock()
	defer kept.Unlock()
	delete(kept.read, h)
	kept.forgetOldest()
}
