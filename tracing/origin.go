package tracing

// Origin says which code made a call. Events share their origins, which never
// change and stay valid. Equal origins need not be the same pointer.
type Origin struct {
	// Stack is the goroutine's, innermost frame first. It is empty unless the
	// recording asked for stacks, and on a thread that runs no Go.
	Stack []Frame
	// Regions are those that were open, outermost first: the goroutine's from
	// profiler.Do, then the ranges that its thread had pushed through NVTX or ROCTx.
	Regions []string
	// Labels are the goroutine's pprof labels, sorted by key.
	Labels []Label
}

// Frame is one call of a stack. A call that was inlined has a frame too.
type Frame struct {
	// Function has its package's path, as in [runtime.Frame]. File and Line place the call.
	Function, File string
	Line           int
}

// Label is a pprof label.
type Label struct {
	Key, Value string
}
