package agent

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/capture/spool"
)

const (
	controlSize = 4096
	// ringSize is as for a recording within a process.
	ringSize = 8 << 20
	// The kernel sets this bit in a robust mutex whose thread has died.
	ownerDied = 1 << 30
)

// control is struct gpuprof_control.
type control struct {
	alive                atomic.Uint32
	_                    [60]byte
	from, until          atomic.Int64
	heartbeat, onRequest atomic.Uint64
	done, failureSize    atomic.Uint64
	failure              [128]byte
	unanswered           atomic.Uint64
}

// Schedule says when an agent records.
type Schedule struct {
	// From and Until are on the recording's clock.
	From, Until int64
	// OnRequest says to record only while the program asks for it too.
	OnRequest bool
}

// Shared is the memory that gpuprof shares with one agent. It has no name in any
// file system, and goes when both have let go of it. Its other process can write
// anything to it at any time.
type Shared struct {
	Ring    *spool.Ring
	memory  []byte
	control *control
}

// Share answers a Join with the agent's memory.
func (c *Caller) Share(schedule Schedule) (*Shared, error) {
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
	c.answer(true, unix.UnixRights(file))
	if err := c.do("map", "map its spool"); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// A mapped file that shrinks or runs out of room raises SIGBUS, so this one is
// allocated whole and sealed.
func newShared(file int) (*Shared, error) {
	size := controlSize + spool.Size(ringSize)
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
	return &Shared{Ring: spool.Over(memory[controlSize:]), memory: memory,
		control: (*control)(unsafe.Pointer(&memory[0]))}, nil
}

// Run ends a Join: the agent goes on by its schedule.
func (c *Caller) Run() error { return c.do("run", "start a thread in it") }

// do runs an operation whose reply is an errno.
func (c *Caller) do(operation, what string) error {
	reply, err := c.Call(operation)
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

// End asks the agent to finish, which it notices within a tenth of a second.
func (s *Shared) End() { s.control.until.Store(0) }

// Failure is why the collector could not start, for capture.FailureIn.
func (s *Shared) Failure() []byte {
	failure := s.control.failure
	return failure[:min(s.control.failureSize.Load(), uint64(len(failure)))]
}

// Unanswered reports whether the agent passed a kernel over, for want of an answer to Choose.
func (s *Shared) Unanswered() bool { return s.control.unanswered.Load() != 0 }

// Close lets go of the memory, and so of the Ring.
func (s *Shared) Close() error { return unix.Munmap(s.memory) }
