package decoding

import "github.com/gpuprof/gpuprof/tracing"

// maxBatchBytes bounds the lists of requests that the origins of launches keep alive. A list is
// far larger than other labels, and each launch may have a new one.
const maxBatchBytes = 32 << 20

// batchLaunches remembers which launches have such lists, the oldest first.
type batchLaunches struct {
	launches []batchLaunch
	bytes    int
	// labels are those of the latest launch.
	labels *tracing.Label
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

// noteBatch takes a launch whose origin is a batch, and forgets the origins of the oldest such launches.
func (t *launchOrigins) noteBatch(id uint64, origin *tracing.Origin) {
	const launchBytes = 64
	b := &t.batches
	launch := batchLaunch{id, launchBytes}
	if b.labels != &origin.Labels[0] {
		b.labels = &origin.Labels[0]
		launch.bytes += labelBytes(origin.Labels)
	}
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
