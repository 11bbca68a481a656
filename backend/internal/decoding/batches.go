package decoding

import (
	"unsafe"

	"github.com/gpuprof/gpuprof/tracing"
)

// maxBatchBytes bounds the lists of requests that the origins of launches keep alive. A list is
// far larger than other labels, and each launch may have a new one.
const maxBatchBytes = 32 << 20

// batchLaunches remembers which launches have such lists, the oldest first.
type batchLaunches struct {
	launches []batchLaunch
	bytes    int
	// labels are those of the latest launch.
	labels []tracing.Label
}

type batchLaunch struct {
	id    uint64
	bytes int
}

func labelBytes(labels []tracing.Label) (n int) {
	for _, l := range labels {
		n += len(l.Key) + len(l.Value)
	}
	return n
}

// addedBytes is the size of the labels whose values are not in the same memory as those of the earlier labels.
// The regions of one batch each have their own slice of labels, but share its list.
func addedBytes(labels, earlier []tracing.Label) (n int) {
	for i, l := range labels {
		if i >= len(earlier) || unsafe.StringData(l.Value) != unsafe.StringData(earlier[i].Value) {
			n += len(l.Key) + len(l.Value)
		}
	}
	return n
}

// noteBatch takes a launch whose origin is a batch, and forgets the origins of the oldest such launches.
func (t *launchOrigins) noteBatch(id uint64, origin *tracing.Origin) {
	const launchBytes = 64
	b := &t.batches
	launch := batchLaunch{id, launchBytes + addedBytes(origin.Labels, b.labels)}
	b.labels = origin.Labels
	b.launches, b.bytes = append(b.launches, launch), b.bytes+launch.bytes
	for b.bytes > maxBatchBytes {
		oldest := b.launches[0]
		b.launches, b.bytes = b.launches[1:], b.bytes-oldest.bytes
		if slot := &t.slots[oldest.id%launchSlots]; slot.id == oldest.id {
			*slot = launchSlot{}
		}
		delete(t.waiting, oldest.id)
		delete(t.older, oldest.id)
		t.forgotten = max(t.forgotten, oldest.id)
	}
}
