package tracefile

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing"
)

// The writer's own limits. They are checked between events, and leave room
// below the format's for the largest event: three strings of maxStringBytes
// and maxEventFields Fields.
const (
	resetShapes     = 1 << 15
	resetStrings    = 1 << 15
	resetTableBytes = 4 << 20
	splitBytes      = 512 << 10 // of definitions and Fields in one chunk
	maxEventFields  = 256
	maxTextBytes    = 4 << 10 // any string but a domain, operation, name or filter
	maxWrittenList  = 512     // processes, devices, domains or notices in one chunk
)

// blockEvents is how many events go through each stage of encoding together.
// Stages keep their state in registers, and a block stays in the fastest cache.
const blockEvents = 64

// eventEncoder turns events into the definitions and columns of one chunk
// after another.
type eventEncoder struct {
	table   shapeTable
	columns [columnCount][]byte
	events  int
	// wasReset says that the pending chunk starts from empty tables.
	wasReset bool
	// droppedFields says that some event had too many Fields to store.
	droppedFields bool

	// values holds a block's part of each column but that of the Fields.
	values [columnFields][blockEvents]uint64
}

func (c *eventEncoder) init() {
	c.table.ids = map[shapeKey]uint16{}
	c.table.laneIDs = map[laneKey]uint32{}
	c.table.strings.ids = map[string]uint32{}
}

// encode fills the pending chunk with as many events as fit, and returns the
// others.
func (c *eventEncoder) encode(events []tracing.Event) []tracing.Event {
	if c.table.full() {
		c.table.reset()
		c.wasReset = true
	}
	for len(events) > 0 && c.events < maxChunkEvents && !c.full() {
		block := events[:min(len(events), blockEvents, maxChunkEvents-c.events)]
		block = block[:c.findShapes(block)]
		c.encodeBlock(block)
		c.events += len(block)
		events = events[len(block):]
	}
	return events
}

func (c *eventEncoder) full() bool {
	// A Field takes three bytes at least, so this keeps to maxChunkFields too.
	pending := len(c.table.added) + len(c.table.strings.added) + len(c.columns[columnFields])
	return pending >= splitBytes || c.table.full()
}

// findShapes does all that can define something. It returns how many of the
// events fit the chunk.
func (c *eventEncoder) findShapes(block []tracing.Event) int {
	for i := range block {
		e := &block[i]
		hint, right := c.table.guess(e)
		if !right {
			*hint = c.table.id(e)
		}
		c.values[columnShape][i] = uint64(*hint)
		if len(e.Fields) > 0 {
			c.encodeFields(e.Fields)
		} else if right {
			continue
		}
		if c.full() {
			return i + 1
		}
	}
	return len(block)
}

func (c *eventEncoder) encodeFields(fields []tracing.Field) {
	if len(fields) > maxEventFields {
		fields, c.droppedFields = fields[:maxEventFields], true
	}
	b := binary.AppendUvarint(c.columns[columnFields], uint64(len(fields)))
	for _, f := range fields {
		b = binary.AppendUvarint(b, uint64(c.table.strings.idWithin(f.Name, maxTextBytes)))
		b = binary.AppendUvarint(b, uint64(c.table.strings.idWithin(f.Text, maxTextBytes)))
		b = binary.AppendVarint(b, f.Value)
	}
	c.columns[columnFields] = b
}

// encodeBlock adds to the columns the events whose shapes were just found.
func (c *eventEncoder) encodeBlock(block []tracing.Event) {
	v, shapes, lanes := &c.values, c.table.shapes, c.table.lanes
	var correlations, nodes, sizes, addresses int
	for i := range block {
		e, shape := &block[i], &shapes[v[columnShape][i]]
		lane := &lanes[shape.lane]
		duration := e.End - e.Start
		v[columnStart][i] = protowire.EncodeZigZag(e.Start - lane.end)
		v[columnDuration][i] = protowire.EncodeZigZag(duration - shape.duration)
		lane.end, shape.duration = e.End, duration
		if e.Correlation != 0 {
			v[columnCorrelation][correlations] = advance(&lane.correlation, e.Correlation)
			correlations++
		}
		if e.Node != 0 {
			v[columnNode][nodes] = advance(&lane.node, e.Node)
			nodes++
		}
		if e.Bytes != 0 {
			v[columnBytes][sizes] = e.Bytes
			sizes++
		}
		if e.Address != 0 {
			v[columnAddress][addresses] = advance(&lane.address, e.Address)
			addresses++
		}
	}
	for column, n := range [len(v)]int{
		columnShape: len(block), columnStart: len(block), columnDuration: len(block),
		columnCorrelation: correlations, columnNode: nodes, columnBytes: sizes, columnAddress: addresses,
	} {
		c.columns[column] = appendVarints(c.columns[column], v[column][:n])
	}
}

// advance sets *last to v and returns the step, as it is stored.
func advance(last *uint64, v uint64) uint64 {
	step := int64(v - *last)
	*last = v
	return protowire.EncodeZigZag(step)
}

func appendVarints(b []byte, values []uint64) []byte {
	n := len(b)
	b = slices.Grow(b, len(values)*binary.MaxVarintLen64)
	b = b[:cap(b)]
	for _, v := range values {
		if v >= 1<<14 {
			n += binary.PutUvarint(b[n:], v)
			continue
		}
		// Jitter makes one byte about as likely as two, so don't branch on it.
		more := (v + 1<<14 - 1<<7) >> 14
		le.PutUint16(b[n:n+2], uint16(v&0x7f|more<<7|v>>7<<8))
		n += 1 + int(more)
	}
	return b[:n]
}

// flush appends the pending chunk's fields to b, and the offset of each column
// to seams.
func (c *eventEncoder) flush(b []byte, seams []int) ([]byte, []int) {
	b = appendUint(b, batchReset, protowire.EncodeBool(c.wasReset))
	b = append(b, c.table.strings.added...)
	b = append(b, c.table.added...)
	b = appendUint(b, batchEvents, uint64(c.events))
	for i, column := range c.columns {
		seams = append(seams, len(b))
		b = appendBytes(b, protowire.Number(batchColumns+i), column)
		c.columns[i] = column[:0]
	}
	c.table.strings.added, c.table.added = c.table.strings.added[:0], c.table.added[:0]
	c.events, c.wasReset = 0, false
	return b, seams
}
