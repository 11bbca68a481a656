package perfetto

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/shapes"
)

// shape lets events share their memory while they wait, and most of their
// encoding.
type shape struct {
	shapes.Key      // whose Extra is the address
	early      bool // see endEarly
	fields     []tracing.Field
	counters   []tracing.CounterValue
	track      *track
	usage

	// encoded is the fixed part of the TrackEvent, in a generation of strings.
	encoded    message
	generation int
}

type shapeCache struct {
	shapes.Table[*shape]
	bytes int
}

func (c *shapeCache) reset() {
	c.Reset()
	c.bytes = 0
}

func (w *Writer) shapeOf(e *tracing.Event) *shape {
	c := &w.shapes
	if len(c.Shapes) >= w.limits.entries || c.bytes >= maxTableBytes {
		c.reset()
	}
	hint, right := c.Guess(e, e.Address)
	if !right {
		*hint, _ = c.ID(shapes.Of(e, e.Address))
	}
	known, early := &c.Shapes[*hint], isRegion(e) && e.Start == w.tracks.start && e.End > e.Start
	s := known.Value
	if s != nil && s.early == early && slices.Equal(s.fields, e.Fields) && slices.Equal(s.counters, e.Counters) {
		return s
	}
	s = &shape{
		Key: known.Key, early: early, fields: slices.Clone(e.Fields), counters: e.Counters, track: w.tracks.trackOf(e),
	}
	const encodedSize = 128
	s.size = int(unsafe.Sizeof(*s)) + encodedSize + len(e.Domain) + len(e.Operation) + len(e.Name)
	for _, f := range e.Fields {
		s.size += int(unsafe.Sizeof(f)) + len(f.Name) + len(f.Text)
	}
	for _, v := range e.Counters {
		s.size += 2*int(unsafe.Sizeof(v)) + len(v.Name) // twice, for its encoding
	}
	known.Value = s
	c.bytes += s.size
	return s
}

// encode returns the category, name and arguments that all events of s have.
func (s *shape) encode(t *interner) message {
	if s.generation == t.generation {
		return s.encoded
	}
	m := s.encodeName(t)
	if s.Grid != [3]uint32{} {
		m = t.text(m, "grid", dimensions(s.Grid))
	}
	if s.Block != [3]uint32{} {
		m = t.text(m, "block", dimensions(s.Block))
	}
	m = t.number(m, "registers", annotationUint, uint64(s.Registers))
	m = t.number(m, "shared_memory", annotationUint, uint64(s.SharedMemory))
	m = t.number(m, "graph", annotationUint, s.Graph)
	m = t.number(m, "context", annotationUint, s.Context)
	m = t.number(m, "address", annotationPointer, s.Extra)
	m = t.number(m, "result", annotationInt, uint64(s.Result))
	if s.track.kind != streamTrack && s.track.kind != regionTrack {
		m = t.number(m, "stream", annotationUint, s.Stream)
	}
	if s.track.kind == threadTrack && s.Flags&tracing.HasDevice != 0 {
		m = m.argument(t.id(internedArgName, "device"), annotationUint, uint64(s.Device))
	}
	m = t.flag(m, "captured", s.Flags&tracing.Captured)
	m = t.flag(m, "unfinished", s.Flags&tracing.Unfinished)
	m = t.flag(m, "distorted", s.Flags&tracing.Distorted)
	m = t.counters(m, s.counters)
	for _, f := range s.fields {
		if name := cmp.Or(f.Name, "field"); f.Text != "" {
			m = t.text(m, name, f.Text)
		} else {
			m = m.argument(t.id(internedArgName, name), annotationInt, uint64(f.Value))
		}
	}
	s.encoded, s.generation = m, t.generation
	return m
}

func (s *shape) encodeName(t *interner) message {
	m, category := s.encoded[:0], string(s.Domain)
	switch {
	case s.Name != "" && s.Domain == tracing.Kernel:
		return t.text(t.label(m, category, s.Name, true), "symbol", s.Name)
	case s.Name != "" && (s.Domain == tracing.Marker || s.Operation == ""):
		return t.label(m, category, s.Name, false)
	}
	return t.text(t.label(m, category, cmp.Or(string(s.Operation), category), false), "name", s.Name)
}

func dimensions(d [3]uint32) string { return fmt.Sprintf("%d, %d, %d", d[0], d[1], d[2]) }

// depth orders events that start and end together, outermost first.
func (s *shape) depth() int {
	switch s.Domain {
	case tracing.Marker:
		return 0
	case tracing.Runtime:
		return 1
	case tracing.Driver:
		return 2
	}
	return 3
}
