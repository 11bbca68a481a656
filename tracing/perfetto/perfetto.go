// Package perfetto writes a recording in Perfetto's trace format, which
// ui.perfetto.dev shows as a timeline.
//
// Each thread and each stream has a track, and arrows lead from a launch to
// the kernels, copies and memsets that it started. A slice's category is its
// domain. Slices that overlap without nesting go on further tracks of the same
// name, because on one track Perfetto would swap their ends. A track named
// "gpuprof" shows the recording itself: its losses, its notices and the times in
// which no process was recorded. A process's name
// includes its rank and host, where it has either of its own.
//
// The regions of profiler.Do nest on tracks of their own. An event's regions,
// labels and stack are among its arguments, as are a kernel's counters. A
// device's sampled counters are counter tracks. PC samples have no time of their
// own, so the track "gpuprof" only counts them. The samples of a thread's Python stack have
// a track beside the thread's.
package perfetto

import (
	"io"

	"github.com/gpuprof/gpuprof/internal/heap"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/export"
)

// limits bounds a Writer's memory.
type limits struct {
	// Events wait in a queue to be sorted. It is left alone below minQueue
	// bytes, and at maxQueue it no longer waits for the watermark.
	minQueue, maxQueue int
	// step is about how many events leave the queue together.
	step int
	// launches is how many of the latest launches are sure to be remembered.
	launches int
	// entries bounds each of the tables: strings, shapes, tracks.
	entries int
}

var defaultLimits = limits{minQueue: 2 << 20, maxQueue: 32 << 20, step: 1 << 14, launches: 1 << 16, entries: 1 << 15}

// Writer converts a recording as it comes, in bounded memory. It starts no
// goroutine, and is not safe for concurrent use.
//
// It holds events back to sort them, so the output is whole only after Close.
// Its first error is also the result of every later call.
type Writer struct {
	limits   limits
	out      output
	strings  interner
	shapes   shapeCache
	origins  originCache
	tracks   trackSet
	graphs   graphSet
	memory   memoryGraphs
	queue    queue
	launches launchSet
	summary  summary
}

// NewWriter begins a Perfetto trace in w.
func NewWriter(w io.Writer, h tracing.Header) (*Writer, error) {
	return newWriter(w, h, defaultLimits)
}

func newWriter(dst io.Writer, h tracing.Header, l limits) (*Writer, error) {
	w := &Writer{limits: l, out: output{w: dst, State: export.State{Format: "perfetto"}}}
	w.tracks = trackSet{
		out: &w.out, byKey: map[trackKey]*track{}, described: map[uint64]bool{}, lastUUID: summaryUUID,
		start: max(h.Start, 0), host: h.Host,
	}
	w.graphs.byKey = map[graphKey]*graph{}
	w.memory.byPlace, w.memory.curve.OnChange = map[heap.Place]*memoryGraph{}, w.changeMemory
	_, w.memory.off = heap.Selected(h.Filter)
	w.launches = newLaunchSet(l.launches)
	w.strings.out = &w.out
	w.strings.reset()
	w.queue.threshold = l.minQueue
	w.beginSummary(h)
	if err := w.out.flush(); err != nil {
		return nil, err
	}
	return w, nil
}

// Write adds a batch. The Writer keeps strings, origins and Counters of b, and
// nothing else.
func (w *Writer) Write(b *tracing.Batch) error {
	if err := w.out.Admit(b); err != nil {
		return err
	}
	if len(w.tracks.described) > w.limits.entries {
		clear(w.tracks.described)
	}
	for _, p := range b.Processes {
		w.tracks.describeProcess(p)
	}
	for _, d := range b.Devices {
		w.tracks.describeDevice(d)
	}
	for i := range b.Events {
		switch e := &b.Events[i]; {
		case isSample(e):
			w.writeSample(e)
		case e.Domain == tracing.PCSample:
			w.summary.countPCSamples(e)
		case e.Domain == tracing.HostSample:
			w.enqueue(w.origins.named(*e))
		case heap.IsChange(e) && !w.memory.off:
			w.memory.curve.Add(e)
			w.enqueue(e)
		default:
			w.enqueue(e)
		}
	}
	for _, exit := range b.Exits {
		w.memory.curve.Exit(exit)
	}
	w.queue.watermark = max(w.queue.watermark, b.Watermark)
	w.memory.curve.Advance(b.Watermark)
	w.noteLoss(b.Lost)
	return w.out.Err
}

// Close writes what was held back, and the losses and notices of stats. It does
// not close the underlying writer. Further calls write nothing.
func (w *Writer) Close(stats tracing.Stats) error {
	if w.out.Close() {
		w.finishTracks()
		w.finishGraphs()
		if w.memory.curve.Close() > 0 {
			stats.AddNotice(tracing.NoticeDetailLost, "The memory in use is too low, as too many blocks were in use.")
		}
		w.endSummary(stats)
	}
	return w.out.flush()
}
