package tracefile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing"
)

// batchDecoder turns one batch chunk after another into a Batch.
type batchDecoder struct {
	batch  tracing.Batch
	fields []tracing.Field // behind the Fields of the batch's events

	tables
	// schema describes stored, which is reused for each shape.
	schema schema
	stored storedShape

	counterValues int                    // of the batch's events
	unused        []tracing.CounterValue // allocated, and given to no event yet

	// domains counts the events of the domains seen, up to maxListLength of them.
	domains      map[tracing.Domain]*domainCount
	otherDomains domainCount
	// end is the latest End in the last batch.
	end int64
}

// tables holds what the chunks have defined since the last reset.
type tables struct {
	strings     []string // by number; the empty string is number 0
	stringBytes int
	shapes      []readShape
	lanes       []lane

	stacks        [][]tracing.Frame // from number 1, as are origins
	origins       []*tracing.Origin
	originEntries int // frames, regions and labels

	counterSets    [][]tracing.CounterValue // without values
	counterEntries int                      // of those together
}

type readShape struct {
	event tracing.Event
	shapeState
	has    uint64
	domain *domainCount
}

// domainCount has the events that were decoded, and those of them that are in sound batches.
type domainCount struct{ decoded, sound uint64 }

func (d *batchDecoder) init() {
	d.strings = []string{""}
	d.schema = shapeSchema(&d.stored)
	d.domains = map[tracing.Domain]*domainCount{}
}

// begin empties the batch and returns it.
func (d *batchDecoder) begin() *tracing.Batch {
	b := &d.batch
	*b = tracing.Batch{
		Processes: b.Processes[:0], Devices: b.Devices[:0], Intervals: b.Intervals[:0], Events: b.Events[:0],
		Exits: b.Exits[:0],
	}
	return b
}

func (d *batchDecoder) decode(payload []byte) error {
	b := d.begin()
	var columns [columnCount]column
	var events uint64
	f := fields{rest: payload}
	for f.next() {
		switch n := f.number; {
		case n == batchEvents:
			events = f.value
		case n >= batchColumns && n < batchColumns+columnCount:
			columns[n-batchColumns].b = f.bytes
		default:
			d.decodeField(&f)
		}
	}
	if f.err != nil {
		return f.err
	}
	if events > maxChunkEvents {
		return limitError("events", maxChunkEvents)
	}
	b.Events = slices.Grow(b.Events, int(events))[:events]
	return d.decodeEvents(&columns)
}

func (d *batchDecoder) decodeField(f *fields) {
	b := &d.batch
	switch f.number {
	case batchWatermark:
		b.Watermark = int64(f.value)
	case batchLost:
		f.fail(lossSchema(&b.Lost).parse(f.bytes))
	case batchProcess:
		b.Processes = parseElement(f, "processes", b.Processes, processSchema)
	case batchDevice:
		b.Devices = parseElement(f, "devices", b.Devices, deviceSchema)
	case batchInterval:
		b.Intervals = parseElement(f, "intervals", b.Intervals, intervalSchema)
	case batchExit:
		b.Exits = parseElement(f, "exits", b.Exits, exitSchema)
	case batchReset:
		if f.value != 0 {
			clear(d.strings)
			clear(d.shapes)
			d.tables = tables{strings: d.strings[:1], shapes: d.shapes[:0], lanes: d.lanes[:0]}
		}
	case batchString:
		d.stringBytes += len(f.bytes)
		if f.within("strings", len(d.strings), maxStrings) &&
			f.within("bytes of strings", d.stringBytes, maxTableBytes) {
			d.strings = append(d.strings, f.text())
		}
	case batchShape:
		if f.within("shapes", len(d.shapes)+1, maxShapes) {
			f.fail(d.defineShape(f.bytes))
		}
	case batchStack:
		if f.within("stacks", len(d.stacks)+1, maxOrigins) {
			f.fail(d.defineStack(f.bytes))
		}
	case batchOrigin:
		if f.within("origins", len(d.origins)+1, maxOrigins) {
			f.fail(d.defineOrigin(f.bytes))
		}
	case batchCounterSet:
		if f.within("counter sets", len(d.counterSets)+1, maxCounterSets) {
			f.fail(d.defineCounterSet(f.bytes))
		}
	}
}

// parseElement adds the message in the current field to a list.
func parseElement[T any](f *fields, what string, list []T, schemaOf func(*T) schema) []T {
	list = append(list, *new(T))
	f.fail(schemaOf(&list[len(list)-1]).parse(f.bytes))
	f.within(what, len(list), maxListLength)
	return list
}

func (d *batchDecoder) defineShape(message []byte) error {
	s, e := &d.stored, &d.stored.event
	*s = storedShape{}
	switch err := d.schema.parse(message); {
	case err != nil:
		return err
	case max(s.domain, s.operation, s.name) >= uint64(len(d.strings)):
		return errors.New("a shape uses an undefined string")
	case s.lane > uint64(len(d.lanes)):
		return errors.New("a shape skips a lane")
	case s.lane == uint64(len(d.lanes)):
		d.lanes = append(d.lanes, lane{})
	}
	e.Domain, e.Operation = tracing.Domain(d.strings[s.domain]), tracing.Operation(d.strings[s.operation])
	e.Name = d.strings[s.name]
	d.shapes = append(d.shapes, readShape{*e, shapeState{lane: s.lane}, s.has, d.countOf(e.Domain)})
	return nil
}

// countOf returns a count that nothing reads for a domain beyond the limits on what is counted apart.
func (d *batchDecoder) countOf(domain tracing.Domain) *domainCount {
	if d.domains[domain] == nil && len(d.domains) < maxListLength && len(domain) <= maxTextBytes {
		d.domains[domain] = new(domainCount)
	}
	return cmp.Or(d.domains[domain], &d.otherDomains)
}

func (d *batchDecoder) decodeEvents(columns *[columnCount]column) error {
	clear(d.fields)
	d.fields, d.end, d.counterValues = d.fields[:0], 0, 0
	for i := range d.batch.Events {
		id := columns[columnShape].next()
		if id >= uint64(len(d.shapes)) {
			return errors.New("an event has an undefined shape")
		}
		shape := &d.shapes[id]
		lane := &d.lanes[shape.lane]
		e := &d.batch.Events[i]
		*e = shape.event

		e.Start = lane.end + protowire.DecodeZigZag(columns[columnStart].next())
		shape.duration += protowire.DecodeZigZag(columns[columnDuration].next())
		e.End = e.Start + shape.duration
		lane.end, d.end = e.End, max(d.end, e.End)
		shape.domain.decoded++
		if shape.has&hasCorrelation != 0 {
			e.Correlation = follow(&lane.correlation, columns[columnCorrelation].next())
		}
		if shape.has&hasNode != 0 {
			e.Node = follow(&lane.node, columns[columnNode].next())
		}
		if shape.has&hasBytes != 0 {
			e.Bytes = columns[columnBytes].next()
		}
		if shape.has&hasAddress != 0 {
			e.Address = follow(&lane.address, columns[columnAddress].next())
		}
		if shape.has&hasCounters != 0 {
			if err := d.decodeCounters(e, columns); err != nil {
				return err
			}
		}
		if shape.has&hasFields != 0 {
			if err := d.decodeFields(e, &columns[columnFields]); err != nil {
				return err
			}
		}
	}
	if err := d.decodeOrigins(columns); err != nil {
		return err
	}
	for i := range columns {
		if c := &columns[i]; c.short || c.at != len(c.b) {
			return fmt.Errorf("the column in field %d does not fit its %d events", batchColumns+i, len(d.batch.Events))
		}
	}
	return nil
}

// follow undoes advance.
func follow(last *uint64, step uint64) uint64 {
	*last += uint64(protowire.DecodeZigZag(step))
	return *last
}

func (d *batchDecoder) decodeFields(e *tracing.Event, c *column) error {
	from, count := len(d.fields), c.next()
	if count > uint64(maxChunkFields-from) {
		return limitError("event fields", maxChunkFields)
	}
	for range count {
		name, text, value := c.next(), c.next(), c.next()
		if max(name, text) >= uint64(len(d.strings)) {
			return errors.New("an event's field uses an undefined string")
		}
		d.fields = append(d.fields, tracing.Field{
			Name: d.strings[name], Text: d.strings[text], Value: protowire.DecodeZigZag(value),
		})
	}
	e.Fields = slices.Clip(d.fields[from:])
	return nil
}

func countVarints(b []byte) (n int) {
	for _, c := range b {
		n += int(^c >> 7)
	}
	return n
}

// column reads varints. Where none is left it gives zeros and sets short.
type column struct {
	b     []byte
	at    int
	short bool
}

func (c *column) next() uint64 {
	if c.at+2 <= len(c.b) {
		// As in appendVarints, a branch between one byte and two would often be mispredicted.
		if two := uint64(le.Uint16(c.b[c.at:])); two&0x8080 != 0x8080 {
			more := two >> 7 & 1
			c.at += 1 + int(more)
			return two&0x7f | (two>>8<<7)&-more
		}
	}
	v, n := binary.Uvarint(c.b[c.at:])
	if n <= 0 {
		c.short = true
		return 0
	}
	c.at += n
	return v
}
