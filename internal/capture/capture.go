// Package capture is the part of the contract between a backend and the
// profiler that users do not see, and that may therefore change.
package capture

import (
	"time"

	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

// Sealed keeps other modules from implementing an interface that embeds it.
type Sealed interface{ sealed() }

// Seal is embedded to implement Sealed.
type Seal struct{}

func (Seal) sealed() {}

// Request says what one recording collects.
type Request struct {
	// Trace selects the buffered events, and Calls the synchronous callbacks.
	Trace, Calls tracing.Filter
	// Stacks adds Go's stack to the origin of each launch.
	Stacks bool
	// OnCall runs on the program's threads, under C frames. It must not panic.
	OnCall func(tracing.Call)
	// The same holds for the Choose of ThreadTrace.
	ThreadTrace []tracing.ThreadTrace
	// These two have passed counters.Check.
	Counters       tracing.KernelCounters
	SampleCounters tracing.CounterSampling
	// PCSampling has passed stalls.Check.
	PCSampling *tracing.PCSampling
}

// Session is a running collector.
type Session interface {
	// Spool is where the records arrive. The session's reader owns it.
	Spool() *spool.Ring
	// Decoder is for those records. Unlike a backend's new one, it knows this
	// process: its functions, its regions and its earlier graphs.
	Decoder() Decoder
	// Stop waits up to the given time for launched work, and writes the last
	// record. A vendor can block it for longer.
	Stop(wait time.Duration)
	// Release lets the next session start. It follows Stop and the last read.
	Release()
}

// BatchEvents is the number of events at which a batch is full.
const BatchEvents = 4096

// Slack is how far the watermark trails, for records that were timed a moment before they were written.
const Slack = int64(50 * time.Millisecond)

// Decoder turns one recording's spool into events. It runs anywhere, trusts
// nothing that it reads, and is for one goroutine at a time.
type Decoder interface {
	// Decode adds to b what the records hold, sets its watermark, and returns
	// how many bytes it used. That is fewer than all only if b is full or the
	// recording has ended. An error means that nothing more can be decoded.
	Decode(records []byte, b *tracing.Batch) (int, error)
	// Header reports false until the recording has begun. Its Host is empty.
	Header() (tracing.Header, bool)
	// Ended reports whether the last record has been decoded.
	Ended() bool
	// Settled is a time, on the recording's clock, such that all work that had
	// finished by then has been decoded. It advances about ten times a second,
	// unless the vendor keeps records back behind work that is still running.
	Settled() int64
	// OpenRegions returns the regions of profiler.Do that are open, as events that
	// are Unfinished and end at the given time. They are still reported as they close.
	OpenRegions(end int64) []tracing.Event
	// Finish adds the events that are still open to b, and counts the work that
	// never reported. It is the last call but for Stats.
	Finish(b *tracing.Batch)
	// Stats holds the duration, the notices and the losses up to the decoder.
	Stats() tracing.Stats
}
