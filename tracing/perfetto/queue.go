package perfetto

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"github.com/gpuprof/gpuprof/tracing"
)

// item is an event that waits for those that start before it.
type item struct {
	start, end int64
	args       [len(itemArgs)]uint64
	shape      *shape
	origins    [2]*origin // the Origin and the Capture
}

// usage lets the queue count once what many items share.
type usage struct {
	size   int // roughly, in bytes
	queued int // items that have it
}

// each calls f for everything that the item shares with others.
func (it *item) each(f func(*usage)) {
	f(&it.shape.usage)
	for _, o := range it.origins {
		if o != nil {
			f(&o.usage)
			if o.stack != nil {
				f(&o.stack.usage)
			}
		}
	}
}

// depth counts the regions around an item.
func (it *item) depth() int {
	if it.origins[0] == nil {
		return 0
	}
	return it.origins[0].depth
}

const itemSize = int(unsafe.Sizeof(item{}))

// queue accounts for the items, which wait on their tracks.
type queue struct {
	bytes     int // of the items and what they share
	threshold int // the bytes at which to release some
	watermark int64
}

func (w *Writer) enqueue(e *tracing.Event) {
	q := &w.queue
	if w.tracks.size >= w.limits.entries {
		w.finishTracks()
	} else if q.bytes >= q.threshold {
		w.release(w.limits.maxQueue * 3 / 4)
	}
	s := w.shapeOf(e)
	it := item{start: max(e.Start, 0), end: max(e.End, e.Start, 0), shape: s}
	it.args[argCorrelation], it.args[argNode], it.args[argBytes] = e.Correlation, e.Node, e.Bytes
	it.origins = [2]*origin{w.origins.of(e.Origin), w.origins.of(e.Capture)}
	if s.early {
		it.start = it.end
	}
	q.bytes += itemSize
	it.each(func(u *usage) {
		u.queued++
		if u.queued == 1 {
			q.bytes += u.size
		}
	})
	s.track.waiting = append(s.track.waiting, it)
}

// release writes the items that start before the watermark, and then the
// earliest others until the queue has at most keep bytes.
//
// Tracks advance together in steps, threads first, so that a launch is written
// before its work, and not so long before that it is forgotten.
func (w *Writer) release(keep int) {
	q := &w.queue
	tracks := w.tracks.all()
	for _, t := range tracks {
		t.sort()
	}
	for _, until := range w.steps(tracks) {
		last := q.bytes <= keep && until >= q.watermark
		if last {
			until = q.watermark - 1
		}
		for _, t := range tracks {
			w.releaseTrack(t, until)
		}
		if last {
			break
		}
	}
	for _, t := range tracks {
		t.compact()
	}
	// Doubling spreads the cost of sorting what had to stay.
	q.threshold = min(max(2*q.bytes, w.limits.minQueue), w.limits.maxQueue)
}

// steps returns times that divide the waiting items into runs of about a step.
// The last is the end of time.
func (w *Writer) steps(tracks []*track) []int64 {
	const samplesPerStep = 16
	stride := max(w.limits.step/samplesPerStep, 1)
	var samples, steps []int64
	i := 0
	for _, t := range tracks {
		for ; i < len(t.waiting); i += stride {
			samples = append(samples, t.waiting[i].start)
		}
		i -= len(t.waiting)
	}
	slices.Sort(samples)
	for i := samplesPerStep; i < len(samples); i += samplesPerStep {
		steps = append(steps, samples[i])
	}
	return append(steps, math.MaxInt64)
}

func (w *Writer) releaseTrack(t *track, until int64) {
	for ; t.done < len(t.waiting) && t.waiting[t.done].start <= until; t.done++ {
		it := &t.waiting[t.done]
		w.writeSlice(it)
		it.each(func(u *usage) {
			u.queued--
			if u.queued == 0 {
				w.queue.bytes -= u.size
			}
		})
		w.queue.bytes -= itemSize
	}
}

// sort orders the waiting items by start. Of two that start together, the one
// that can contain the other comes first, or where none can, the shorter. The
// ends of early regions come before them all, innermost first.
func (t *track) sort() {
	slices.SortFunc(t.waiting, func(a, b item) int {
		switch {
		case a.start != b.start:
			return cmp.Compare(a.start, b.start)
		case a.shape.early && b.shape.early:
			return cmp.Compare(b.depth(), a.depth())
		case a.shape.early:
			return -1
		case b.shape.early:
			return 1
		case t.kind == regionTrack:
			return cmp.Or(cmp.Compare(b.end, a.end), cmp.Compare(a.depth(), b.depth()))
		case t.kind != threadTrack:
			return cmp.Compare(a.end, b.end)
		}
		return cmp.Or(cmp.Compare(b.end, a.end), cmp.Compare(a.shape.depth(), b.shape.depth()))
	})
}

// compact drops the items that were written, and the memory of a track that
// has become quieter.
func (t *track) compact() {
	if len(t.waiting) < cap(t.waiting)/4 {
		t.waiting = append([]item(nil), t.waiting[t.done:]...)
	} else {
		t.waiting = slices.Delete(t.waiting, 0, t.done)
	}
	t.done = 0
}
