package stacks

import (
	"encoding/binary"
	"slices"

	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	maxParts       = 1 << 10  // frames, regions or labels of an origin
	maxListBytes   = 64 << 10 // about, of an origin's regions or labels
	maxTextBytes   = 4 << 10
	maxSymbolBytes = 64 << 10
)

// origin is a tracing.Origin as numbers in the tables.
type origin struct{ stack, regions, labels uint32 }

func (o *origin) differs(p *origin) uint32 {
	return (o.stack ^ p.stack) | (o.regions ^ p.regions) | (o.labels ^ p.labels)
}

func (o *origin) partial() bool { return max(o.stack, o.regions, o.labels) == noRoom }

func (t *tables) weight(o origin) int {
	// In a profile a label takes several times the memory of a frame.
	return t.stacks.get(o.stack).parts + t.regions.get(o.regions).parts + 8*t.labels.get(o.labels).parts
}

func (s *Sum) originOf(o *tracing.Origin) origin {
	ids, ok := s.origins.Get(memo.One(o))
	if !ok {
		ids = s.codeOf(o)
		ids.labels = s.labelsID(o.OwnLabels())
		s.origins.Put(memo.One(o), ids)
	}
	return ids
}

// codeOf numbers the stack and the regions of an origin, and leaves out its labels.
func (s *Sum) codeOf(o *tracing.Origin) origin {
	ids := origin{stack: s.stackID(o.Stack), regions: s.regionsID(o.Regions)}
	if o.Thread != (tracing.Thread{}) {
		// The thread is the outermost frame of work whose code is unknown.
		root := tracing.Frame{Function: NoOrigin + names.Thread(o.Thread)}
		ids.stack = s.internStack(append(slices.Clip(o.Stack), root))
	}
	return ids
}

func (s *Sum) stackID(stack []tracing.Frame) uint32 {
	id, ok := s.stackOf.Get(stack)
	if !ok {
		id = s.internStack(stack)
		s.stackOf.Put(stack, id)
	}
	return id
}

func (s *Sum) internStack(stack []tracing.Frame) uint32 {
	s.entry = s.entry[:0]
	n := 0
	for ; s.fits(n, len(stack)); n++ {
		f := &stack[n]
		s.frame = binary.AppendUvarint(s.appendCut(s.appendCut(s.frame[:0], f.Function), f.File), uint64(f.Line))
		id := s.frames.id(s.frame, 1, s.room.tableBytes)
		if id == noRoom {
			return noRoom
		}
		s.entry = binary.AppendUvarint(s.entry, uint64(id))
	}
	return s.stacks.id(s.entry, n, s.room.tableBytes)
}

func (s *Sum) regionsID(regions []string) uint32 {
	s.entry = s.entry[:0]
	n := 0
	for ; s.fits(n, len(regions)); n++ {
		s.entry = s.appendCut(s.entry, names.Region(regions[n]))
	}
	return s.regions.id(s.entry, n, s.room.tableBytes)
}

func (s *Sum) leafID(k kind, name string) uint32 {
	id, ok := s.leafOf[k].Get(memo.Text(name))
	if !ok {
		s.shortened = s.shortened || len(name) > maxSymbolBytes
		id = s.leaves.id(memo.Text(names.Cut(name, maxSymbolBytes)), 1, s.room.tableBytes)
		if len(name) <= maxTextBytes { // the cache keeps its keys alive
			s.leafOf[k].Put(memo.Text(name), id)
		}
	}
	return id
}

// fits reports whether a list has a part i, and s.entry room for it.
func (s *Sum) fits(i, length int) bool {
	if i < length && (i == maxParts || len(s.entry) >= maxListBytes) {
		s.shortened = true
		return false
	}
	return i < length
}

func (t *tables) appendCut(b []byte, text string) []byte {
	if len(text) > maxTextBytes {
		text, t.shortened = names.Cut(text, maxTextBytes), true
	}
	return appendText(b, text)
}
