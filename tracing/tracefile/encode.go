package tracefile

import (
	"encoding/binary"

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
}

func (c *eventEncoder) init() {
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
	for c.events < min(len(events), maxChunkEvents) {
		grew := c.encodeEvent(&events[c.events])
		c.events++
		if grew && c.full() {
			break
		}
	}
	return events[c.events:]
}

func (c *eventEncoder) full() bool {
	// A Field takes three bytes at least, so this keeps to maxChunkFields too.
	pending := len(c.table.added) + len(c.table.strings.added) + len(c.columns[columnFields])
	return pending >= splitBytes || c.table.full()
}

// encodeEvent reports whether e took more than its place in the fixed columns.
func (c *eventEncoder) encodeEvent(e *tracing.Event) (grew bool) {
	has := flagIf(e.Correlation != 0, hasCorrelation) | flagIf(e.Node != 0, hasNode) |
		flagIf(e.Bytes != 0, hasBytes) | flagIf(e.Address != 0, hasAddress) | flagIf(len(e.Fields) != 0, hasFields)
	id, grew := c.table.id(e, has)
	shape := &c.table.shapes[id]
	lane := &c.table.lanes[shape.lane]

	duration := e.End - e.Start
	c.put(columnShape, uint64(id))
	c.put(columnStart, protowire.EncodeZigZag(e.Start-lane.end))
	c.put(columnDuration, protowire.EncodeZigZag(duration-shape.duration))
	lane.end, shape.duration = e.End, duration
	if has&hasCorrelation != 0 {
		c.put(columnCorrelation, advance(&lane.correlation, e.Correlation))
	}
	if has&hasNode != 0 {
		c.put(columnNode, advance(&lane.node, e.Node))
	}
	if has&hasBytes != 0 {
		c.put(columnBytes, e.Bytes)
	}
	if has&hasAddress != 0 {
		c.put(columnAddress, advance(&lane.address, e.Address))
	}
	if has&hasFields != 0 {
		c.putFields(e.Fields)
		return true
	}
	return grew
}

func flagIf(set bool, flag uint32) uint32 {
	if set {
		return flag
	}
	return 0
}

// advance sets *last to v and returns the step, as it is stored.
func advance(last *uint64, v uint64) uint64 {
	step := int64(v - *last)
	*last = v
	return protowire.EncodeZigZag(step)
}

// put appends a varint to a column.
func (c *eventEncoder) put(column int, v uint64) {
	b := &c.columns[column]
	n := len(*b)
	if v >= 1<<14 || n+2 > cap(*b) {
		*b = binary.AppendUvarint(*b, v)
		return
	}
	// Jitter makes one byte about as likely as two, so don't branch on it.
	more := (v + 1<<14 - 1<<7) >> 14
	le.PutUint16((*b)[n:n+2], uint16(v&0x7f|more<<7|v>>7<<8))
	*b = (*b)[:n+1+int(more)]
}

func (c *eventEncoder) putFields(fields []tracing.Field) {
	if len(fields) > maxEventFields {
		fields, c.droppedFields = fields[:maxEventFields], true
	}
	c.put(columnFields, uint64(len(fields)))
	for _, f := range fields {
		c.put(columnFields, uint64(c.table.strings.shortID(f.Name)))
		c.put(columnFields, uint64(c.table.strings.shortID(f.Text)))
		c.put(columnFields, protowire.EncodeZigZag(f.Value))
	}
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
