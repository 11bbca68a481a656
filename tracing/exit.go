package tracing

// ProcessExit says that a process ended, or became another program, and so gave up its memory. Only gpuprof
// record and gpuprof serve see exits. A process without one is not known to have ended.
type ProcessExit struct {
	// Process is the ID of a Process. Events with this ID that are later than Time are of another program.
	Process uint32
	// Time is the last moment at which the process was known to run, in nanoseconds on the recording's clock.
	Time int64
	// Live says that the recording was asked of a command that was still running, as over HTTP. Otherwise
	// the last exits of a recording are the end of what it set out to record.
	Live bool
}
