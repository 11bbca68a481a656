package perfetto

import "github.com/gpuprof/gpuprof/tracing"

// An arrow is a flow with an id of its own, since one id on several slices
// would chain them.
//
// A call is written before it is known how much work it launched: a graph's
// kernels can run millions of events later. So each launch begins one flow, for
// its first piece of work. Each further arrow is a pair of the format's older
// flow events, which attach to whatever slice is open at their time, and so
// can be written afterwards.

// launchFlows marks the ids of the flows that launches begin. Perfetto numbers
// the older kind from zero, whatever their ids, in the same table.
const launchFlows = 1 << 62

// writeSlice writes an item's begin and end together. Lanes take slices in the
// order of their starts, so an end precedes any begin that shares its time.
func (w *Writer) writeSlice(it *item) {
	s := it.shape
	if s.early {
		if w.endEarly(it) {
			return
		}
		it.start = w.tracks.start
	}
	lane := w.tracks.place(s.track, it.start, it.end)
	m := w.encodeItem(it, lane)
	w.summary.end = max(w.summary.end, it.end)

	key, work := launchKey{s.Process, it.args[argCorrelation]}, s.track.kind == streamTrack
	var from launch
	var linked bool
	switch {
	case key.correlation == 0:
	case work:
		from, linked = w.launches.take(key, it.start)
		if !linked {
			w.summary.unlinked++
		} else if from.flow != 0 {
			m = m.fixed(eventFlowEnd, from.flow)
		}
	case s.Flags&tracing.Launch != 0:
		flow := launchFlows | w.launches.newFlow()
		w.launches.add(key, launch{lane, it.start, flow, it.start == it.end})
		m = m.fixed(eventFlow, flow)
	}

	if it.start == it.end && !work {
		w.out.body = m.uint(eventType, typeInstant)
		w.out.event(it.start, w.out.body)
		return
	}
	w.out.body = m.uint(eventType, typeBegin)
	w.out.event(it.start, w.out.body)
	if linked && from.flow == 0 {
		flow := w.launches.newFlow()
		w.writeFlowEvent('s', flow, from.lane, from.start)
		w.writeFlowEvent('f', flow, lane, it.start)
	}
	w.out.mark(it.end, w.out.body[:0], typeEnd, lane)
}

// encodeItem starts the TrackEvent that begins an item.
func (w *Writer) encodeItem(it *item, lane uint64) message {
	w.strings.makeRoom(w.limits.entries)
	m := append(w.out.body[:0], it.shape.encode(&w.strings)...).uint(eventTrack, lane)
	for i, value := range it.args {
		if value != 0 {
			m = m.argument(w.strings.args[i], annotationUint, value)
		}
	}
	for role, o := range it.origins {
		m = append(m, o.encode(&w.strings, role)...)
	}
	return m
}

// writeFlowEvent starts or finishes a flow at the slice that is open on a lane.
func (w *Writer) writeFlowEvent(phase byte, flow, lane uint64, time int64) {
	var room [24]byte
	legacy := message(room[:0]).uint(legacyPhase, uint64(phase)).uint(legacyID, flow).uint(legacyBindToEnclosing, 1)
	w.out.event(time, w.out.body[:0].uint(eventTrack, lane).nested(eventLegacy, legacy))
}
