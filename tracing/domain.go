// Package tracing is the vocabulary that gpuprof uses for every GPU vendor:
// domains and their operations, filters that select them, and the events,
// devices and loss counts that a recording yields.
//
// Its subpackages each hold one file format.
package tracing

// Vendor names a GPU software stack. It is also the prefix of that stack's
// native domains.
type Vendor string

// The vendors.
const (
	CUDA Vendor = "cuda"
	ROCm Vendor = "rocm"
)

// Domain is a family of events. A neutral domain is one of the constants
// below. A native domain is a vendor, a dot and the vendor's own name for a
// kind of record, in lower case: "cuda.memory_pool".
type Domain string

// The neutral domains.
const (
	Runtime  Domain = "runtime"  // calls of the runtime API, such as cudaMalloc
	Driver   Domain = "driver"   // calls of the driver API, such as cuMemAlloc
	Kernel   Domain = "kernel"   // kernels that ran on a GPU
	Copy     Domain = "copy"     // memory transfers
	Memset   Domain = "memset"   // memory fills
	Memory   Domain = "memory"   // allocations and frees
	Sync     Domain = "sync"     // waits for a device, a stream or an event
	Marker   Domain = "marker"   // the program's own ranges and marks
	Module   Domain = "module"   // GPU code being loaded and unloaded
	Graph    Domain = "graph"    // graphs being made and destroyed
	Overhead Domain = "overhead" // time that the vendor's tools spent
)

// IsWork reports whether events of the domain occupy a GPU: kernels, copies and memsets.
func (d Domain) IsWork() bool { return d == Kernel || d == Copy || d == Memset }

// Sample is the domain of what CounterSampling asks for. No filter selects it.
const Sample Domain = "sample"

// HostSample is the domain of the Python stacks that "gpuprof record" reads from launching threads
// between their launches. Such an event has a Thread and an Origin. The stack was read at its
// End, and stands for the time since its Start. No filter selects it.
const HostSample Domain = "host_sample"

// UnfinishedWork is the domain of the events that name, for each stream, the first work that had not finished
// when the recording ended or was dumped. There is one only if the GPU had failed, or if the work had been first
// for over half a second. It is an instant, with the Operation, the Name, the place and the origins of that work.
// No filter selects it: it comes with any kind of work.
const UnfinishedWork Domain = "unfinished"

// Operation is what happened within a domain. In Runtime and Driver it is the
// function's name, without a version suffix. Overhead and the native domains
// use the vendor's names. The other domains use the constants below.
type Operation string

// The operations of the neutral domains.
const (
	Execute Operation = "execute" // Kernel

	HostToDevice   Operation = "host_to_device"   // Copy
	DeviceToHost   Operation = "device_to_host"   // Copy
	DeviceToDevice Operation = "device_to_device" // Copy, within one device
	PeerToPeer     Operation = "peer_to_peer"     // Copy, between devices
	HostToHost     Operation = "host_to_host"     // Copy

	Fill Operation = "fill" // Memset

	Allocate Operation = "allocate" // Memory
	Free     Operation = "free"     // Memory

	WaitDevice      Operation = "wait_device"       // Sync: a thread waits for a whole context
	WaitStream      Operation = "wait_stream"       // Sync: a thread waits for a stream
	WaitEvent       Operation = "wait_event"        // Sync: a thread waits for an event
	StreamWaitEvent Operation = "stream_wait_event" // Sync: a stream is told to wait for an event

	Range Operation = "range" // Marker
	Mark  Operation = "mark"  // Marker
	// Operator is a Marker in an imported trace: a framework's operator, such as aten::mm.
	// It is no region.
	Operator Operation = "operator"

	Load   Operation = "load"   // Module
	Unload Operation = "unload" // Module

	Create      Operation = "create"      // Graph
	Instantiate Operation = "instantiate" // Graph
	Destroy     Operation = "destroy"     // Graph

	ReadCounters Operation = "read_counters" // Sample
	ReadStack    Operation = "read_stack"    // HostSample

	// Other stands, in any domain, for a value that gpuprof has no name for.
	Other Operation = "other"
)

// DomainInfo describes one domain as a backend offers it.
type DomainInfo struct {
	Domain Domain
	// Operations is what a filter can name. It is empty for a domain that is
	// selected only as a whole.
	Operations []Operation
	// Native lists the native domains behind a neutral one. Their events
	// carry the neutral name, whichever name selected them.
	Native []Domain
	// Buffered and Callback say which deliveries the domain has.
	Buffered, Callback bool
}
