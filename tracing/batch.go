package tracing

import "time"

// Header says where and when a recording was made.
type Header struct {
	// Host is the name of the machine.
	Host string
	// Start is when the recording began, in nanoseconds on its clock, which
	// never steps: the host's CLOCK_BOOTTIME. Wall is the same moment on the
	// wall clock, and aligns recordings from several hosts.
	Start int64
	Wall  time.Time
	// Filter is the text of the filter that chose the events. That of a merge has what all its inputs chose.
	Filter string
	// Part is set by the reader of a file that holds only some kinds of a process's records,
	// as each CSV file of rocprofv3 does. By it, load.Merge joins the files of one run,
	// whatever wraps their readers. Its value is private, and no writer stores it.
	Part any
}

// Process is a profiled process.
type Process struct {
	// ID is what its events and devices have as their Process: the operating
	// system's id, unless PID is set.
	ID uint32
	// Name is the base name of its program. Arguments are never stored.
	Name   string
	Vendor Vendor
	// Version is the release of the vendor's tracing library, such as "13.0".
	Version string
	// Rank is its place in a distributed job, if HasRank.
	Rank    uint32
	HasRank bool
	// Host is set where it is not the Header's, as in a merge of several hosts' traces.
	Host string
	// PID is the operating system's id where that is not ID: a merge gives another ID
	// to a process whose own is taken.
	PID uint32
}

// Device is a GPU as one process sees it.
type Device struct {
	// Process is that process's ID.
	Process uint32
	// Ordinal is the number by which that process knows the device. Variables
	// such as CUDA_VISIBLE_DEVICES change it; UUID and PCIAddress stay.
	Ordinal uint32
	Vendor  Vendor
	Name    string
	// UUID is spelt as the vendor's own tools print it.
	UUID string
	// PCIAddress has the form "0000:3b:00.0".
	PCIAddress string
	// Architecture is the compiler's name for the chip: "sm_90", "gfx942".
	Architecture string
	// Processors counts multiprocessors, or compute units.
	Processors uint32
	// Memory is in bytes.
	Memory uint64
}

// Batch is the next piece of a recording. Whoever hands one out reuses it, its
// slices and its events' Fields afterwards, so copy what must last. Strings
// stay valid.
type Batch struct {
	// Processes and Devices are those that no earlier batch has described.
	// Each comes no later than its first event.
	Processes []Process
	Devices   []Device
	// Intervals say when processes were recorded, where that is not throughout.
	// Each comes no earlier than the description of its process.
	Intervals []Interval
	// Events come in the order in which the vendor reported them, which is
	// not the order of their times. A launch can follow its own kernel.
	Events []Event
	// Exits come no earlier than the last event of their process.
	Exits []ProcessExit
	// CodeObjects come no later than the ThreadTraces that need them. Their Data,
	// and that of ThreadTraces, is never reused.
	CodeObjects  []CodeObject
	ThreadTraces []ThreadTraceData
	// Watermark is a time before which no event of a later batch starts,
	// except for those counted in Loss.Late. It never decreases.
	Watermark int64
	// Lost is what the recording has lost since it began.
	Lost Loss
}

// Reader yields one recording, a batch at a time. Package load makes one of any
// file that gpuprof reads, or of several.
type Reader interface {
	// Header says where and when the recording was made.
	Header() Header
	// Next returns a batch that is valid until the following call, and io.EOF after
	// the last. An error is also the result of every later call.
	Next() (*Batch, error)
	// Stats is final once Next has failed.
	Stats() Stats
}
