package cupti

import (
	"cmp"
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/tracing"
)

// member is where an integer lies in a record. If it is absent it reads as zero.
type member struct{ offset, size uint16 }

func (m member) present() bool { return m.size != 0 }

func (m member) read(p []byte) uint64 {
	switch m.size {
	case 4:
		return uint64(le.Uint32(p[m.offset:]))
	case 8:
		return le.Uint64(p[m.offset:])
	case 0:
		return 0
	}
	return m.readShort(p)
}

func (m member) readShort(p []byte) uint64 {
	if m.size == 1 {
		return uint64(p[m.offset])
	}
	return uint64(le.Uint16(p[m.offset:]))
}

// kindDecoder reads one kind's records. The generated layout says where the
// members are, and their names, which CUPTI uses consistently, what they mean.
type kindDecoder struct {
	*kind
	size int // the least that holds every member that is read

	start, end, correlation, name  member
	device, context, stream, graph member
	node, bytes, address, thread   member
	chosen, objectKind             member

	// A kernel's.
	grid, block                            [3]member
	registers, staticShared, dynamicShared member
	// A marker's.
	flags, marker member

	extras []extra
	// unselected lists the operations that the filter leaves out.
	unselected []tracing.Operation
}

// extra is a member that becomes a Field.
type extra struct {
	abi.Field
	names map[int64]string // of its enum
}

func newKindDecoder(view abi.View, k *kind, s tracing.Selection) *kindDecoder {
	d := &kindDecoder{kind: k}
	for _, operation := range k.operationNames() {
		if !k.selects(s, operation) {
			d.unselected = append(d.unselected, operation)
		}
	}
	taken := map[string]bool{"kind": true}
	take := func(names ...string) member {
		for _, name := range names {
			f, ok := k.layout.Field(name)
			if ok && (f.Kind == abi.Uint || f.Kind == abi.Int || slices.Contains(k.stringMembers(), f)) {
				taken[name] = true
				d.size = max(d.size, f.Offset+f.Size)
				return member{uint16(f.Offset), uint16(f.Size)}
			}
		}
		return member{}
	}
	d.start, d.end = take("start", "timestamp"), take("end")
	d.name, d.chosen = take("name"), take(k.chooser)
	d.device, d.context, d.stream = take("deviceId"), take("contextId"), take("streamId")
	d.graph, d.node = take("graphId"), take("graphNodeId")
	d.bytes, d.address = take("bytes"), take("address")
	d.thread = take("threadId")
	switch k.domain {
	case tracing.Kernel:
		d.grid = [3]member{take("gridX"), take("gridY"), take("gridZ")}
		d.block = [3]member{take("blockX"), take("blockY"), take("blockZ")}
		d.registers = take("registersPerThread")
		d.staticShared, d.dynamicShared = take("staticSharedMemory"), take("dynamicSharedMemory")
	case tracing.Marker:
		d.flags, d.marker = take("flags"), take("id")
		d.objectKind, d.thread = take("objectKind"), take("objectId.pt.threadId")
	case tracing.Overhead:
		d.objectKind, d.thread = take("objectKind"), take("objectId.pt.threadId")
	}
	if k.domain != tracing.Overhead { // there the id can be that of any earlier call
		d.correlation = take("correlationId")
	}

	for _, f := range k.layout.Fields {
		if i := slices.IndexFunc(k.fields, func(kept [2]string) bool { return kept[0] == f.Name }); i >= 0 {
			f.Enum = k.fields[i][1]
		} else if k.domain != k.native || taken[f.Name] || !printable(k, f) {
			continue
		}
		e := extra{Field: f, names: map[int64]string{}}
		for _, v := range slices.Backward(view.Enum(f.Enum)) {
			e.names[v.Value] = v.Name
		}
		d.extras = append(d.extras, e)
		d.size = max(d.size, f.Offset+f.Size)
	}
	return d
}

func printable(k *kind, f abi.Field) bool {
	const longestBytes = 256
	switch f.Kind {
	case abi.Pointer:
		return false
	case abi.String:
		return slices.Contains(k.stringMembers(), f)
	case abi.Bytes:
		return f.Size <= longestBytes
	}
	return true
}

func (x *extra) read(p []byte, strings *stringTable) tracing.Field {
	f := tracing.Field{Name: x.Name}
	switch raw := p[x.Offset:][:x.Size]; x.Kind {
	case abi.Chars:
		f.Text = cString(raw)
	case abi.Bytes:
		f.Text = hex.EncodeToString(raw)
	case abi.String:
		f.Text = strings.get(le.Uint64(raw))
	case abi.Float:
		if x.Size == 4 {
			f.Text = strconv.FormatFloat(float64(math.Float32frombits(le.Uint32(raw))), 'g', -1, 32)
		} else {
			f.Text = strconv.FormatFloat(math.Float64frombits(le.Uint64(raw)), 'g', -1, 64)
		}
	default:
		value := member{uint16(x.Offset), uint16(x.Size)}.read(p) >> x.BitOffset
		unused := 64 - cmp.Or(x.Bits, 8*x.Size)
		if f.Value = int64(value << unused >> unused); x.Kind == abi.Int {
			f.Value = int64(value<<unused) >> unused
		}
		f.Text = x.names[f.Value]
	}
	return f
}
