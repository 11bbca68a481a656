package tracing

// Origin says which code made a call. Events share their origins, which never
// change and stay valid. Equal origins need not be the same pointer.
type Origin struct {
	// Stack has the innermost frame first, and is empty unless the recording asked for stacks.
	// From the library it is the goroutine's. From "gpuprof record" it has the thread's native
	// frames, and then its Python frames.
	Stack []Frame
	// Regions are those that were open, outermost first: the goroutine's from
	// profiler.Do, then the ranges that its thread had pushed through NVTX or ROCTx.
	// In PyTorch's backward pass, those of the thread that waits for it come first.
	Regions []string
	// Labels are the goroutine's pprof labels, sorted by key. Those of a batch also
	// list its requests: see Shares.
	Labels []Label
	// Thread is set only where the code behind the call is unknown, as on a library's
	// own thread. It is the thread that made the call, and Regions then has no more
	// than that thread's own ranges and the step of an imported PyTorch trace.
	// Stack may then have the library's native frames.
	Thread Thread
}

// Thread is a thread of the operating system.
type Thread struct {
	// ID is zero where a recording had too many threads to keep those of one name apart.
	ID uint32
	// Name is the one that the thread had at its first launch. It may be empty.
	Name string
}

// Frame is one call of a stack. A call that was inlined has a frame too.
type Frame struct {
	// Function has its package's path, as in [runtime.Frame]. File and Line place the call.
	//
	// A native frame with no line has Line zero, and the path of its library or program as File.
	// One with no name either has a Function such as "libfoo.so+0x1f3a". A framework's operator,
	// such as "aten::copy_" or "MulBackward0", has only a Function.
	Function, File string
	Line           int
}

// Label is a pprof label.
type Label struct {
	Key, Value string
}
