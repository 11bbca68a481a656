package tracing

// ThreadTrace configures one service of AMD's thread trace, which follows the
// waves on one compute unit instruction by instruction.
//
// It has one of two modes. Kernel or Choose selects dispatch mode, which traces
// single dispatches on every device. Device selects device mode, which traces
// that device for the whole recording. A recording has one service in dispatch
// mode, or one for each of several devices.
type ThreadTrace struct {
	// Kernel is a regular expression. Dispatches are traced if it matches part of
	// their symbol or of their demangled name.
	Kernel string
	// Choose is asked about each dispatch that Kernel matches, or about all if
	// Kernel is empty. It runs on the launching thread, and holds the launch up.
	Choose func(Dispatch) bool
	// Device is the Ordinal of the device to trace.
	Device *int

	// ComputeUnit is the one to follow, from 0 to 15. Nil means 1.
	ComputeUnit *int
	// ShaderEngines has a bit for each engine to trace, in its low 32 bits. Zero
	// means the first.
	ShaderEngines uint64
	// BufferSize is in bytes, from 256 KiB to 2 GiB less 1; later releases of
	// AMD's library need at least 1 MiB. Up to 252 KiB of it is set aside, and
	// the engines share the rest evenly. Zero means 128 MiB.
	BufferSize int64
	// SIMD is from 0 to 15: a mask of SIMDs on GFX9, one SIMD's id on later
	// chips. Nil means 15.
	SIMD *int
	// Counters are sampled into the trace, on GFX9 only. There may be up to 8,
	// all hardware counters whose names begin with "SQ_". CounterPeriod sets how
	// often: it is from 1 to 32 with Counters, and 0 without.
	Counters      []ThreadTraceCounter
	CounterPeriod int
	// SerializeAll makes every kernel run alone, not only the traced ones. It is
	// for dispatch mode only.
	SerializeAll bool
}

// ThreadTraceCounter is a counter within a thread trace.
type ThreadTraceCounter struct {
	Name string
	// SIMDMask has a bit for each of the four SIMDs to count. Zero means all.
	SIMDMask int
}

// Dispatch is a kernel that is about to be launched.
type Dispatch struct {
	// Kernel is its symbol, still mangled.
	Kernel string
	// Device is an Ordinal.
	Device uint32
	// ID numbers the dispatches of a process.
	ID uint64
}

// ThreadTraceData is what one shader engine wrote, in AMD's own encoding.
type ThreadTraceData struct {
	// Process is the ID of a Process.
	Process uint32
	// Dispatch has only its Device in device mode.
	Dispatch Dispatch
	// Correlation is that of the dispatch's kernel event.
	Correlation uint64
	// Engine is the shader engine's number, as a bit of ThreadTrace.ShaderEngines.
	Engine uint32
	// MaybeTruncated says that the data filled its share of the buffer, or
	// nearly, or that AMD's library reported a full buffer.
	MaybeTruncated bool
	Data           []byte
}

// CodeObject is GPU code that was loaded while a thread trace ran. Decoding the
// trace takes it.
type CodeObject struct {
	// Process and Device are as in Event.
	Process, Device uint32
	// ID is the vendor's, within that process.
	ID uint64
	// URI is where the runtime says that it came from.
	URI string
	// Base and Size bound it in the GPU's memory, and Delta is what loading
	// added to the addresses in the file.
	Base, Size uint64
	Delta      int64
	// Data is the ELF file. It is empty if that could not be kept.
	Data []byte
}
