package decoding

import (
	"runtime/pprof"

	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

// RegionTopic is what the regions of profiler.Do are on the timeline.
var RegionTopic = Topic{tracing.Marker, tracing.Range}

func (k *Book) regionsBegun() bool { return k.Regions != nil && k.Opened }

func (k *Book) addRegion(b *tracing.Batch, s *region.Span, end int64) *tracing.Event {
	k.rawOrigin = origin.Append(k.rawOrigin[:0], nil, func(visit func(key, value string) bool) {
		pprof.ForLabels(s.Outer, visit)
	})
	e := k.Add(b, RegionTopic, max(s.Start, k.header.Start), end)
	e.Name, e.Stream, e.Origin = s.Name, uint64(s.Row), k.Origin(k.rawOrigin, "")
	return e
}

func (k *Book) addClosedRegions(b *tracing.Batch) {
	if !k.regionsBegun() {
		return
	}
	closed, dropped := k.Regions.Drain()
	for i := range closed {
		k.addRegion(b, &closed[i], closed[i].End)
	}
	if k.Lose(tracing.Marker, dropped, 0); dropped > 0 {
		k.Notice("Regions are missing from the timeline, though not from their work: " +
			"too many were open, or the decoder fell behind.")
	}
}

func (k *Book) holdRegions(hold func(start int64)) {
	if k.regionsBegun() {
		for _, s := range k.Regions.Pending() {
			hold(s.Start)
		}
	}
}

// OpenRegions is part of capture.Decoder.
func (k *Book) OpenRegions(end int64) []tracing.Event {
	var b tracing.Batch
	if k.regionsBegun() {
		for _, s := range k.Regions.Pending() {
			if s.End != 0 && s.End <= end {
				k.addRegion(&b, &s, s.End) // it has closed since the last drain
			} else if s.Start <= end {
				k.addRegion(&b, &s, end).Flags = tracing.Unfinished
			}
		}
	}
	return b.Events
}
