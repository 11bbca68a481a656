package ingest

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/gpuprof/gpuprof/tracing"
)

// Kind is what a Record stands for. Records of one launch are joined in this order.
type Kind uint8

// The kinds.
const (
	// Range is a marker's range that is a region for the calls of its thread.
	Range Kind = iota
	// Runtime and Driver are calls.
	Runtime
	Driver
	// Kernel, Copy and Memset are work on a GPU.
	Kernel
	Copy
	Memset
	// Sample is a kernel that has no time, and that Counter records give values to.
	Sample
	// Counted is a kernel as its counters describe it. It gives way to a Kernel or an
	// earlier Counted of the same Dispatch.
	Counted
	// Counter is a value of the Kernel, Counted or Sample of the same Dispatch. Its
	// Name is the counter's, and Value holds the bits of a float64.
	Counter
	// PCSample is one sample. Operation is its stall reason, Detail its file or the
	// reason that it has none, and Value its line. It takes its Name and Device from
	// the kernel of the same Dispatch.
	PCSample
	Sync
	// DeviceRange is a region for the work on its stream whose launch is unknown. It
	// is no event.
	DeviceRange
	// Marker is a mark, or a range that is no region.
	Marker
	Memory
	Overhead
	// Operator is a framework's operator. It does not widen the trace's span, and is
	// left out unless it starts within that.
	Operator
	// Frame is a call of a function, with Detail as its file and Value as its line. Frames and Operators
	// make the stacks of the calls within them. It is no event.
	Frame
	// Forward and Backward are instants within a forward operator and within the
	// operator that differentiates it. They share a Code, and are no events.
	Forward
	Backward
	// Native is of the domain that Detail names.
	Native
)

var domains = [...]tracing.Domain{
	Range: tracing.Marker, Runtime: tracing.Runtime, Driver: tracing.Driver, Kernel: tracing.Kernel, Copy: tracing.Copy,
	Memset: tracing.Memset, DeviceRange: tracing.Marker, Sample: tracing.Sample, Counted: tracing.Kernel,
	PCSample: tracing.PCSample, Sync: tracing.Sync,
	Marker: tracing.Marker, Memory: tracing.Memory, Overhead: tracing.Overhead, Operator: tracing.Marker, Native: "",
}

// IsCall reports whether k is Runtime or Driver.
func (k Kind) IsCall() bool { return k == Runtime || k == Driver }

func (k Kind) isWork() bool { return k == Kernel || k == Copy || k == Memset || k == Counted }

func (k Kind) isFlow() bool { return k == Forward || k == Backward }

// Text is the number that Trace.Text gave to a string. Zero is the empty string.
type Text uint32

// Record is an event without pointers. Its fields mean what tracing.Event's do.
type Record struct {
	Kind Kind
	// Start and End are from 0 to MaxTime.
	Start, End              uint64
	Operation, Name, Detail Text
	// Process is an index of Trace.Processes.
	Process, Thread uint32
	// Device is a key of Process.Devices, or else an ordinal in its low 32 bits.
	Device                       uint64
	Flags                        tracing.Flags
	Correlation, Dispatch        uint64
	Context, Stream, Graph, Node uint64
	Grid, Block                  [3]uint32
	Registers, SharedMemory      uint32
	// Value is Bytes, unless Kind says otherwise.
	Value, Address uint64
	// Result is what a call returned, where the file tells. A launch that failed is no loss.
	Result int64
	// Code is for Trace.Resolve, which can also change any other field but Start.
	Code uint64

	regions, frames path
	// unknown is the thread that launched the work, where the code behind it is unknown.
	unknown uint32
}

// Flags of a Record that no event has.
const (
	// Rate marks a Counter whose values are averaged.
	Rate tracing.Flags = 1 << (31 - iota)
	// DescribesObjects marks a record for which the format has no times.
	DescribesObjects
	// Everywhere marks a Range that is a region for every thread, until the next such.
	Everywhere
	// NotIssued marks a PCSample that repeats another, as tracing.NotIssued does.
	NotIssued
	// Node marks an Operator or a Range that is a part of a backward pass.
	Node
	// Seed marks the Operator that makes the first gradient of a backward pass.
	Seed
	// Differentiable marks an Operator or a Range of a forward pass that autograd follows.
	Differentiable
	// OnStream marks work whose Stream is known even if that is zero.
	OnStream
	// Failed marks a launch that cannot have succeeded, in a file that has no results.
	Failed
	// Pageable marks a Copy whose memory on the host is known to be pageable.
	Pageable

	// untimed marks work that is a loss and no event.
	untimed
	// explained marks a call that lacks the flag Launch for a known reason, and so is no loss: its
	// work is untimed, or an outer call has the same correlation.
	explained

	ownFlags = Rate | DescribesObjects | Everywhere | NotIssued | Node | Seed | Differentiable | OnStream | Failed |
		Pageable | untimed | explained
)

// words is the memory of a Record.
type words [unsafe.Sizeof(Record{}) / 4]uint32

// append stores a record: a mask of its words that are not zero, and then those. Only this
// process reads it back.
func (r *Record) append(b []byte) []byte {
	var mask uint64
	b = binary.LittleEndian.AppendUint64(b[:0], 0)
	for i, word := range (*words)(unsafe.Pointer(r)) {
		if word != 0 {
			mask |= 1 << i
			b = binary.AppendUvarint(b, uint64(word))
		}
	}
	binary.LittleEndian.PutUint64(b, mask)
	return b
}

func (r *Record) parse(b []byte) {
	*r = Record{}
	for mask, at := binary.LittleEndian.Uint64(b), 8; mask != 0; mask &= mask - 1 {
		word, size := binary.Uvarint(b[at:])
		(*words)(unsafe.Pointer(r))[bits.TrailingZeros64(mask)] = uint32(word)
		at += size
	}
}
