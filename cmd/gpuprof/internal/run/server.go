//go:build (cupti || rocm) && linux && cgo

package run

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"os/exec"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/agent"
	"github.com/gpuprof/gpuprof/internal/capture/hoststack"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/waits"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// watchPeriod is how soon a Server notices that a process has ended.
	watchPeriod = 50 * time.Millisecond
	// retryPeriod is how often a process is asked again for the recordings that it could not begin.
	retryPeriod = 5 * time.Second
)

// Server is one run of a command whose processes are recorded on demand. Start, Wait, Close and
// Exit come in this order.
type Server struct {
	launcher
	group session.Group
	// latest has, by process ID, the *remote that joined last and has not left.
	latest sync.Map
}

// NewServer finds the agent, and starts nothing. Of the options it takes only Tell, Stacks, and the
// request's filter. Processes reserve that filter, and all that the heap and block profiles need.
func NewServer(o Options) (*Server, error) {
	s := new(Server)
	s.options = o
	if err := s.open(o, s.reservation); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) reservation(vendor tracing.Vendor) capture.Request {
	all := []tracing.Filter{s.options.Request.Trace, waits.Filter(vendor), session.HeapFilter()}
	return capture.Request{Trace: session.Unite(all), Stacks: s.options.Stacks != hoststack.None}
}

// Profiler records all the command's processes. It serves only packages gpuhttp and gpuprom, and a
// flight recorder. A recording that begins before Start misses nothing.
func (s *Server) Profiler() *profiler.Profiler {
	return session.ProfilerOf(&s.group).(*profiler.Profiler)
}

// Start starts the command.
func (s *Server) Start(cmd *exec.Cmd) error {
	s.setCommand(cmd)
	if err := s.command.start(); err != nil {
		return err
	}
	s.guests.Go(func() { s.accept(s.admit) })
	return nil
}

// Wait returns when the command has ended.
func (s *Server) Wait() (succeeded bool) {
	<-s.command.exited
	state := s.command.cmd.ProcessState
	return state != nil && state.Success()
}

// Close ends the agents of the processes that are left. Running recordings get all that those have recorded.
func (s *Server) Close() { s.endAgents() }

// admit serves one connection, and keeps its process in the group for as long as that lives.
func (s *Server) admit(conn *net.UnixConn) {
	var r *remote
	s.handshake(conn, func(c *agent.Conn) {
		if c.Purpose == agent.Join {
			r = s.join(c)
		}
	})
	if r == nil {
		return
	}
	defer s.latest.CompareAndDelete(r.member.ID, r)
	s.watch(r)
	if !r.isDamaged() {
		r.close()
		return
	}
	// The process stays a member, so that each recording says what it lacks.
	m := &session.Member{Name: r.member.Name, ID: r.member.ID}
	lost := &remote{member: m, status: r.status, refusal: errDamaged, left: make(chan struct{})}
	s.group.Join(m, lost, func() {})
	r.close()
	s.watch(lost)
	lost.close()
}

// watch returns when there is no more to record of a process.
func (s *Server) watch(r *remote) {
	ticks, retries := time.Tick(watchPeriod), time.Tick(retryPeriod)
	for now := spool.Now(); !r.hasEnded() && !r.isDamaged(); now = spool.Now() {
		r.exit.noteAlive(now)
		select {
		case <-ticks:
		case <-retries:
			if r.refusal == nil {
				r.member.Retry()
			}
		case <-s.ending:
			return
		}
	}
}

// join makes a process a member even if it cannot be recorded, so that each recording says so.
func (s *Server) join(c *agent.Conn) *remote {
	m := &session.Member{Name: processName(c.Program, c.Process), ID: c.Process, Vendor: tracing.Vendor(c.Subject)}
	r := &remote{member: m, joining: c, left: make(chan struct{})}
	r.status, _ = readStatus(int(c.Process))
	if err := s.ready(c, r); err != nil {
		r.refusal = fmt.Errorf("the agent could not start: %w", cmp.Or(c.Err(), err))
	}
	// After exec, the earlier program must leave first. Otherwise its memory would count as this one's.
	if earlier, ok := s.latest.Load(m.ID); ok {
		earlier.(*remote).awaitLeavingIfEnded()
	}
	s.group.Join(m, r, r.finishJoining)
	s.latest.Store(m.ID, r)
	if r.refusal != nil {
		s.options.Tell(fmt.Sprintf("%s cannot be profiled, as %v", m.Name, r.refusal))
	}
	return r
}

// ready does all that needs the process's help, but for starting the agent's thread.
func (s *Server) ready(c *agent.Conn, r *remote) (err error) {
	m := r.member
	in := s.injectors[m.Vendor]
	if c.Stale || in == nil {
		return errStale
	}
	shared, err := c.Share(agent.Schedule{Until: math.MaxInt64, OnDemand: true})
	if err != nil {
		return err
	}
	m.Rank, m.HasRank = rankOf(c.Getenv)
	if isGoProgram(c.Process) {
		m.Notices = append(m.Notices, goProgramNotice)
	}
	if s.options.Stacks != hoststack.None {
		r.stacks = hoststack.NewTable(c.Process, &s.symbols, m.SetAside)
		err = c.TakeStacks(s.options.Stacks)
	}
	if err == nil {
		guest := capture.Guest{Agent: c, ID: c.Process, Program: c.Program, OnDemand: true}
		r.served, _, err = in.Serve(guest, s.reservation(m.Vendor))
	}
	if err != nil {
		return errors.Join(err, shared.Close())
	}
	r.shared = shared
	r.exit.shared, r.exit.aliveAt = shared, spool.Now()
	m.Exited = r.exit.check
	return nil
}
