package tracefile

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing"
)

// The writer's own limits. They are checked between events, and leave room
// below the format's for the largest event: three strings of maxStringBytes,
// maxEventFields Fields, two origins and a counter set.
const (
	resetShapes     = 1 << 15
	resetStrings    = 1 << 15
	resetTableBytes = 4 << 20
	splitBytes      = 512 << 10 // of definitions and Fields in one chunk
	maxEventFields  = 256
	maxTextBytes    = 4 << 10 // any string but a domain, operation, name or filter
	maxWrittenList  = 512     // processes, devices, domains or notices in one chunk

	resetOrigins       = 1 << 15
	resetOriginEntries = 1 << 18
	maxOriginListBytes = 256 << 10 // the strings of a stack, or of an origin's regions or labels

	resetCounterSets    = 1 << 15
	resetCounterEntries = 1 << 18
	splitValues         = 1 << 17   // Counters in one chunk
	maxCounterNameBytes = 256 << 10 // of one set
)

// blockEvents is how many events go through each stage of encoding together.
// Stages keep their state in registers, and a block stays in the fastest cache.
const blockEvents = 64

// eventEncoder turns events into the definitions and columns of one chunk
// after another.
type eventEncoder struct {
	table    shapeTable
	origins  originTable
	counters counterTable
	columns  [columnCount][]byte
	events   int
	// counterValues counts the Counters of those events.
	counterValues int
	// wasReset says that the pending chunk starts from empty tables.
	wasReset bool
	// droppedFields says that some event had too many Fields to store.
	droppedFields bool

	// values holds a block's part of each column but that of the Fields.
	values [columnFields][blockEvents]uint64
	// originIDs holds the numbers of a block's Origins and Captures. It is all
	// zero between blocks, and unless hasOrigins.
	originIDs  [2][blockEvents]uint64
	hasOrigins bool
	// originEvents counts the events in the two columns of origins.
	originEvents [2]int
}

func (c *eventEncoder) init() {
	c.table.schema = shapeSchema(&c.table.stored)
	c.table.laneIDs = map[laneKey]uint32{}
	c.table.strings = stringTable{texts: []string{""}, ids: map[string]uint32{}}
	c.origins.origins, c.origins.stacks = map[string]uint32{}, map[string]uint32{}
	c.counters.ids = map[string]uint32{}
}

// encode fills the pending chunk with as many events as fit, and returns the
// others.
func (c *eventEncoder) encode(events []tracing.Event) []tracing.Event {
	if c.tablesFull() {
		c.table.reset()
		c.origins.reset()
		c.counters.reset()
		c.wasReset = true
	}
	for len(events) > 0 && c.events < maxChunkEvents && !c.full() {
		block := events[:min(len(events), blockEvents, maxChunkEvents-c.events)]
		block = block[:c.findShapes(block)]
		c.encodeBlock(block)
		if c.hasOrigins {
			c.encodeOrigins(len(block))
		}
		c.events += len(block)
		events = events[len(block):]
	}
	return events
}

func (c *eventEncoder) full() bool {
	// A Field takes three bytes at least, so this keeps to maxChunkFields too.
	pending := len(c.table.added) + len(c.table.strings.added) + len(c.origins.added) + len(c.columns[columnFields])
	return pending >= splitBytes || c.counterValues >= splitValues || c.tablesFull()
}

func (c *eventEncoder) tablesFull() bool {
	return c.table.full() || c.origins.full() || c.counters.full()
}

// findShapes does every step that can add a definition to the tables. It returns how many of the
// events fit in the chunk.
func (c *eventEncoder) findShapes(block []tracing.Event) int {
	for i := range block {
		e := &block[i]
		hint, right := c.table.Guess(e, optionalColumns(e))
		if !right {
			*hint = c.table.id(e)
		}
		c.values[columnShape][i] = uint64(*hint)
		if e.Origin != nil || e.Capture != nil {
			right = c.findOrigins(i, e) && right
		}
		if len(e.Counters) > 0 {
			c.encodeCounters(e.Counters)
			right = false
		}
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

// findOrigins numbers the origins of a block's event, and reports whether that
// defined nothing.
func (c *eventEncoder) findOrigins(i int, e *tracing.Event) bool {
	pending := len(c.origins.added)
	c.originIDs[0][i] = uint64(c.origins.id(e.Origin, &c.table.strings))
	c.originIDs[1][i] = uint64(c.origins.id(e.Capture, &c.table.strings))
	c.hasOrigins = true
	return len(c.origins.added) == pending
}

func (c *eventEncoder) encodeFields(fields []tracing.Field) {
	if len(fields) > maxEventFields {
		fields, c.droppedFields = fields[:maxEventFields], true
	}
	b := binary.AppendUvarint(c.columns[columnFields], uint64(len(fields)))
	for _, f := range fields {
		b = c.table.strings.appendID(c.table.strings.appendID(b, f.Name), f.Text)
		b = binary.AppendVarint(b, f.Value)
	}
	c.columns[columnFields] = b
}

// encodeBlock adds to the columns the events whose shapes were just found.
func (c *eventEncoder) encodeBlock(block []tracing.Event) {
	v, shapes, lanes := &c.values, c.table.Shapes, c.table.lanes
	var correlations, nodes, sizes, addresses int
	for i := range block {
		e, shape := &block[i], &shapes[v[columnShape][i]].Value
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

// encodeOrigins adds the n events of a block to the columns of origins. A
// column stays empty until an event of the chunk needs it.
func (c *eventEncoder) encodeOrigins(n int) {
	for k := range c.originIDs {
		values, needed := c.originIDs[k][:n], false
		for i, id := range values {
			if id != 0 {
				lane := &c.table.lanes[c.table.Shapes[c.values[columnShape][i]].Value.lane]
				values[i], needed = 1+advance(&lane.origins[k], id), true
			}
		}
		if needed {
			c.padOrigins(k)
			c.columns[columnOrigin+k] = appendVarints(c.columns[columnOrigin+k], values)
			c.originEvents[k] += n
			clear(values)
		}
	}
	c.hasOrigins = false
}

// padOrigins gives a column of origins a zero for each event that it lacks.
func (c *eventEncoder) padOrigins(k int) {
	c.columns[columnOrigin+k] = append(c.columns[columnOrigin+k], make([]byte, c.events-c.originEvents[k])...)
	c.originEvents[k] = c.events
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
// to splits.
func (c *eventEncoder) flush(b []byte, splits []int) ([]byte, []int) {
	b = appendUint(b, batchReset, protowire.EncodeBool(c.wasReset))
	b = append(b, c.table.strings.added...)
	b = append(b, c.table.added...)
	b = append(b, c.counters.added...)
	if len(c.origins.added) > 0 {
		splits = append(splits, len(b))
		b = append(b, c.origins.added...)
	}
	b = appendUint(b, batchEvents, uint64(c.events))
	for k, n := range c.originEvents {
		if n > 0 {
			c.padOrigins(k)
		}
	}
	for i, column := range c.columns {
		splits = append(splits, len(b))
		b = appendBytes(b, protowire.Number(batchColumns+i), column)
		c.columns[i] = column[:0]
	}
	c.table.strings.added, c.table.added = c.table.strings.added[:0], c.table.added[:0]
	c.origins.added, c.originEvents = c.origins.added[:0], [2]int{}
	c.counters.added, c.counterValues = c.counters.added[:0], 0
	c.events, c.wasReset = 0, false
	return b, splits
}
