package decoder

import (
	"slices"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/tracing"
)

// openRange is an NVTX range whose end has not come.
type openRange struct {
	start        int64
	thread       uint32
	name, domain string
}

func (d *Decoder) marker(p []byte, b *tracing.Batch) {
	m, texts := wire.Split[wire.Marker](p)
	time, id, thread := int64(m.Time), m.ID, m.Thread
	part, early := m.Part, m.Early != 0
	domainSize := min(int(m.DomainSize), len(texts))
	domain, name := texts[:domainSize], texts[domainSize:]

	switch {
	case early: // its thread sends the ranges that are still open
	case part == wire.MarkerPush:
		d.pushed.push(thread, uint32(id), name)
	case part == wire.MarkerPop:
		d.pushed.pop(thread, uint32(id))
	}
	if part == wire.MarkerEnd || part == wire.MarkerPop {
		d.endRange(id, time, b)
		return
	}
	operation := tracing.Range
	if part == wire.MarkerMark {
		operation = tracing.Mark
	}
	k := d.kinds[cupti.ActivityKindMarker]
	if k == nil || slices.Contains(k.unselected, operation) || !d.Opened || !early && !d.Within(time) {
		return
	}
	r := openRange{time, thread, d.pushed.texts.Intern(name), d.pushed.texts.Intern(domain)}
	switch {
	case part == wire.MarkerMark:
		d.addMarker(b, tracing.Mark, r, time)
	case len(d.ranges) < decoding.MaxOpenRanges:
		d.ranges[id] = r
	default:
		d.TooManyRanges()
	}
}

// endRange ignores a range that began before the recording.
func (d *Decoder) endRange(id uint64, end int64, b *tracing.Batch) {
	if r, open := d.ranges[id]; open {
		delete(d.ranges, id)
		d.addMarker(b, tracing.Range, r, end)
	}
}

func (d *Decoder) addMarker(b *tracing.Batch, operation tracing.Operation, r openRange, end int64) *tracing.Event {
	e := d.Add(b, topic{Domain: tracing.Marker, Operation: operation}, r.start, end)
	e.Name, e.Thread = r.name, r.thread
	if r.domain != "" {
		d.Attach(e, tracing.Field{Name: "domain", Text: r.domain})
	}
	return e
}
