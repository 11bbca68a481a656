package profiler

import (
	"fmt"
	"io"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/tracing"
)

// Stats says what a recording holds and what it lost.
type Stats = tracing.Stats

// Recording is a recording in progress. It is safe for concurrent use.
type Recording struct {
	r running
}

// Start opens a backend with what c needs and begins to record on it.
func Start(c Config) (*Recording, error) {
	if _, err := c.check(); err != nil {
		return nil, err
	}
	p, err := openToStart()
	if err != nil {
		return nil, err
	}
	return p.Start(c)
}

// openToStart reserves nothing, because a backend does that as it starts.
func openToStart() (*Profiler, error) { return Open(Options{ListOnly: true}) }

// Start records the calls that begin after it returns, on every thread, and the
// work that they launch.
//
// Any number of recordings may run at once, of any kind. Each has its own filter,
// output and losses, and one whose output blocks loses only its own events. The
// program pays once for all that they select together. The exception is a recording
// with counters, PC sampling or thread trace, which must be the only one: whichever
// comes second gives ErrBusy. So does one that would change how another's kernels
// are timed, as cuda.graph_trace and cuda.kernel do.
//
// On NVIDIA, the first Start gives ErrBusy if Open came late, and the GPU's work stays long. On either vendor, Start
// waits for a Stop that is ending the last recording.
func (p *Profiler) Start(c Config) (*Recording, error) {
	o, err := c.check()
	if err != nil {
		return nil, err
	}
	r, err := p.start(o)
	if err != nil {
		return nil, err
	}
	return &Recording{r}, nil
}

// Stop ends the recording and finishes its output, within the bounds of
// Config.StopTimeout. The stats hold even with an error, which comes from the
// output, from OnCall, or wraps os.ErrDeadlineExceeded. Losses alone are no
// error: see Stats.Lost. Later calls return the same.
//
// If gpuprof itself fails, even by a panic, the recording stops at once and the
// program goes on. Stop then returns the cause, and Stats.Lost.Unknown is set.
func (r *Recording) Stop() (Stats, error) { return prefixed(r.r.Stop()) }

// Lag says how far the vendor's records are behind: work that finished within that time may be yet to come. It is
// usually about a tenth of a second. On NVIDIA it grows while a kernel runs long or hangs, as CUPTI then holds
// back the records of other work too. It is zero once the recording has ended.
func (r *Recording) Lag() time.Duration { return r.r.Lag() }

func prefixed[T any](result T, err error) (T, error) {
	if err != nil {
		err = fmt.Errorf("profiler: %w", err)
	}
	return result, err
}

// checkKept is check for a recording that stays in memory.
func (c Config) checkKept(what string) (session.Options, error) {
	switch {
	case c.Output != nil || c.OnBatch != nil:
		return session.Options{}, invalid("%s takes neither Output nor OnBatch: call its WriteTo", what)
	case len(c.ThreadTrace) > 0:
		return session.Options{}, invalid("%s cannot keep a ThreadTrace: use Start", what)
	case c.hardware().UsesHardware():
		return session.Options{}, invalid("%s cannot keep counters or PC samples: use Start", what)
	}
	c.Output = io.Discard // stands for the store
	o, err := c.check()
	o.Output = nil
	return o, err
}
