package tracing

// Event is one thing that happened, on the host or on a GPU. Fields that do
// not apply to its domain are zero.
type Event struct {
	// Domain and Operation say what happened.
	Domain    Domain
	Operation Operation
	// Name is a kernel's symbol, still mangled, or a marker's text. It comes
	// from the profiled program and may hold any bytes. A copy has none, or UnifiedMemory.
	Name string

	// Start and End are in nanoseconds on the recording's clock (see Header).
	// They are equal for an instant.
	Start, End int64

	// Correlation ties GPU work to the call that launched it: both carry the
	// same number, and so does every node of one graph launch. It is unique to
	// that call within a process, and zero where there is no such call.
	Correlation uint64

	// Process is the ID of a Process. Thread is the operating system's id: zero
	// for work on a GPU and wherever the vendor does not tell.
	Process, Thread uint32

	// Device is the Ordinal of a Device of the same process. It has a meaning
	// only with the flag HasDevice.
	Device uint32
	// Flags are facts about it, such as Launch.
	Flags Flags
	// Context and Stream are the vendor's ids. A region of profiler.Do has no
	// thread, and its Stream numbers a row of the timeline, from 1.
	Context, Stream uint64
	// Graph and Node are the vendor's ids for work replayed from a graph.
	Graph, Node uint64

	// Grid is counted in blocks and Block in threads, on every vendor.
	Grid, Block [3]uint32
	// Registers is counted per thread.
	Registers uint32
	// SharedMemory is in bytes per block, static and dynamic together.
	SharedMemory uint32

	// Bytes is the size of a copy, a fill, an allocation or a module, or that of a collective's input
	// in an imported trace.
	Bytes uint64
	// Address is where an allocation begins.
	Address uint64
	// Result is what a call returned. Zero is success.
	Result int64

	// Origin is the code that made a launching call, on that call and on its
	// work. With stacks, waits and allocations have one too. On a region of profiler.Do it has the labels and the
	// enclosing regions. It is nil where nothing is known.
	Origin *Origin
	// Capture is, for work replayed from a graph, the code that made its node.
	Capture *Origin

	// Counters are those of a kernel, or of a device over a Sample. A Sample with a
	// Name has those of a kernel that another tool did not time. Unlike Fields, they
	// are never reused.
	Counters []CounterValue

	// Fields holds what has no place above, under the vendor's names.
	Fields []Field
}

// UnifiedMemory is the Name of a copy that no call launched: the driver moved pages
// of unified memory to the processor that needed them.
const UnifiedMemory = "unified memory"

// Flags is a set of facts about an Event.
type Flags uint32

// The flags.
const (
	// HasDevice says that Event.Device is known.
	HasDevice Flags = 1 << iota
	// Launch marks the call that handed work to a GPU: the outermost one,
	// where a runtime call goes through the driver.
	Launch
	// Captured marks a call whose work went into a graph and did not run.
	Captured
	// Unfinished marks a call or range that was still open when the recording
	// ended. Its End is the end of the recording.
	Unfinished
	// Distorted marks a kernel that ran alone or was replayed, for counters. Its time
	// is not the one that it has otherwise.
	Distorted
)

// Field is one named value of an event: Text if that is not empty, otherwise
// Value.
type Field struct {
	Name  string
	Value int64
	Text  string
}

// Call is what a synchronous callback is told.
type Call struct {
	// Domain and Operation say what is called, and Phase at which point of it.
	Domain    Domain
	Operation Operation
	Phase     Phase
	// Name is the symbol of the kernel that the call launches, if any.
	Name string
	// Time is in nanoseconds on the recording's clock.
	Time int64
	// Correlation is the same as in the call's buffered events.
	Correlation uint64
	// Thread is the operating system's id of the calling thread.
	Thread uint32
	// Result is what the call returns. It is set only on Exit.
	Result int64
}

// Phase is the point of a call at which a callback runs.
type Phase string

// The phases.
const (
	Enter   Phase = "enter"
	Exit    Phase = "exit"
	Instant Phase = "instant" // a notification that has no duration
)
