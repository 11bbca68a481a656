package perfetto

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing/internal/export"
)

// Field numbers and values of Perfetto's messages.
const (
	tracePacket = 1

	packetClockSnapshot   = 6
	packetTimestamp       = 8
	packetSequenceID      = 10
	packetTrackEvent      = 11
	packetInternedData    = 12
	packetSequenceFlags   = 13
	packetTrackDescriptor = 60

	stateCleared = 1
	stateNeeded  = 2

	snapshotClock  = 1
	clockID        = 1
	clockTimestamp = 2
	clockRealtime  = 1
	clockBoottime  = 6

	trackUUID    = 1
	trackName    = 2
	trackProcess = 3
	trackThread  = 4
	trackParent  = 5
	trackCounter = 8
	processPID   = 1
	processName  = 6
	threadPID    = 1
	threadTID    = 2

	eventCategory    = 3
	eventAnnotation  = 4
	eventLegacy      = 6
	eventType        = 9
	eventName        = 10
	eventTrack       = 11
	eventDoubleValue = 44
	eventFlow        = 47
	eventFlowEnd     = 48

	typeBegin   = 1
	typeEnd     = 2
	typeInstant = 3
	typeCounter = 4

	legacyPhase           = 2
	legacyID              = 6
	legacyBindToEnclosing = 12

	internedCategory = 1
	internedName     = 2
	internedArgName  = 3
	internedArgText  = 29
	internedID       = 1
	internedString   = 2

	annotationName    = 1
	annotationBool    = 2
	annotationUint    = 3
	annotationInt     = 4
	annotationDouble  = 5
	annotationString  = 6
	annotationPointer = 7
	annotationEntry   = 11
	annotationText    = 17
)

// message is a protobuf message being built.
type message []byte

func (m message) uint(field protowire.Number, v uint64) message {
	return m.varint(uint64(field) << 3).varint(v) // the wire type is zero
}

// varint is inlined, as protowire's is not. Most values are of one byte.
func (m message) varint(v uint64) message { return binary.AppendUvarint(m, v) }

// head begins a nested message of a known size.
func (m message) head(field protowire.Number, size int) message {
	return m.varint(uint64(field)<<3 | uint64(protowire.BytesType)).varint(uint64(size))
}

func (m message) fixed(field protowire.Number, v uint64) message {
	return binary.LittleEndian.AppendUint64(m.varint(uint64(field)<<3|uint64(protowire.Fixed64Type)), v)
}

func (m message) nested(field protowire.Number, v message) message {
	return append(m.head(field, len(v)), v...)
}

func (m message) text(field protowire.Number, s string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), strings.ToValidUTF8(s, "\ufffd"))
}

const outputBuffer = 256 << 10

// output writes packets, all on one sequence. It drops them after an error.
//
// Perfetto sorts packets by time, so their order matters only where times tie.
type output struct {
	export.State
	w      io.Writer
	buffer message
	// scratch is room for a packet, and body for the caller's TrackEvent.
	scratch, body message
}

// packet writes a packet that has no time.
func (o *output) packet(field protowire.Number, body message) {
	o.write(o.scratch[:0].nested(field, body))
}

// event writes a TrackEvent. Nearly all packets are these, so it builds them in place.
func (o *output) event(time int64, body message) {
	const fixedSize = 6 // four tags, the flags and the sequence
	size := fixedSize + protowire.SizeVarint(uint64(time)) + protowire.SizeBytes(len(body))
	m := append(o.buffer.head(tracePacket, size), packetTimestamp<<3).varint(uint64(time))
	m = append(m, packetSequenceFlags<<3, stateNeeded).head(packetTrackEvent, len(body))
	o.keep(append(append(m, body...), packetSequenceID<<3, 1))
}

// mark completes a TrackEvent with its type and its track, and writes it.
func (o *output) mark(time int64, body message, kind, track uint64) {
	o.event(time, body.uint(eventType, kind).uint(eventTrack, track))
}

func (o *output) write(packet message) {
	o.scratch = packet.uint(packetSequenceID, 1)
	o.keep(o.buffer.nested(tracePacket, o.scratch))
}

func (o *output) keep(buffer message) {
	o.buffer = buffer
	if len(buffer) >= outputBuffer {
		o.Err = o.flush()
	}
}

func (o *output) flush() error {
	if o.Err == nil && len(o.buffer) > 0 {
		n, err := o.w.Write(o.buffer)
		if err == nil && n < len(o.buffer) {
			err = io.ErrShortWrite
		}
		if err != nil {
			o.Err = fmt.Errorf("perfetto: write: %w", err)
		}
	}
	o.buffer = o.buffer[:0]
	return o.Err
}
