package session

import (
	"fmt"

	"github.com/gpuprof/gpuprof/tracing"
)

// An item is a code object or a thread trace. Each travels in a message of its
// own, and each kind has its own backlog: one large thread trace must not cost
// the events, nor the code objects that all later thread traces need.

// content is what a message carries.
type content int

const (
	ofEvents content = iota
	ofCodeObject
	ofThreadTrace
	contentKinds
)

// itemCounts is a number of items of each kind.
type itemCounts [contentKinds]uint64

// How many bytes of items may wait for a slow output. A larger item is taken
// when none of its kind is waiting.
const (
	codeObjectBacklog  = 256 << 20
	threadTraceBacklog = 512 << 20
)

func hasItems(b *tracing.Batch) bool { return len(b.CodeObjects)+len(b.ThreadTraces) > 0 }

// sendItems posts the items of b that have room, and counts them all.
func (o *output) sendItems(b *tracing.Batch) {
	for _, c := range b.CodeObjects {
		o.tally.items[ofCodeObject]++
		if !o.queue.offer(o.codeObjectMessage(c)) {
			o.tally.refused++
			// Without its data, it still says which code the thread traces lack.
			c.Data = nil
			m := o.codeObjectMessage(c)
			m.items = 0
			o.queue.offer(m)
		}
	}
	for _, t := range b.ThreadTraces {
		o.tally.items[ofThreadTrace]++
		m := o.itemMessage(ofThreadTrace, len(t.Data)+len(t.Dispatch.Kernel))
		m.batch.ThreadTraces = []tracing.ThreadTraceData{t}
		if !o.queue.offer(m) {
			o.tally.refused++
		}
	}
}

func (o *output) codeObjectMessage(c tracing.CodeObject) *message {
	m := o.itemMessage(ofCodeObject, len(c.Data)+len(c.URI))
	m.batch.CodeObjects = []tracing.CodeObject{c}
	return m
}

func (o *output) itemMessage(kind content, bytes int) *message {
	return &message{
		content: kind, items: 1, size: messageOverhead + bytes,
		batch: tracing.Batch{Watermark: o.tally.watermark, Lost: o.tally.lost},
	}
}

var lostItems = [contentKinds]string{
	ofCodeObject: "The output did not take %d of %d code objects, " +
		"so thread traces that ran their code cannot be fully decoded.",
	ofThreadTrace: "The output did not take %d of %d thread traces: " +
		"trace fewer dispatches, or give them a smaller buffer.",
}

// closeItems adds to stats the items that were not delivered.
func (t *tally) closeItems(stats *tracing.Stats, delivered itemCounts) {
	for kind, notice := range lostItems {
		if lost := t.items[kind] - delivered[kind]; lost > 0 {
			stats.Lose("", lost, 0)
			stats.AddNotice(tracing.NoticeDropped, fmt.Sprintf(notice, lost, t.items[kind]))
		}
	}
}
