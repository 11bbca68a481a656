package tracefile

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing"
)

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
			if j < texts && v[j] > uint64(len(d.strings)) {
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
		return tracing.Frame{Function: d.text(v[0]), File: d.text(v[1]), Line: int(protowire.DecodeZigZag(v[2]))}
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
				return d.text(v[0])
			})
		case originLabels:
			o.Labels, err = readList(d, "labels in an origin", f.bytes, 2, 2, func(v [3]uint64) tracing.Label {
				return tracing.Label{Key: d.text(v[0]), Value: d.text(v[1])}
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
