//go:build (cupti || rocm) && linux && cgo

package run

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/agent"
	"github.com/gpuprof/gpuprof/internal/capture/hoststack"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/capture/symbols"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	progressPeriod = 250 * time.Millisecond
	// outputTimeout is how long a blocked output can keep gpuprof from ending.
	outputTimeout = 30 * time.Second
)

// Recorder is one run of a command. Start, Record and Exit come in this order.
type Recorder struct {
	options   Options
	injectors map[tracing.Vendor]capture.Injector
	listener  *agent.Listener
	env       []string
	// unavailable says why, for each vendor whose GPUs no process is likely to use.
	unavailable []string

	command  *command
	header   tracing.Header
	schedule agent.Schedule
	merger   *session.Merger
	symbols  symbols.Files

	ending                   chan struct{} // closed when the agents are to finish
	guests                   sync.WaitGroup
	joined, recorded, failed atomic.Int64

	activity activity
	gaveUp   atomic.Int64 // when the wait for descendants ended, unless the duration ended it
	orphan   string       // a process without an agent that was still running then
}

// New checks the options and finds the agent. It starts nothing.
func New(o Options) (*Recorder, error) {
	source, err := AgentSource()
	if err != nil {
		return nil, err
	}
	path, err := source.Find(func() { o.Tell("building the agent, which happens once") })
	if err != nil {
		return nil, err
	}
	// If the agent does not load, a vendor's runtime skips it silently, or aborts the program.
	if _, err := loader.Open(path); err != nil {
		return nil, fmt.Errorf("the agent does not load: %w", err)
	}
	o.Request.Stacks = o.Stacks != hoststack.None
	r := &Recorder{options: o, injectors: injectors(), ending: make(chan struct{})}
	if err := r.prepare(path); err != nil {
		return nil, err
	}
	if r.listener, err = agent.Listen(source); err != nil {
		return nil, fmt.Errorf("listen for agents: %w", err)
	}
	r.env = append(r.env, r.listener.Env())
	return r, nil
}

// prepare leaves out a vendor that refuses the request, for example over a function in the filter that
// it lacks. A refusal is an error only if no other vendor is likely to have GPUs here.
func (r *Recorder) prepare(agentPath string) error {
	var refusals []error
	var relevant []error // the refusals of vendors whose GPUs may be here
	anyLikely := false
	for _, vendor := range slices.Sorted(maps.Keys(r.injectors)) {
		in, err := r.injectors[vendor].Prepare(r.options.Request, agentPath)
		if errors.Is(err, backend.ErrBusy) || errors.Is(err, backend.ErrPermission) {
			return err
		}
		if err != nil {
			refusals = append(refusals, err)
			if in.Unavailable == "" && !errors.Is(err, backend.ErrUnavailable) {
				relevant = append(relevant, err)
			}
			in = capture.Injection{Unavailable: err.Error()}
		}
		for _, notice := range in.Notices {
			r.options.Tell(notice)
		}
		if in.Unavailable == "" {
			anyLikely = true
		} else {
			r.unavailable = append(r.unavailable, in.Unavailable)
		}
		r.env = append(r.env, in.Env...)
	}
	switch {
	case anyLikely:
		for _, err := range relevant {
			r.options.Tell("one vendor's GPUs are left out: " + err.Error())
		}
		return nil
	case len(relevant) > 0:
		return errors.Join(relevant...)
	}
	return errors.Join(refusals...)
}

// Start starts the command, whose agents wait for Record.
func (r *Recorder) Start(cmd *exec.Cmd) (err error) {
	cmd.Env = append(cmd.Environ(), r.env...)
	r.command = &command{cmd: cmd, monitor: startMonitor(), exited: make(chan struct{})}
	o := r.options
	r.header = tracing.Header{
		Start: spool.Now() + int64(o.Delay), Wall: time.Now().Add(o.Delay), Filter: o.Request.Trace.String(),
	}
	r.schedule = agent.Schedule{From: r.header.Start, Until: math.MaxInt64, OnRequest: o.OnRequest}
	if o.Delay == 0 {
		r.schedule.From = 0
	}
	if o.Duration > 0 {
		r.schedule.Until = r.header.Start + int64(o.Duration)
	}
	return r.command.start()
}

// Record writes the trace, until the command and its descendants are done, the
// duration is over or the output fails. It gives progress the events and losses so far.
func (r *Recorder) Record(w io.Writer, progress func(tracing.Stats)) (Result, error) {
	r.merger = session.NewMerger(w, r.header)
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		r.accept()
	}()
	end := min(r.await(progress), r.schedule.Until)
	close(r.ending)
	_ = r.listener.Close() // later processes run without the agent
	<-accepting
	r.guests.Wait()

	stats, err := r.merger.Close(time.Duration(max(end-r.header.Start, 0)), r.explainEmpty(end),
		time.Now().Add(outputTimeout))
	return Result{stats, int(r.recorded.Load())}, err
}

// await returns the time at which the trace ends.
func (r *Recorder) await(progress func(tracing.Stats)) int64 {
	for ticks := time.Tick(progressPeriod); spool.Now() < r.schedule.Until; {
		select {
		case <-r.command.exited:
			return r.awaitDescendants()
		case <-ticks:
		}
		stats, err := r.merger.Progress()
		if err != nil {
			break
		}
		progress(stats)
	}
	return spool.Now()
}

func (r *Recorder) explainEmpty(end int64) []string {
	switch {
	case r.recorded.Load()+r.failed.Load() > 0:
		return nil
	case r.joined.Load() == 0 && r.orphan != "":
		return []string{"Nothing was recorded, as no process used a GPU: " + r.orphan + " was still running " +
			"in the background after the command ended. If that is to be recorded, make the command wait for it."}
	case r.joined.Load() == 0:
		why := "none initialised CUDA or HIP in that time, or else it ran without gpuprof's variables, " +
			"in another network namespace, or as a setuid program (sudo, env -i, " +
			"ssh and container runtimes do such things)"
		if len(r.unavailable) == len(r.injectors) {
			why = "none initialised CUDA or HIP"
		}
		return []string{
			"Nothing was recorded, as no process used a GPU: " +
				strings.Join(append([]string{why}, r.unavailable...), "; ") + ".",
		}
	case end < r.header.Start:
		return []string{"Nothing was recorded: the command ended before the delay did."}
	case r.options.OnRequest:
		return []string{
			"Nothing was recorded: no process called cudaProfilerStart or roctxProfilerResume in that time.",
		}
	case end == r.schedule.Until:
		return []string{"Nothing was recorded: the duration passed with no process ready to use a GPU."}
	}
	return []string{"Nothing was recorded: no process that used a GPU was still running when the delay ended."}
}

// Exit waits for the command and returns its exit status. If a signal killed it,
// the same one kills this process.
func (r *Recorder) Exit() int { return r.command.exit() }
