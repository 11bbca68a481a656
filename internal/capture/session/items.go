package session

import (
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
)

// An item is a code object or a thread trace. Each travels in a parcel of its
// own, and each kind has its own backlog: one large thread trace must not cost
// the events, nor the code objects that all later thread traces need.

// cargo is what a parcel carries.
type cargo int

const (
	cargoEvents cargo = iota
	cargoCodeObject
	cargoThreadTrace
	cargoKinds
)

// itemCounts is a number of items of each kind.
type itemCounts [cargoKinds]uint64

// How many bytes of items may wait for a slow output. A larger item is taken
// when none of its kind is waiting.
const (
	codeObjectBacklog  = 256 << 20
	threadTraceBacklog = 512 << 20
)

func hasItems(b *tracing.Batch) bool { return len(b.CodeObjects)+len(b.ThreadTraces) > 0 }

// emptyItems also lets go of their data.
func emptyItems(b *tracing.Batch) { b.CodeObjects, b.ThreadTraces = nil, nil }

// sendItems posts the items of b that have room, and books them all.
func sendItems(b *tracing.Batch, o *outbox, l *ledger) {
	for _, c := range b.CodeObjects {
		l.items[cargoCodeObject]++
		if !o.offer(codeObjectParcel(c, l)) {
			l.refused++
			// Without its data, it still says which code the thread traces lack.
			c.Data = nil
			p := codeObjectParcel(c, l)
			p.items = 0
			o.offer(p)
		}
	}
	for _, t := range b.ThreadTraces {
		l.items[cargoThreadTrace]++
		p := itemParcel(cargoThreadTrace, len(t.Data)+len(t.Dispatch.Kernel), l)
		p.batch.ThreadTraces = []tracing.ThreadTraceData{t}
		if !o.offer(p) {
			l.refused++
		}
	}
}

func codeObjectParcel(c tracing.CodeObject, l *ledger) *parcel {
	p := itemParcel(cargoCodeObject, len(c.Data)+len(c.URI), l)
	p.batch.CodeObjects = []tracing.CodeObject{c}
	return p
}

func itemParcel(kind cargo, bytes int, l *ledger) *parcel {
	return &parcel{
		cargo: kind, items: 1, size: parcelOverhead + bytes, batch: tracing.Batch{Watermark: l.watermark, Lost: l.lost},
	}
}

// closeItems adds to stats the items that were not delivered.
func (l *ledger) closeItems(stats tracing.Stats, delivered itemCounts) tracing.Stats {
	for kind, notice := range [cargoKinds]string{
		cargoCodeObject: "The output did not take %d of %d code objects, " +
			"so thread traces that ran their code cannot be fully decoded.",
		cargoThreadTrace: "The output did not take %d of %d thread traces: " +
			"trace fewer dispatches, or give them a smaller buffer.",
	} {
		if lost := l.items[kind] - delivered[kind]; lost > 0 {
			stats.Lost.Dropped += lost
			stats.Notices = append(slices.Clip(stats.Notices), fmt.Sprintf(notice, lost, l.items[kind]))
		}
	}
	return stats
}
