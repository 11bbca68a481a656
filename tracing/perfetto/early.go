package perfetto

import "slices"

// A region is early if it was open before the recording. It starts with the recording, but is reported
// only when it ends, and by then its contents may have been written. So it waits in the queue as an
// instant at its end, and only its end is written there. The begins of a track's early regions all
// have the same time. They are written last, outermost first.

// maxEarly keeps the depth of a lane, with maxDepth, within what Perfetto holds.
const maxEarly = 127

// endEarly writes the end of an early region, if it can enclose all that its
// track's first lane has.
func (w *Writer) endEarly(it *item) bool {
	t := it.shape.track
	l := w.tracks.firstLane(t)
	if len(t.early) == maxEarly || len(l.open) > 0 && l.open[0] > it.end {
		return false
	}
	l.start, l.open = it.end, append(l.open[:0], it.end)
	t.early = append(t.early, *it)
	it.each(func(u *usage) { w.tracks.size += u.size / 1024 })
	w.tracks.size++
	w.summary.end = max(w.summary.end, it.end)
	w.out.mark(it.end, w.out.body[:0], typeEnd, l.uuid)
	return true
}

// finishTracks writes all that waits, and forgets the tracks.
func (w *Writer) finishTracks() {
	w.release(0)
	for _, t := range w.tracks.others {
		for _, it := range slices.Backward(t.early) {
			w.out.event(w.tracks.start, w.encodeItem(&it, t.lanes[0].uuid).uint(eventType, typeBegin))
		}
	}
	w.tracks.reset()
	w.shapes.reset()
}
