package perfetto

import (
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	summaryUUID = 1
	// summaryName names the track and the category.
	summaryName = "gpuprof"
)

// summary is the state of the track that shows the recording itself.
type summary struct {
	header tracing.Header
	lost   tracing.Loss // as last shown
	end    int64        // of the latest slice
	// unlinked counts work that has a correlation and got no arrow.
	unlinked  uint64
	pcSamples uint64
}

func (s *summary) countPCSamples(e *tracing.Event) {
	if e.Operation == tracing.Sampled {
		s.pcSamples += stalls.Total(e)
	}
}

func (w *Writer) beginSummary(h tracing.Header) {
	h.Start = max(h.Start, 0)
	w.summary = summary{header: h, end: h.Start}
	if wall := h.Wall.UnixNano(); !h.Wall.IsZero() && wall > 0 {
		boot := message(nil).uint(clockID, clockBoottime).uint(clockTimestamp, uint64(h.Start))
		real := message(nil).uint(clockID, clockRealtime).uint(clockTimestamp, uint64(wall))
		w.out.packet(packetClockSnapshot, message(nil).nested(snapshotClock, boot).nested(snapshotClock, real))
	}
	w.out.packet(packetTrackDescriptor, message(nil).uint(trackUUID, summaryUUID).text(trackName, summaryName))
}

// noteLoss marks about where the recording's losses grew.
func (w *Writer) noteLoss(lost tracing.Loss) {
	s := &w.summary
	more := tracing.Loss{
		Dropped: lost.Dropped - min(lost.Dropped, s.lost.Dropped),
		Untimed: lost.Untimed - min(lost.Untimed, s.lost.Untimed),
		Unknown: lost.Unknown && !s.lost.Unknown,
	}
	s.lost = lost
	if !more.Complete() {
		w.writeInstant(max(w.queue.watermark, s.header.Start), "lost: "+describeLoss(more))
	}
}

func (w *Writer) endSummary(stats tracing.Stats) {
	s, t := &w.summary, &w.strings
	end := max(s.end, s.header.Start+int64(stats.Duration))
	name := "recording"
	if !stats.Lost.Complete() {
		name = "INCOMPLETE recording: " + describeLoss(stats.Lost)
	}
	m := t.label(nil, summaryName, name, false)
	m = t.text(m, "host", s.header.Host)
	m = t.text(m, "filter", s.header.Filter)
	m = t.number(m, "dropped", annotationUint, stats.Lost.Dropped)
	m = t.number(m, "untimed", annotationUint, stats.Lost.Untimed)
	m = t.number(m, "late", annotationUint, stats.Lost.Late)
	m = t.number(m, "work_without_arrow", annotationUint, s.unlinked)
	w.out.mark(s.header.Start, m, typeBegin, summaryUUID)
	for _, pause := range w.out.Pauses(s.header, stats) {
		begin := t.label(nil, summaryName, "not recorded", false)
		w.out.mark(pause.Start, begin, typeBegin, summaryUUID)
		w.out.mark(pause.End, nil, typeEnd, summaryUUID)
	}
	w.out.mark(end, nil, typeEnd, summaryUUID)
	if s.pcSamples > 0 {
		w.writeInstant(s.header.Start,
			fmt.Sprintf("PC samples have no place on a timeline: 'gpuprof report --by line' shows the %d "+
				"of this trace.", s.pcSamples))
	}
	for _, notice := range stats.Notices {
		w.writeInstant(s.header.Start, notice)
	}
}

func (w *Writer) writeInstant(time int64, name string) {
	w.strings.makeRoom(w.limits.entries)
	m := w.strings.label(nil, summaryName, name, false)
	w.out.mark(time, m, typeInstant, summaryUUID)
}

func describeLoss(l tracing.Loss) string {
	var parts []string
	if l.Dropped > 0 {
		parts = append(parts, fmt.Sprintf("%d dropped", l.Dropped))
	}
	if l.Untimed > 0 {
		parts = append(parts, fmt.Sprintf("%d untimed", l.Untimed))
	}
	if l.Unknown {
		parts = append(parts, "an unknown number missing")
	}
	return strings.Join(parts, ", ")
}
