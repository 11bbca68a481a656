package decoder

import (
	"slices"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/tracing"
)

type member = decoding.Member

// kindDecoder reads one kind's records. The generated layout says where the
// members are. Their names, which CUPTI uses consistently, say what they mean.
type kindDecoder struct {
	*release.Kind
	read []abi.Field
	size int // the least that holds all of those

	start, end, correlation, name  member
	device, context, stream, graph member
	node, bytes, address, thread   member
	chosen, objectKind             member

	// A kernel's.
	grid, block                            [3]member
	registers, staticShared, dynamicShared member
	// A migration's.
	source, destination member

	extras []decoding.Extra
	// unselected lists the operations that the filter leaves out.
	unselected []tracing.Operation
}

func newKindDecoder(view abi.View, k *release.Kind, s tracing.Selection) *kindDecoder {
	d := &kindDecoder{Kind: k}
	for _, operation := range k.OperationNames() {
		if !k.Selects(s, operation) {
			d.unselected = append(d.unselected, operation)
		}
	}
	take := func(names ...string) member {
		for _, name := range names {
			f, ok := k.Layout.Field(name)
			if ok && (f.Kind == abi.Uint || f.Kind == abi.Int || slices.Contains(k.StringMembers(), f)) {
				d.reads(f)
				return decoding.MemberAt(f)
			}
		}
		return member{}
	}
	take("kind")
	d.start, d.end = take("start", "timestamp"), take("end")
	d.name, d.chosen = take("name"), take(k.Chooser)
	d.device, d.context, d.stream = take("deviceId"), take("contextId"), take("streamId")
	d.graph, d.node = take("graphId"), take("graphNodeId")
	d.bytes, d.address = take("bytes"), take("address")
	d.thread = take("threadId")
	switch k.Domain {
	case tracing.Kernel:
		d.grid = [3]member{take("gridX"), take("gridY"), take("gridZ")}
		d.block = [3]member{take("blockX"), take("blockY"), take("blockZ")}
		d.registers = take("registersPerThread")
		d.staticShared, d.dynamicShared = take("staticSharedMemory"), take("dynamicSharedMemory")
	case tracing.Overhead:
		d.objectKind, d.thread = take("objectKind"), take("objectId.pt.threadId")
	}
	if k.ID == uint32(cupti.ActivityKindUnifiedMemoryCounter) {
		d.bytes, d.source, d.destination = take("value"), take("srcId"), take("dstId")
	}
	if k.Domain != tracing.Overhead { // there the id can be that of any earlier call
		d.correlation = take("correlationId")
	}

	for _, f := range k.Layout.Fields {
		if i := slices.IndexFunc(k.Fields, func(kept [2]string) bool { return kept[0] == f.Name }); i >= 0 {
			f.Enum = k.Fields[i][1]
		} else if k.Domain != k.Native || slices.Contains(d.read, f) {
			continue
		}
		if x, ok := decoding.NewExtra(view, f); ok && (f.Kind != abi.String || slices.Contains(k.StringMembers(), f)) {
			d.extras = append(d.extras, x)
			d.reads(f)
		}
	}
	return d
}

func (d *kindDecoder) reads(f abi.Field) {
	d.read, d.size = append(d.read, f), max(d.size, f.Offset+f.Size)
}

// MembersRead lists the members of a kind's records that a decoder reads.
func MembersRead(view abi.View, k *release.Kind) []abi.Field {
	return newKindDecoder(view, k, tracing.Selection{}).read
}
