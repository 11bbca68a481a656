//go:build (cupti || rocm) && linux && cgo

package run

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/agent"
	"github.com/gpuprof/gpuprof/internal/capture/hoststack"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// startPatience is longer than an agent takes to set the vendor's library up, on a busy machine.
	startPatience = 15 * time.Second
	// shortPatience is for an agent that has been late before. It looks for a plan ten times a second.
	shortPatience = 300 * time.Millisecond
)

var (
	errSilent  = capture.Errorf(backend.ErrUnavailable, "%w", session.ErrSilent)
	errDamaged = capture.Errorf(backend.ErrUnavailable, "its spool was damaged, perhaps by a stray write")
)

// remote is the capture.Collector of another process, whose agent takes its plans through shared memory.
type remote struct {
	member *session.Member
	status processStatus
	// joining is the agent's connection, until its thread has been started.
	joining *agent.Conn
	// refusal says why the process can never be recorded. Without one, it has all below.
	refusal error

	shared *agent.Shared
	served capture.Served
	stacks *hoststack.Table // nil if it takes none
	// unreadable says that a decoder has failed.
	unreadable atomic.Bool
	exit       exitWatch

	// closing is held while close runs, and left is closed at its end.
	closing sync.Mutex
	left    chan struct{}
}

// finishJoining starts the agent's thread, unless a recording has done that already.
func (r *remote) finishJoining() {
	c := r.joining
	r.joining = nil
	if c == nil || r.refusal != nil {
		return
	}
	if err := c.Run(); err != nil {
		r.refusal = fmt.Errorf("the agent could not start: %w", err)
	}
}

func (r *remote) hasEnded() bool {
	if r.refusal == nil {
		return r.shared.Over()
	}
	now, ok := readStatus(int(r.member.ID))
	return !ok || now.ended || now.started != r.status.started
}

func (r *remote) isDamaged() bool {
	return r.refusal == nil && (r.unreadable.Load() || r.shared.Overwritten())
}

// close ends the agent, and takes the process out of its group.
func (r *remote) close() {
	r.closing.Lock()
	defer r.closing.Unlock()
	defer close(r.left)
	r.exit.stop() // after End, an agent that has finished tells nothing of its process
	if r.refusal == nil {
		r.shared.End()
		for deadline := time.Now().Add(stopPatience); !r.shared.Over() && time.Now().Before(deadline); {
			time.Sleep(pollPeriod)
		}
	}
	r.member.Leave()
	if r.shared != nil {
		_ = r.shared.Close() // it was mapped
	}
}

// awaitLeavingIfEnded waits for close if the program has ended. It is for any goroutine.
func (r *remote) awaitLeavingIfEnded() {
	r.closing.Lock()
	ended := r.hasLeft() || r.hasEnded() // after close, hasEnded would read unmapped memory
	r.closing.Unlock()
	if ended {
		<-r.left
	}
}

func (r *remote) hasLeft() bool {
	select {
	case <-r.left:
		return true
	default:
		return false
	}
}

// await waits until the agent has acted on its last plan.
func (r *remote) await(patience time.Duration) error {
	for began := time.Now(); !r.shared.Applied(); time.Sleep(pollPeriod) {
		if r.shared.Over() {
			return session.ErrEnded
		}
		waited := time.Since(began)
		if waited > patience || waited > shortPatience && r.isSuspended() {
			return errSilent
		}
	}
	return nil
}

func (r *remote) isSuspended() bool {
	now, _ := readStatus(int(r.member.ID)) // without /proc, only patience ends a wait
	return now.stopped
}

// Check is part of capture.Collector.
func (r *remote) Check(request capture.Request) (capture.View, error) {
	if r.refusal != nil {
		return capture.View{}, r.refusal
	}
	// The records of a run that was given up must not come after the next one's start.
	if err := r.await(shortPatience); err != nil {
		return capture.View{}, err
	}
	view, err := r.served.View(request)
	view.Add(capture.Topic{Domain: tracing.HostSample, Operation: tracing.ReadStack}, capture.Rule{All: request.Stacks})
	return view, err
}

// Watch is part of capture.Collector.
func (*remote) Watch(capture.Watch) (bool, error) { return false, nil }

// Start is part of capture.Collector.
func (r *remote) Start(request capture.Request) error {
	request.Describe = true
	err := r.Update(request)
	if err != nil {
		r.shared.Stop() // in case the agent wakes up later
	}
	return err
}

// Update is part of capture.Collector.
func (r *remote) Update(request capture.Request) error {
	request.Stacks = request.Stacks && r.stacks != nil
	plan, err := r.served.Plan(request)
	if err != nil {
		return err
	}
	patience := startPatience
	if !r.shared.Applied() {
		patience = shortPatience
	}
	if err := r.shared.Start(plan); err != nil {
		return err
	}
	r.finishJoining() // an agent takes its first plan before the process can launch
	if r.refusal != nil {
		return r.refusal
	}
	if err := r.await(patience); err != nil {
		return err
	}
	if f, failed := capture.FailureIn(r.shared.Failure()); failed {
		return r.served.Explain(f)
	}
	return nil
}

// Stop is part of capture.Collector. The agent has its own limit on the wait for the GPU.
func (r *remote) Stop(time.Duration) {
	r.shared.Stop()
	_ = r.await(stopPatience) // the decoder tells if the last record is missing
}

// Spool is part of capture.Collector.
func (r *remote) Spool() *spool.Ring { return r.shared.Ring }

// NewDecoder is part of capture.Collector.
func (r *remote) NewDecoder(o capture.Observer, failure error) capture.Decoder {
	if failure != nil {
		r.unreadable.Store(true)
	}
	d := r.served.NewDecoder(o)
	if user, ok := d.(hoststack.User); ok && r.stacks != nil {
		user.UseStacks(r.stacks)
	}
	return d
}
