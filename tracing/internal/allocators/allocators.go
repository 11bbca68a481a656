// Package allocators follows the processes that allocate memory. It tells whose memory counts at the end of a
// recording, and whether some of their allocations or frees went unrecorded.
package allocators

import (
	"time"

	"github.com/gpuprof/gpuprof/internal/heap"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

// together is how far apart the processes of one job may end.
const together = int64(2 * time.Second)

// Set holds the processes of one recording that have allocated.
//
// A process's memory is gone once it has exited. But a leak shows in what a program held as it ended. So if all
// the processes have exited, the last ones keep their memory for the figures at the end. They are those that
// exited together with the very last, and after all the others had begun to allocate.
type Set struct {
	// OnRelease is called once with each exit that is not among the last. That can be long after Exit.
	OnRelease func(tracing.ProcessExit)

	processes map[uint32]*process
	// waiting has the exits that may be among the last, in the order in which they came.
	waiting []*tracing.ProcessExit
	// These are the latest times of a program's first allocation, of an exit, and of any allocation or free.
	lastBeginning, lastExit, lastChange int64
	// isLive says that the exits are Live.
	isLive bool
}

type process struct {
	firstAllocation, lastAllocation int64
	// exit is nil unless the process is known to have ended.
	exit *tracing.ProcessExit
}

// Len is the number of processes.
func (s *Set) Len() int { return len(s.processes) }

// Add takes an event of which heap.IsChange is true.
func (s *Set) Add(e *tracing.Event) {
	at := heap.TimeOf(e)
	s.lastChange = max(s.lastChange, at)
	if e.Operation != tracing.Allocate {
		return
	}
	p := s.processes[e.Process]
	switch {
	case p == nil:
		if s.processes == nil {
			s.processes = map[uint32]*process{}
		}
		p = &process{firstAllocation: at}
		s.processes[e.Process] = p
		s.begin(at)
	case p.exit != nil && at > p.exit.Time: // another program has the ID now
		p.exit = nil
		s.begin(at)
	}
	p.firstAllocation = min(p.firstAllocation, at)
	p.lastAllocation = max(p.lastAllocation, at)
}

// begin takes the time of a program's first allocation.
func (s *Set) begin(at int64) {
	s.lastBeginning = max(s.lastBeginning, at)
	s.releaseOldest()
}

// Exit takes an exit, after the events of its process.
func (s *Set) Exit(exit tracing.ProcessExit) {
	s.isLive = s.isLive || exit.Live
	p := s.processes[exit.Process]
	if p == nil || p.exit != nil {
		return // it has allocated nothing, or its exit is known already
	}
	if p.lastAllocation > exit.Time { // the events of the next program with this ID came first
		s.OnRelease(exit)
		return
	}
	p.exit = &exit
	s.lastExit = max(s.lastExit, exit.Time)
	s.waiting = append(s.waiting, &exit)
	s.releaseOldest()
}

func (s *Set) mayBeLast(exit *tracing.ProcessExit) bool {
	return !exit.Live && exit.Time >= s.lastBeginning && s.lastExit-exit.Time <= together
}

// releaseOldest lets go early of what Close would release, so that the blocks of old processes take no room.
func (s *Set) releaseOldest() {
	for len(s.waiting) > 0 && !s.mayBeLast(s.waiting[0]) {
		s.OnRelease(*s.waiting[0])
		s.waiting = s.waiting[1:]
	}
}

// Close returns the last exits, whose memory counts at the end, and releases the others.
func (s *Set) Close() (last []tracing.ProcessExit) {
	allExited := true
	for _, p := range s.processes {
		allExited = allExited && p.exit != nil
	}
	for _, exit := range s.waiting {
		if allExited && s.mayBeLast(exit) {
			last = append(last, *exit)
		} else {
			s.OnRelease(*exit)
		}
	}
	s.waiting = nil
	return last
}

// Notice tells of the bytes that went with the exits that are not among the last, since those may be the leak
// that a user looks for. It is empty if there are none, or if the recording is about running processes.
func (s *Set) Notice(released int64) string {
	if released == 0 || s.isLive {
		return ""
	}
	return "The memory at the end leaves out " + display.Bytes(uint64(released)) +
		" that earlier processes held as they exited."
}
