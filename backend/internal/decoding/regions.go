package decoding

import (
	"runtime/pprof"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

// RegionTopic is what the regions of profiler.Do are on the timeline.
var RegionTopic = capture.Topic{Domain: tracing.Marker, Operation: tracing.Range}

// regions returns nil while there are none to record.
func (d *Common) regions() *region.Timeline {
	if d.Observer == nil || !d.Opened || d.concluded {
		return nil
	}
	return d.Observer.Regions()
}

func (d *Common) addRegion(b *tracing.Batch, s *region.Span, end int64) *tracing.Event {
	d.rawOrigin = origin.Append(d.rawOrigin[:0], nil, func(visit func(key, value string) bool) {
		pprof.ForLabels(s.Outer, visit)
	})
	e := d.Add(b, RegionTopic, max(s.Start, d.header.Start), end)
	e.Name, e.Stream, e.Origin = s.Name, uint64(s.Row), d.Origin(d.rawOrigin, "")
	return e
}

func (d *Common) addClosedRegions(b *tracing.Batch) {
	regions := d.regions()
	if regions == nil {
		return
	}
	closed, dropped := regions.Drain()
	for i := range closed {
		d.addRegion(b, &closed[i], closed[i].End)
	}
	if dropped > 0 {
		d.Lose(tracing.Marker, dropped, 0)
		d.Notice(tracing.NoticeDropped, "Regions are missing from the timeline, though not from their work: "+
			"too many were open, or the decoder fell behind.")
	}
}

func (d *Common) holdRegions(hold func(start int64)) {
	if regions := d.regions(); regions != nil {
		for _, s := range regions.Pending() {
			hold(s.Start)
		}
	}
}

func (d *Common) openRegions(end int64) []tracing.Event {
	var b tracing.Batch
	if regions := d.regions(); regions != nil {
		for _, s := range regions.Pending() {
			if s.End != 0 && s.End <= end {
				d.addRegion(&b, &s, s.End) // it has closed since the last drain
			} else if s.Start <= end {
				d.addRegion(&b, &s, end).Flags = tracing.Unfinished
			}
		}
	}
	return b.Events
}
