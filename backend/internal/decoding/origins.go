package decoding

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/capture/hoststack"
	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

// Ranges is the names of the ranges that a thread has pushed: a path, as package
// region writes them, after a separator.
type Ranges string

// longestRanges bounds what each launch carries. Ranges past it are no regions.
const longestRanges = 4 << 10

// Push returns r with one more name.
func (t *Texts) Push(r Ranges, name []byte) Ranges {
	t.scratch = region.AppendName(append(append(t.scratch[:0], r...), ';'), name[:min(len(name), longestRanges/4)])
	if len(t.scratch) > longestRanges {
		return r
	}
	return Ranges(t.Intern(t.scratch))
}

// Origins makes origins, and keeps the latest so that events share them.
type Origins struct {
	// Local says that the stacks of goroutines are this process's. No others can be named.
	Local bool
	// Flags has those of every raw origin so far.
	Flags uint16

	// sent has the stacks of an agent, and is otherwise nil.
	sent    *hoststack.Table
	origins recent[*tracing.Origin]
	stacks  recent[[]tracing.Frame]
	labels  recent[tracing.Origin]
	derived map[derivation]*tracing.Origin
	key     []byte
}

// Of returns nil if there is nothing to tell.
func (o *Origins) Of(raw []byte, ranges Ranges) *tracing.Origin {
	if len(raw)+len(ranges) == 0 {
		return nil
	}
	return o.of(raw, ranges)
}

func (o *Origins) of(raw []byte, ranges Ranges) *tracing.Origin {
	if s := o.sentStack(raw); s != nil {
		return o.ofStack(s, ranges)
	}
	o.key = le.AppendUint32(append(append(o.key[:0], raw...), ranges...), uint32(len(ranges)))
	if known, ok := o.origins.known[string(o.key)]; ok {
		return known
	}
	flags, stack, labels := origin.Split(raw)
	o.Flags |= flags

	// A request's labels come with many stacks, and a stack with many requests.
	rest := o.key[len(raw)-len(labels):]
	made, ok := o.labels.known[string(rest)]
	if !ok {
		made = o.labelled(origin.Labels(labels), ranges)
		o.labels.keep(rest, made, len(rest)+labelBytes(made.Labels))
	}
	made.Stack, ok = o.stacks.known[string(stack)]
	if !ok && o.Local && len(stack) > 0 {
		made.Stack = origin.Frames(stack)
		if flags&origin.StackCut != 0 {
			made.Stack = append(made.Stack, tracing.Frame{Function: "(truncated)"})
		}
		o.stacks.keep(stack, made.Stack, 40*cap(made.Stack))
	}
	var result *tracing.Origin
	if len(made.Stack)+len(made.Regions)+len(made.Labels) > 0 {
		result = new(made)
	}
	size := 80
	if result.IsBatch() {
		size += labelBytes(made.Labels) / 8 // a batch mostly has several stacks
	}
	o.origins.keep(o.key, result, size)
	return result
}

func (o *Origins) labelled(labels []tracing.Label, ranges Ranges) tracing.Origin {
	made, flags := origin.Labelled(labels, o.Local)
	o.Flags |= flags
	if path, ok := strings.CutPrefix(string(ranges), ";"); ok {
		made.Regions = append(made.Regions, region.Split(path)...)
	}
	return made
}

// Code is Of without the labels, which belong to a request and not to the code.
func (o *Origins) Code(raw []byte, ranges Ranges) *tracing.Origin {
	if hoststack.IsReference(raw) {
		return o.Of(raw, ranges)
	}
	return o.Of(origin.Only(raw, region.Key), ranges)
}

// Origin is Origins.Of, and tells the user what origins lack.
func (d *Common) Origin(raw []byte, ranges Ranges) *tracing.Origin {
	if len(raw)+len(ranges) == 0 {
		return nil
	}
	o := d.Origins.of(raw, ranges)
	if flags := d.Origins.Flags; flags != 0 {
		if flags&origin.LabelsCut != 0 {
			d.Notice(tracing.NoticeDetailLost,
				"Some labels or regions were cut: a value has room for 2 KiB, and a goroutine's labels for 4 KiB.")
		}
		if flags&origin.Refused != 0 {
			d.Notice(tracing.NoticeDetailLost,
				"Launches from cgo functions that are marked nocallback have no labels or stack with this "+
					"Go or processor.")
		}
		if flags&origin.BatchCut != 0 {
			d.Notice(tracing.NoticeDetailLost, "The requests of some batches lack the label with the most values, "+
				"such as their ids: a batch has room for 32 KiB. Its division by the other labels is exact.")
		}
		if flags&origin.RequestCut != 0 {
			d.Notice(tracing.NoticeDetailLost, "The longest labels of some requests in batches were cut or left out: "+
				"a request's labels have room for 4 KiB, escaped as in a URL. Other requests keep theirs.")
		}
		if flags&origin.NestedMissing != 0 {
			d.Notice(tracing.NoticeDetailLost, "Some batches lack the requests of other batches that they served: "+
				"those had ended too long before, or had more than 16,384 requests in all.")
		}
		if flags&origin.BatchForgotten != 0 {
			d.Notice(tracing.NoticeDetailLost,
				"Some work was read so long after its batch had ended that its requests were forgotten.")
		}
		d.Origins.Flags = 0
	}
	return o
}

// maxDerived bounds the origins that Origins keeps of those made from others.
const maxDerived = 1 << 13

// derivation is what an origin is made from. Either origin may be nil.
type derivation struct {
	outer, inner *tracing.Origin
	thread       tracing.Thread
}

// nest returns an origin with the regions of inner within those of outer. It has inner's stack
// and labels, or else outer's. An agent's stacks are joined, as inner's goes on from outer's.
func (o *Origins) nest(outer, inner *tracing.Origin) *tracing.Origin {
	if outer == nil || inner == nil {
		return cmp.Or(outer, inner)
	}
	return o.derive(derivation{outer: outer, inner: inner})
}

func (o *Origins) derive(from derivation) *tracing.Origin {
	if known := o.derived[from]; known != nil {
		return known
	}
	made := &tracing.Origin{Thread: from.thread}
	for _, part := range []*tracing.Origin{from.outer, from.inner} {
		if part == nil {
			continue
		}
		made.Regions = append(made.Regions, part.Regions...)
		if len(part.Stack) > 0 && len(made.Stack) > 0 && o.sent != nil {
			made.Stack = slices.Concat(part.Stack, made.Stack)
		} else if len(part.Stack) > 0 {
			made.Stack = part.Stack
		}
		if len(part.Labels) > 0 {
			made.Labels = part.Labels
		}
	}
	if o.derived == nil || len(o.derived) == maxDerived {
		o.derived = map[derivation]*tracing.Origin{}
	}
	o.derived[from] = made
	return made
}
