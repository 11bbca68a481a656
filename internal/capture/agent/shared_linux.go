package agent

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/capture/hoststack"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
)

const (
	controlSize = 4096
	planRoom    = 1 << 20
	// ringSize is as for a recording within a process.
	ringSize = 8 << 20
	// The kernel sets this bit in a robust mutex whose thread has died.
	ownerDied = 1 << 30
)

// control is struct gpuprof_control.
type control struct {
	alive                              atomic.Uint32
	_                                  [60]byte
	from, until                        atomic.Int64
	heartbeat, onRequest, onDemand     atomic.Uint64
	planNumber, planSize, planChecksum atomic.Uint64
	done, unanswered, applied          atomic.Uint64
	failureSize                        atomic.Uint64
	failure                            [128]byte
}

// Schedule says when an agent may record. It does so only while it also has a plan: see Shared.Start.
type Schedule struct {
	// From and Until are on the recording's clock.
	From, Until int64
	// OnRequest says to record only while the program asks for it too.
	OnRequest bool
	// OnDemand says that gpuprof will start and stop recordings as it goes. The agent then outlives
	// a start that fails, and waits for the next plan.
	OnDemand bool
}

// Shared is the memory that gpuprof shares with one agent. It has no name in any
// file system, and goes when both have unmapped it. The other process can write
// anything to it at any time.
type Shared struct {
	Ring    *spool.Ring
	memory  []byte
	control *control
	// planNumber is not read back from the memory.
	planNumber uint64
}

// Share answers a Join, and has the agent map the memory that it will share with gpuprof.
func (c *Conn) Share(schedule Schedule) (*Shared, error) {
	file, err := unix.MemfdCreate("gpuprof-spool", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("create its spool: %w", err)
	}
	defer unix.Close(file) //nolint:errcheck // the mapping has the data
	s, err := newShared(file)
	if err != nil {
		return nil, fmt.Errorf("make room for its spool: %w", err)
	}
	s.control.from.Store(schedule.From)
	s.control.until.Store(schedule.Until)
	if schedule.OnRequest {
		s.control.onRequest.Store(1)
	}
	if schedule.OnDemand {
		s.control.onDemand.Store(1)
	}
	c.answer(true, unix.UnixRights(file))
	if err := c.do("map", "map its spool"); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// A mapped file that shrinks or runs out of room raises SIGBUS, so this one is
// allocated whole and sealed.
func newShared(file int) (*Shared, error) {
	size := controlSize + spool.Size(ringSize) + planRoom
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fallocate(file, 0, 0, int64(size))
	}
	if err == nil {
		err = unix.Fchmod(file, 0o600)
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(file), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		return nil, err
	}
	memory, err := unix.Mmap(file, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	ring := spool.Over(memory[controlSize : size-planRoom])
	return &Shared{Ring: ring, memory: memory, control: (*control)(unsafe.Pointer(&memory[0]))}, nil
}

// Start has the agent record with a plan from capture.Served, whenever its schedule allows. If it is
// recording already, that recording goes on with the new plan, and neither plan may use the GPU's hardware.
// An agent takes a plan that was given before Run at once, and a later one within a tenth of a second,
// unless yet another has replaced it.
//
// Start, Stop and Applied are for one goroutine at a time.
func (s *Shared) Start(plan []byte) error {
	if len(plan) > planRoom {
		return fmt.Errorf("its plan takes %d bytes, and there is room for %d", len(plan), planRoom)
	}
	s.setPlan(plan)
	return nil
}

// Stop has the agent end its recording, and wait for the next Start.
func (s *Shared) Stop() { s.setPlan(nil) }

// The agent may be copying the last plan meanwhile. It then finds the checksum wrong, and tries again.
func (s *Shared) setPlan(plan []byte) {
	s.planNumber++
	hash := fnv.New64a()
	hash.Write(plan)
	copy(s.memory[len(s.memory)-planRoom:], plan)
	s.control.planSize.Store(uint64(len(plan)))
	s.control.planChecksum.Store(hash.Sum64() ^ s.planNumber)
	s.control.planNumber.Store(s.planNumber)
}

// Applied reports whether the agent has acted on the last Start or Stop. By then a stopped recording
// has its last record in the spool, and a plan, if the schedule allows it, is in force or has its Failure.
func (s *Shared) Applied() bool { return s.control.applied.Load() == s.planNumber }

// TakeStacks has the agent give each launch a stack, in the recordings whose requests ask for stacks. It
// comes after Share, and before a backend serves the agent.
func (c *Conn) TakeStacks(mode hoststack.Mode) error {
	return c.do("stacks", "make room for its stacks", le.AppendUint32(nil, uint32(mode)))
}

// Run ends a Join. From then on the agent follows its schedule and its plan.
func (c *Conn) Run() error { return c.do("run", "start a thread in it") }

// do runs an operation whose reply is an errno.
func (c *Conn) do(operation, what string, parts ...[]byte) error {
	reply, err := c.Call(operation, parts...)
	if err == nil && len(reply) == 4 && le.Uint32(reply) != 0 {
		err = fmt.Errorf("%s: %w: raise the process's limits", what, syscall.Errno(le.Uint32(reply)))
	}
	return err
}

// Over reports whether the agent has finished, or its process has died or become
// another program. It also tells the agent that gpuprof is still there.
func (s *Shared) Over() bool {
	s.control.heartbeat.Add(1)
	return s.control.done.Load() != 0 || s.control.alive.Load()&ownerDied != 0
}

// Exited reports whether the process is exiting, has died or has become another program. It is false if
// the agent may have finished for another reason, such as End, since the process may then run on.
func (s *Shared) Exited(now int64) bool {
	c := s.control
	if c.alive.Load()&ownerDied != 0 {
		return true
	}
	gaveUp := c.onDemand.Load() == 0 && c.failureSize.Load() != 0
	return c.done.Load() != 0 && !gaveUp && now < int64(c.until.Load())
}

// Overwritten reports whether a schedule on demand, which nothing else changes before End, has had a stray write.
func (s *Shared) Overwritten() bool {
	return s.control.onDemand.Load() != 1 || s.control.until.Load() != math.MaxInt64
}

// End asks the agent to finish, which it notices within a tenth of a second.
func (s *Shared) End() { s.control.until.Store(0) }

// Failure is why the collector could not take the last plan that it tried, for capture.FailureIn.
func (s *Shared) Failure() []byte {
	failure := s.control.failure
	return failure[:min(s.control.failureSize.Load(), uint64(len(failure)))]
}

// Unanswered reports whether the agent skipped a kernel because its Choose got no answer.
func (s *Shared) Unanswered() bool { return s.control.unanswered.Load() != 0 }

// Close unmaps the memory, and with it the Ring.
func (s *Shared) Close() error { return unix.Munmap(s.memory) }
