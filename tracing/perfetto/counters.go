package perfetto

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// counters adds an event's counters to its TrackEvent, as one argument.
func (t *interner) counters(m message, values []tracing.CounterValue) message {
	if len(values) == 0 {
		return m
	}
	all := message(nil).uint(annotationName, t.id(internedArgName, "counters"))
	for _, v := range values {
		entry := make(message, 0, 24).uint(annotationName, t.id(internedArgName, counterName(v)))
		if v.Rate || v.Value != math.Trunc(v.Value) || math.Abs(v.Value) >= math.MaxInt64 {
			entry = entry.fixed(annotationDouble, math.Float64bits(v.Value))
		} else {
			entry = entry.uint(annotationInt, uint64(int64(v.Value)))
		}
		all = all.nested(annotationEntry, entry)
	}
	return m.nested(eventAnnotation, all)
}

func counterName(v tracing.CounterValue) string {
	return names.Cut(cmp.Or(v.Name, "counter"), maxTextBytes)
}

type graphKey struct {
	name            string
	process, device uint32
	rate            bool
}

// graph is the counter track of one of a device's sampled counters.
type graph struct {
	uuid       uint64
	start, end int64 // of its latest sample
}

type graphSet struct {
	byKey map[graphKey]*graph
	all   []*graph // in the order of their first samples
	bytes int      // of their names
}

func isSample(e *tracing.Event) bool {
	return e.Domain == tracing.Sample && e.Operation == tracing.ReadCounters &&
		e.Flags&tracing.HasDevice != 0 && e.Name == ""
}

// writeSample needs no queue, since a graph has no lanes to choose among.
// Perfetto holds a value until the next, so each is given at its sample's start.
func (w *Writer) writeSample(e *tracing.Event) {
	start, end := max(e.Start, 0), max(e.End, e.Start, 0)
	w.summary.end = max(w.summary.end, end)
	for _, v := range e.Counters {
		if !v.Rate {
			v.Value = v.Value * float64(time.Second) / float64(end-start)
		}
		if math.IsNaN(v.Value) || math.IsInf(v.Value, 0) {
			continue
		}
		g := w.graphOf(graphKey{counterName(v), e.Process, e.Device, v.Rate}, start)
		// A shorter gap is the sampler's jitter, and no missing sample.
		if start-g.end > (g.end-g.start)/2 {
			w.writePoint(g, g.end, 0)
		}
		w.writePoint(g, start, v.Value)
		if end > g.end {
			g.start, g.end = start, end
		}
	}
}

// graphOf returns the graph of a key. A new one begins at start.
func (w *Writer) graphOf(key graphKey, start int64) *graph {
	s := &w.graphs
	if g := s.byKey[key]; g != nil {
		return g
	}
	if len(s.all) >= w.limits.entries || s.bytes >= maxTableBytes {
		w.finishGraphs()
	}
	w.tracks.lastUUID++
	g := &graph{w.tracks.lastUUID, start, start}
	s.byKey[key] = g
	s.all = append(s.all, g)
	s.bytes += len(key.name)

	name := fmt.Sprintf("GPU %d %s", key.device, key.name)
	if !key.rate {
		name += " per second"
	}
	parent := w.tracks.device(key.process, key.device)
	w.out.packet(packetTrackDescriptor,
		message(nil).uint(trackUUID, g.uuid).uint(trackParent, parent).text(trackName, name).nested(trackCounter, nil))
	return g
}

func (w *Writer) writePoint(g *graph, at int64, value float64) {
	m := w.out.body[:0].uint(eventType, typeCounter).uint(eventTrack, g.uuid)
	w.out.body = m.fixed(eventDoubleValue, math.Float64bits(value))
	w.out.event(at, w.out.body)
}

// finishGraphs ends each graph with its last sample, and forgets them.
func (w *Writer) finishGraphs() {
	for _, g := range w.graphs.all {
		w.writePoint(g, g.end, 0)
	}
	w.graphs = graphSet{byKey: map[graphKey]*graph{}}
}
