// Package tracefile writes and reads gpuprof's own trace format, which
// docs/reference/file-format.md specifies.
//
// A trace is a header, then self-checking compressed chunks appended as the
// recording runs, then an end mark. A file that is cut or damaged opens up to
// its last whole chunk. Neither writing nor reading needs more memory for a
// longer trace, though a reader holds one whole code object or thread trace.
package tracefile

import (
	"errors"
	"fmt"

	"github.com/gpuprof/gpuprof/tracing"
)

// ErrIncomplete is wrapped by the error for a trace that is cut short or
// damaged. Whatever was read before that error is sound.
var ErrIncomplete = errors.New("incomplete trace")

const (
	magic        = "\x89GPUPROF"
	majorVersion = 1
	minorVersion = 7
)

// Version returns the version of the format that a [Writer] writes, as MAJOR.MINOR.
func Version() string { return fmt.Sprintf("%d.%d", majorVersion, minorVersion) }

// The types of chunk.
const (
	chunkHeader = 1
	chunkBatch  = 2
	chunkEnd    = 3

	chunkCodeObject  = 4
	chunkThreadTrace = 5
	chunkData        = 6
)

// The format's limits. Readers refuse what exceeds them, so they cannot rise
// within a major version.
const (
	maxChunkBytes  = 16 << 20 // stored, and decompressed
	maxChunkEvents = 1 << 16
	maxChunkFields = 1 << 18 // of all its events together
	maxListLength  = 1 << 12 // processes, devices, intervals, domains or notices in a chunk
	maxStringBytes = 1 << 20
	maxTableBytes  = 16 << 20 // all strings of the table together
	maxStrings     = 1 << 17
	maxShapes      = 1 << 16

	maxOrigins       = 1 << 16 // and as many stacks
	maxOriginList    = 1 << 10 // frames in a stack, regions or labels in an origin
	maxOriginEntries = 1 << 19 // those of the tables together
	maxThreadName    = 1 << 8  // bytes

	maxCounterSets    = 1 << 16
	maxSetCounters    = 1 << 12
	maxCounterEntries = 1 << 19 // of all sets together
	maxChunkValues    = 1 << 18 // the Counters of all its events together

	maxItemBytes uint64 = 2 << 30 // the data of a code object or a thread trace
	maxDataRatio        = 64      // of a data chunk's size to its stored size
)

// The field numbers of a batch.
const (
	batchWatermark = 1 + iota
	batchLost
	batchProcess
	batchDevice
	batchReset
	batchString
	batchShape
	batchEvents
	batchStack
	batchOrigin
	batchCounterSet
	batchInterval
	batchExit
	batchColumns = 16 // plus the column's index
)

// The columns of a batch. Each is a run of varints in the order of the events.
const (
	columnShape = iota
	columnStart
	columnDuration
	columnCorrelation
	columnNode
	columnBytes
	columnAddress
	columnFields
	columnOrigin // this and the next have all events of the chunk, or none
	columnCapture
	columnCounterSet
	columnValues
	columnFloats // of eight bytes each, and not varints
	columnCount
)

// In the column of values, a whole number below maxWholeValue is stored plus
// one. Any other value is valueIsFloat there, and next in the column of floats.
const (
	valueIsFloat  = 0
	maxWholeValue = 1 << 53
)

// The bits by which a shape says which optional columns its events are in.
const (
	hasCorrelation = 1 << iota
	hasNode
	hasBytes
	hasAddress
	hasFields
	hasCounters
)

// The field numbers of an origin.
const (
	originStack = 1 + iota
	originRegions
	originLabels
	originThreadID
	originThreadName
)

// A storedShape is an event of a shape, and the shape's numbers that are no field of that: its lane,
// its optional columns and its strings.
type storedShape struct {
	lane, has, domain, operation, name uint64
	event                              tracing.Event
}

// shapeState is what the events of a shape are stored against.
type shapeState struct {
	lane     uint64
	duration int64 // of its last event
}

// A lane is a run of events that follow one another closely, such as the calls
// of one thread. It holds the last values seen, from which the next are stored
// as differences.
type lane struct {
	end                        int64
	correlation, node, address uint64
	origins                    [2]uint64 // the numbers of an Origin and a Capture
}
