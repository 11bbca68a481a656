package tracefile

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/tracing"
)

// definitions accounts for the lists that a table defines: stacks and origins, or sets of counters.
type definitions struct {
	entries int // of all lists together
	// added holds the definitions that no chunk has carried yet.
	added []byte
	// shortened says that some list was too long to store whole.
	shortened bool
}

// originTable numbers the origins and stacks of a trace being written, from 1.
type originTable struct {
	// origins and stacks are keyed by their definitions.
	origins, stacks map[string]uint32
	knownOrigins    memo.Cache[tracing.Origin, uint32]
	knownStacks     memo.Cache[tracing.Frame, uint32]
	definitions

	message, list []byte // kept only for their capacity
}

// id returns the number of o, defining it if it is new.
func (t *originTable) id(o *tracing.Origin, strings *stringTable) uint32 {
	if o == nil {
		return 0
	}
	id, ok := t.knownOrigins.Get(memo.One(o))
	if ok {
		return id
	}
	t.message = appendUint(t.message[:0], originStack, uint64(t.stackID(o.Stack, strings)))
	regions := fitting(t, o.Regions, func(name string) (string, string) { return name, "" })
	t.list = t.list[:0]
	for _, name := range regions {
		t.list = strings.appendID(t.list, name)
	}
	t.message = appendBytes(t.message, originRegions, t.list)
	labels := fitting(t, o.Labels, func(l tracing.Label) (string, string) { return l.Key, l.Value })
	t.list = t.list[:0]
	for _, l := range labels {
		t.list = strings.appendID(strings.appendID(t.list, l.Key), l.Value)
	}
	t.message = appendBytes(t.message, originLabels, t.list)
	t.message = appendUint(t.message, originThreadID, uint64(o.Thread.ID))
	name := o.Thread.Name[:min(len(o.Thread.Name), maxThreadName)] // Linux allows 15 bytes
	t.message = appendBytes(t.message, originThreadName, []byte(name))
	id = t.define(t.origins, batchOrigin, t.message, len(regions)+len(labels))
	t.knownOrigins.Put(memo.One(o), id)
	return id
}

func (t *originTable) stackID(stack []tracing.Frame, strings *stringTable) uint32 {
	id, ok := t.knownStacks.Get(stack)
	if ok {
		return id
	}
	frames := fitting(t, stack, func(f tracing.Frame) (string, string) { return f.Function, f.File })
	t.list = t.list[:0]
	for _, f := range frames {
		t.list = binary.AppendVarint(strings.appendID(strings.appendID(t.list, f.Function), f.File), int64(f.Line))
	}
	id = t.define(t.stacks, batchStack, t.list, len(frames))
	t.knownStacks.Put(stack, id)
	return id
}

// fitting returns as much of the beginning of a list as the writer stores.
func fitting[T any](t *originTable, list []T, texts func(T) (string, string)) []T {
	size := 0
	for i := range list {
		a, b := texts(list[i])
		size += min(len(a), maxTextBytes) + min(len(b), maxTextBytes)
		if size > maxOriginListBytes || i == maxOriginList {
			t.shortened = true
			return list[:i]
		}
	}
	return list
}

func (t *definitions) define(ids map[string]uint32, field protowire.Number, definition []byte, entries int) uint32 {
	id, ok := ids[string(definition)]
	if !ok {
		id = uint32(len(ids) + 1)
		ids[string(definition)] = id
		t.entries += entries
		t.added = appendElement(t.added, field, definition)
	}
	return id
}

// full does not count stacks, because there are never more of them than origins.
func (t *originTable) full() bool {
	return len(t.origins) >= resetOrigins || t.entries >= resetOriginEntries
}

func (t *originTable) reset() {
	clear(t.origins)
	clear(t.stacks)
	t.knownOrigins.Clear()
	t.knownStacks.Clear()
	t.entries = 0
}

// readList reads a run of varints that holds width of them for each entry. The
// first texts of those are numbers of strings.
func readList[T any](d *batchDecoder, what string, b []byte, width, texts int, entry func(v [3]uint64) T) ([]T, error) {
	n := countVarints(b) / width
	if n > maxOriginList {
		return nil, limitError(what, maxOriginList)
	}
	d.originEntries += n
	if d.originEntries > maxOriginEntries {
		return nil, limitError("frames, regions and labels", maxOriginEntries)
	}
	var list []T
	if n > 0 {
		list = make([]T, n)
	}
	c := column{b: b}
	for i := range list {
		var v [3]uint64
		for j := range width {
			v[j] = c.next()
			if j < texts && v[j] >= uint64(len(d.strings)) {
				return nil, errors.New("a stack or origin uses an undefined string")
			}
		}
		list[i] = entry(v)
	}
	if c.short || c.at != len(b) {
		return nil, errors.New("a stack or origin has a broken list")
	}
	return list, nil
}

func (d *batchDecoder) defineStack(b []byte) error {
	stack, err := readList(d, "frames in a stack", b, 3, 2, func(v [3]uint64) tracing.Frame {
		return tracing.Frame{Function: d.strings[v[0]], File: d.strings[v[1]], Line: int(protowire.DecodeZigZag(v[2]))}
	})
	d.stacks = append(d.stacks, stack)
	return err
}

func (d *batchDecoder) defineOrigin(message []byte) error {
	o := new(tracing.Origin)
	f := fields{rest: message}
	for f.next() {
		var err error
		switch f.number {
		case originStack:
			if f.value > uint64(len(d.stacks)) {
				err = errors.New("an origin uses an undefined stack")
			} else if f.value > 0 {
				o.Stack = d.stacks[f.value-1]
			}
		case originRegions:
			o.Regions, err = readList(d, "regions in an origin", f.bytes, 1, 1, func(v [3]uint64) string {
				return d.strings[v[0]]
			})
		case originLabels:
			o.Labels, err = readList(d, "labels in an origin", f.bytes, 2, 2, func(v [3]uint64) tracing.Label {
				return tracing.Label{Key: d.strings[v[0]], Value: d.strings[v[1]]}
			})
		case originThreadID:
			o.Thread.ID = uint32(f.value)
		case originThreadName:
			if len(f.bytes) > maxThreadName {
				err = limitError("bytes in a thread's name", maxThreadName)
			} else {
				o.Thread.Name = string(f.bytes)
			}
		}
		f.fail(err)
	}
	d.origins = append(d.origins, o)
	return f.err
}

// decodeOrigins gives the decoded events their origins and captures. It is a
// pass of its own, which costs nothing where there are none.
func (d *batchDecoder) decodeOrigins(columns *[columnCount]column) error {
	for k := range len(lane{}.origins) {
		c, shapes := &columns[columnOrigin+k], column{b: columns[columnShape].b}
		if len(c.b) == 0 {
			continue
		}
		for i := range d.batch.Events {
			shape, step := &d.shapes[shapes.next()], c.next()
			if step == 0 {
				continue
			}
			index := follow(&d.lanes[shape.lane].origins[k], step-1) - 1
			if index >= uint64(len(d.origins)) {
				return errors.New("an event has an undefined origin")
			}
			if e := &d.batch.Events[i]; k == 0 {
				e.Origin = d.origins[index]
			} else {
				e.Capture = d.origins[index]
			}
		}
	}
	return nil
}
