package cupti

import (
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
)

// maxOpenRanges bounds the memory of a program that opens ranges and never
// closes them.
const maxOpenRanges = 1 << 14

// halfRange is the start or the end of an NVTX range. They are separate
// records, and can arrive in either order.
type halfRange struct {
	started      bool
	time         int64
	thread       uint32
	name, domain string
}

func (d *decoder) marker(k *kindDecoder, p []byte, b *tracing.Batch) {
	flags := ActivityFlag(k.flags.read(p))
	half := halfRange{
		started: flags&ActivityFlagMarkerEnd == 0,
		time:    int64(k.start.read(p)),
		thread:  k.threadOf(p),
		name:    d.strings.get(k.name.read(p)),
		domain:  k.extras[0].read(p, &d.strings).Text,
	}
	if flags&ActivityFlagMarkerInstantaneous != 0 {
		if !slices.Contains(k.unselected, tracing.Mark) {
			d.addMarker(b, tracing.Mark, half, half.time, 0)
		}
		return
	}
	if slices.Contains(k.unselected, tracing.Range) {
		return
	}
	id := k.marker.read(p)
	switch other, paired := d.ranges[id]; {
	case paired && other.started != half.started:
		delete(d.ranges, id)
		if half.started {
			half, other = other, half
		}
		d.addMarker(b, tracing.Range, other, half.time, 0)
	case len(d.ranges) < maxOpenRanges:
		d.ranges[id] = half
	case half.started:
		d.lose(tracing.Marker, 1, 0)
		d.notice("Ranges were dropped because too many were open at once.")
	}
}

func (d *decoder) addMarker(b *tracing.Batch, operation tracing.Operation, start halfRange, end int64, flags tracing.Flags) {
	if !d.within(start.time) {
		return
	}
	e := d.add(b, topic{tracing.Marker, operation}, start.time, end)
	e.Name, e.Thread, e.Flags = start.name, start.thread, flags
	if start.domain != "" {
		d.attach(e, tracing.Field{Name: "domain", Text: start.domain})
	}
}
