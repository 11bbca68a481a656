package session

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// A window is cut into about this many segments, and ages by one at a time.
const segmentsPerWindow = 8

// segment is a trace of its own, so that older ones can go. It lacks only the
// processes and devices, and does not change once it is closed.
type segment struct {
	data []byte
	// Every event that ends after from is in this segment or a later one.
	from   int64
	before tracing.Stats // the losses up to from
}

func (s *segment) Write(data []byte) (int, error) {
	s.data = append(s.data, data...)
	return len(data), nil
}

func (s *segment) size() int { return messageOverhead + len(s.data) }

// flightWindow keeps the latest events, encoded.
type flightWindow struct {
	minAge   int64
	maxBytes int

	processes []tracing.Process
	devices   []tracing.Device
	// ended has the times by which some of the processes had ended.
	ended  map[uint32]int64
	closed []segment // oldest first
	bytes  int       // of closed
	open   segment
	writer *tracefile.Writer // of open; nil while that is empty
	// outOfBytes says that the last segment to go went for its size, and not for its age.
	outOfBytes bool
}

// NewFlightWindow returns a Store of the latest events, which it writes as a trace.
// maxBytes overrides minAge.
func NewFlightWindow(minAge time.Duration, maxBytes int) Store {
	return &flightWindow{minAge: int64(minAge), maxBytes: maxBytes, ended: map[uint32]int64{}}
}

func (w *flightWindow) add(b *tracing.Batch, p progress) (err error) {
	for _, again := range b.Processes {
		if _, hadEnded := w.ended[again.ID]; hadEnded { // it has become another program
			w.removeProcess(again.ID)
		}
	}
	w.processes, w.devices = append(w.processes, b.Processes...), append(w.devices, b.Devices...)
	if w.writer == nil {
		w.open.from = max(w.open.from, p.header.Start)
		if w.writer, err = tracefile.NewWriter(&w.open, tracing.Header{}); err != nil {
			return err
		}
	}
	kept := tracing.Batch{Events: b.Events, Exits: b.Exits, Watermark: b.Watermark, Lost: b.Lost}
	if err := w.writer.Write(&kept); err != nil {
		return err
	}
	if len(w.open.data) >= w.maxBytes/segmentsPerWindow || p.now-w.open.from >= w.minAge/segmentsPerWindow {
		w.cut(p)
	}
	w.trim(p)
	return nil
}

func (w *flightWindow) cut(p progress) {
	if w.writer == nil {
		return
	}
	_ = w.writer.Close(tracing.Stats{})    // a failure shows when the segment is read
	w.open.data = bytes.Clone(w.open.data) // without the spare capacity
	w.closed, w.bytes = append(w.closed, w.open), w.bytes+w.open.size()
	w.open, w.writer = segment{from: p.now,
		before: tracing.Stats{Lost: p.stats.Lost, Domains: maps.Clone(p.stats.Domains)}}, nil
}

// trim always leaves the last closed segment. What comes while a dump waits has
// an allowance of its own, or it would push out what that dump is for.
func (w *flightWindow) trim(p progress) {
	for len(w.closed) > 1 {
		over := w.bytes + len(w.open.data) - w.maxBytes
		if over > 0 && p.wanted != never {
			over -= w.maxBytes
		}
		aged := min(p.now, p.wanted)-w.closed[1].from >= w.minAge
		if over <= 0 && !aged {
			return
		}
		w.outOfBytes = !aged
		w.bytes -= w.closed[0].size()
		w.closed = slices.Delete(w.closed, 0, 1)
		for process, end := range w.ended {
			if end < w.closed[0].from {
				w.removeProcess(process)
			}
		}
	}
}

func (w *flightWindow) forget(process uint32, now int64) { w.ended[process] = now }

// removeProcess makes new lists, since a dump may still be reading the old ones.
func (w *flightWindow) removeProcess(id uint32) {
	delete(w.ended, id)
	w.processes = slices.DeleteFunc(slices.Clone(w.processes), func(p tracing.Process) bool { return p.ID == id })
	w.devices = slices.DeleteFunc(slices.Clone(w.devices), func(d tracing.Device) bool { return d.Process == id })
}

func (w *flightWindow) snapshot(p progress, open []tracing.Event) func(io.Writer) error {
	w.cut(p)
	segments, from := slices.Clone(w.closed), min(p.now, p.wanted)-int64(p.last)
	if p.last > 0 && len(segments) > 0 && segments[0].from <= from {
		for len(segments) > 1 && segments[1].from <= from {
			segments = segments[1:]
		}
		segments[0].from = from
	} else if w.outOfBytes {
		reach := time.Duration(max(min(p.now, p.wanted)-w.closed[0].from, 0))
		if minAge := time.Duration(w.minAge); reach < minAge {
			p.stats.AddNotice(tracing.NoticeNotRecorded, fmt.Sprintf(
				"This dump reaches back %v, and not the %v of MinAge: older events did not fit in MaxBytes (%d).",
				reach.Truncate(time.Millisecond), minAge, w.maxBytes))
		}
	}
	// Before the recording's start there was nothing to keep.
	if minAge := time.Duration(w.minAge); p.last > minAge && len(segments) > 0 &&
		segments[0].from > max(from, p.header.Start) {
		p.stats.AddNotice(tracing.NoticeNotRecorded, fmt.Sprintf(
			"This dump does not reach back the %v that were asked for: the flight recorder keeps %v.", p.last, minAge))
	}
	return dump{
		progress: p, segments: segments,
		first: tracing.Batch{
			Processes: slices.Clip(w.processes), Devices: slices.Clip(w.devices), Events: slices.Clone(open),
		},
	}.write
}

// notices has none, as each dump tells of its own window.
func (w *flightWindow) notices() []tracing.Notice { return nil }
