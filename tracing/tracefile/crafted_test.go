package tracefile

import (
	"bytes"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/tracing"
)

// These tests read files that have sound checksums, and that no Writer of this
// release would write.

func rawChunk(kind, codec byte, plainSize int, stored []byte) []byte {
	c := append(make([]byte, frameSize), stored...)
	putFrame(c, kind, codec, plainSize)
	return c
}

func chunk(kind byte, parts ...[]byte) []byte {
	payload := slices.Concat(parts...)
	return rawChunk(kind, codecNone, len(payload), payload)
}

func number(field protowire.Number, v uint64) []byte { return appendUint(nil, field, v) }

func nested(field protowire.Number, parts ...[]byte) []byte {
	return appendElement(nil, field, slices.Concat(parts...))
}

func afterHeader(chunks ...[]byte) []byte {
	return slices.Concat(appendPreamble(nil, majorVersion, minorVersion), chunk(chunkHeader), slices.Concat(chunks...))
}

// oneEvent is the fields of a batch with an event of shape 0, from 1 to 3.
var oneEvent = slices.Concat(number(batchEvents, 1),
	nested(batchColumns+columnShape, []byte{0}), nested(batchColumns+columnStart,
		[]byte{2}), nested(batchColumns+columnDuration, []byte{4}))

func drain(file []byte) (r *Reader, events uint64, err error) {
	r, err = NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, 0, err
	}
	for {
		b, err := r.Next()
		if err != nil {
			return r, events, err
		}
		events += uint64(len(b.Events))
	}
}

func TestWhatIsUnknownIsSkipped(t *testing.T) {
	unknown := slices.Concat(number(100, 7), nested(101, []byte("later")),
		nested(batchColumns+columnCount+20, []byte{1, 2}),
		protowire.AppendFixed64(protowire.AppendTag(nil, 102, protowire.Fixed64Type), 1),
		protowire.AppendFixed32(protowire.AppendTag(nil, 103, protowire.Fixed32Type), 1))
	laterChunk := rawChunk(200, 9, 1000, []byte("in a later compression"))
	file := slices.Concat(
		appendPreamble(nil, majorVersion, minorVersion+7), laterChunk,
		chunk(chunkHeader, unknown, nested(1, []byte("host"))), laterChunk,
		chunk(chunkBatch, unknown, nested(batchProcess, unknown, number(1, 5)),
			nested(batchDevice, unknown, number(1, 5)),
			nested(batchLost, unknown, number(1, 2)), nested(batchString, []byte("later.domain")),
			nested(batchShape, unknown, number(shapeDomain, 1), number(shapeHas, 1<<10), number(shapeFlags, 1<<20)),
			oneEvent),
		laterChunk, chunk(chunkEnd, unknown, number(2, 1), nested(4, unknown, nested(1, []byte("d")))))

	r, err := NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	assert.Equal(t, tracing.Header{Host: "host"}, r.Header())
	b, err := r.Next()
	require.NoError(t, err)
	assert.Equal(t, &tracing.Batch{
		Processes: []tracing.Process{{ID: 5}}, Devices: []tracing.Device{{Process: 5}}, Lost: tracing.Loss{Dropped: 2},
		Events: []tracing.Event{{Domain: "later.domain", Flags: 1 << 20, Start: 1, End: 3}},
	}, b)
	_, err = r.Next()
	require.Equal(t, io.EOF, err)
	assert.Equal(t, tracing.Stats{Events: 1, Domains: map[tracing.Domain]tracing.DomainStats{"d": {}}}, r.Stats())
}

func TestANewerMajorVersionIsRefused(t *testing.T) {
	_, _, err := drain(appendPreamble(nil, 2, 3))
	assert.ErrorContains(t, err, "format version 2.3")
	assert.NotErrorIs(t, err, ErrIncomplete)
}

func TestHostileChunks(t *testing.T) {
	if testing.Short() {
		t.Skip("it is large")
	}
	encoder, err := newCompressor()
	require.NoError(t, err)
	bomb := encoder.EncodeAll(make([]byte, 2*maxChunkBytes), nil)
	shape, withFields := nested(batchShape), nested(batchShape, number(shapeHas, hasFields))
	longest := chunk(chunkBatch, nested(batchString, make([]byte, maxStringBytes)))
	deepest := nested(batchStack, make([]byte, 3*maxOriginList))
	counted, oneCounter := nested(batchShape, number(shapeHas, hasCounters)), nested(batchCounterSet, []byte{0})
	widest, firstSet := nested(batchCounterSet,
		make([]byte, maxSetCounters)), nested(batchColumns+columnCounterSet, []byte{0})
	for want, chunks := range map[string][]byte{
		"the limit is 16777216":      rawChunk(chunkBatch, codecZstd, 2*maxChunkBytes, bomb),
		"size exceeds":               rawChunk(chunkBatch, codecZstd, 100, bomb),
		"holds 1 bytes and claims 2": rawChunk(chunkBatch, codecNone, 2, []byte{0}),
		"unknown compression 9":      rawChunk(chunkBatch, 9, 0, nil),
		"nothing announced":          chunk(chunkData, []byte{1}),
		"than was announced": slices.Concat(chunk(chunkCodeObject, number(itemSize, 1)),
			chunk(chunkData, []byte{1, 2})),
		"where 2147483647 more bytes": slices.Concat(chunk(chunkThreadTrace, number(itemSize, maxItemBytes)),
			chunk(chunkData, []byte{1})),
		"claims 2147483649 bytes": chunk(chunkThreadTrace, number(itemSize, maxItemBytes+1)),
		"more than 64 times": slices.Concat(chunk(chunkThreadTrace, number(itemSize, 1<<30)),
			rawChunk(chunkData, codecZstd, maxChunkBytes, bomb)),
		"second header":          chunk(chunkHeader),
		"malformed":              chunk(chunkBatch, shape[:1]),
		"wire type 3":            chunk(chunkEnd, protowire.AppendTag(nil, 9, protowire.StartGroupType)),
		"more events":            chunk(chunkBatch, number(batchEvents, 1<<40)),
		"more processes":         chunk(chunkBatch, bytes.Repeat(nested(batchProcess), maxListLength+1)),
		"more devices":           chunk(chunkBatch, bytes.Repeat(nested(batchDevice), maxListLength+1)),
		"more codes of notices":  chunk(chunkEnd, bytes.Repeat(nested(6), maxListLength+1)),
		"more notices":           chunk(chunkEnd, bytes.Repeat(nested(5), maxListLength+1)),
		"more shapes":            chunk(chunkBatch, bytes.Repeat(shape, maxShapes+1)),
		"more strings":           chunk(chunkBatch, bytes.Repeat(nested(batchString), maxStrings+1)),
		"more bytes in a string": chunk(chunkBatch, nested(batchString, make([]byte, maxStringBytes+1))),
		"more bytes of strings":  bytes.Repeat(longest, maxTableBytes/maxStringBytes+1),
		"more event fields": chunk(chunkBatch, withFields, oneEvent,
			nested(batchColumns+columnFields, protowire.AppendVarint(nil, 1<<40))),
		"field uses an undefined": chunk(chunkBatch, withFields, oneEvent,
			nested(batchColumns+columnFields, []byte{1, 1, 0, 0})),
		"shape uses an undefined": chunk(chunkBatch, nested(batchShape, number(shapeName, 1))),
		"more stacks":             chunk(chunkBatch, bytes.Repeat(nested(batchStack), maxOrigins+1)),
		"more origins":            chunk(chunkBatch, bytes.Repeat(nested(batchOrigin), maxOrigins+1)),
		"more frames in a stack":  chunk(chunkBatch, nested(batchStack, make([]byte, 3*maxOriginList+3))),
		"more regions in": chunk(chunkBatch,
			nested(batchOrigin, nested(originRegions, make([]byte, maxOriginList+1)))),
		"more labels in": chunk(chunkBatch,
			nested(batchOrigin, nested(originLabels, make([]byte, 2*maxOriginList+2)))),
		"more frames, regions and":     bytes.Repeat(chunk(chunkBatch, deepest), maxOriginEntries/maxOriginList+1),
		"broken list":                  chunk(chunkBatch, nested(batchStack, []byte{0, 0, 0, 0x80})),
		"origin uses an undefined str": chunk(chunkBatch, nested(batchOrigin, nested(originLabels, []byte{0, 1}))),
		"undefined stack": chunk(chunkBatch, deepest, number(batchReset, 1),
			nested(batchOrigin, number(originStack, 1))),
		"undefined origin": chunk(chunkBatch, nested(batchOrigin), number(batchReset, 1), shape, oneEvent,
			nested(batchColumns+columnOrigin, []byte{3})),
		"has an undefined origin": chunk(chunkBatch, nested(batchOrigin), shape, oneEvent,
			nested(batchColumns+columnCapture, []byte{1})),
		"field 24 does not fit": chunk(chunkBatch, shape, oneEvent,
			nested(batchColumns+columnOrigin, []byte{0, 0})),
		"more counter sets":         chunk(chunkBatch, bytes.Repeat(nested(batchCounterSet), maxCounterSets+1)),
		"more counters in a set":    chunk(chunkBatch, nested(batchCounterSet, make([]byte, maxSetCounters+1))),
		"more counters in its sets": bytes.Repeat(chunk(chunkBatch, widest), maxCounterEntries/maxSetCounters+1),
		"more counter values":       chunk(chunkBatch, counted, widest, number(batchEvents, maxChunkEvents)),
		"set uses an undefined":     chunk(chunkBatch, nested(batchCounterSet, []byte{2})),
		"set is broken":             chunk(chunkBatch, nested(batchCounterSet, []byte{0, 0x80})),
		"undefined counter set":     chunk(chunkBatch, oneCounter, number(batchReset, 1), counted, oneEvent, firstSet),
		"field 27 does not fit":     chunk(chunkBatch, oneCounter, counted, oneEvent, firstSet),
		"field 28 does not fit": chunk(chunkBatch, oneCounter, counted, oneEvent, firstSet,
			nested(batchColumns+columnValues, []byte{0}), nested(batchColumns+columnFloats, make([]byte, 7))),
		"skips a lane": chunk(chunkBatch, nested(batchShape, number(shapeLane, 1))),
		"undefined shape": slices.Concat(chunk(chunkBatch, shape),
			chunk(chunkBatch, number(batchReset, 1), oneEvent)),
		"does not fit its 2 events": chunk(chunkBatch, shape, oneEvent, number(batchEvents, 2)),
		"field 21 does not fit":     chunk(chunkBatch, shape, oneEvent, nested(batchColumns+columnBytes, []byte{1})),
	} {
		file := afterHeader(chunks, chunk(chunkEnd))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := drain(file)
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(128<<20), "all that was allocated for %s", want)
		assert.ErrorIs(t, err, ErrIncomplete, want)
		assert.ErrorContains(t, err, want)
	}
}

// itemSize is the field, in the description of either kind of item, for the size of the data.
const itemSize = 1

// Some of the field numbers of a shape.
const (
	shapeLane   = 1
	shapeHas    = 2
	shapeDomain = 3
	shapeName   = 5
	shapeFlags  = 9
)
