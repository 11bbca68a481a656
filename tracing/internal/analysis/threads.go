package analysis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	maxThreads   = 1000
	otherThreads = "(other threads)"
)

// ThreadWork sums up the work that one thread launched with no origin.
type ThreadWork struct {
	// Name describes the thread to a person.
	Name       string `json:"name"`
	ThreadID   uint32 `json:"thread_id,omitempty"`
	ThreadName string `json:"thread_name,omitempty"`
	// Total is the time of the kernels, copies and memsets together.
	Total      time.Duration `json:"total_ns"`
	Kernels    uint64        `json:"kernels"`
	KernelTime time.Duration `json:"kernel_ns"`
	Copies     uint64        `json:"copies"`
	Memsets    uint64        `json:"memsets"`
}

// threadSums adds up the work that has no origin, by the thread that launched it.
type threadSums struct {
	// byThread has the threads beyond maxThreads under the zero Thread.
	byThread map[tracing.Thread]*ThreadWork
	// last is the origin of the latest work that counted, and lastSum is its thread's sum.
	last    *tracing.Origin
	lastSum *ThreadWork
	// hasOrigins says that some other work has a stack, a region or a label.
	hasOrigins bool
}

// add takes a kernel, a copy or a memset.
func (s *threadSums) add(e *tracing.Event) {
	if e.Origin == nil {
		return
	}
	// A graph's work has the regions of its capture, whichever thread replays it.
	if e.Origin.Thread == (tracing.Thread{}) || e.Capture != nil && len(e.Capture.Regions) > 0 {
		s.hasOrigins = true
		return
	}
	if e.Origin != s.last {
		s.last, s.lastSum = e.Origin, s.of(e.Origin.Thread)
	}
	sum, took := s.lastSum, elapsed(e)
	sum.Total += took
	switch e.Domain {
	case tracing.Kernel:
		sum.Kernels++
		sum.KernelTime += took
	case tracing.Copy:
		sum.Copies++
	default:
		sum.Memsets++
	}
}

func (s *threadSums) of(t tracing.Thread) *ThreadWork {
	if s.byThread[t] == nil && len(s.byThread) >= maxThreads {
		t = tracing.Thread{}
	}
	sum := s.byThread[t]
	if sum == nil {
		sum = &ThreadWork{Name: otherThreads}
		if t != (tracing.Thread{}) {
			sum = &ThreadWork{Name: names.Thread(t), ThreadID: t.ID, ThreadName: t.Name}
		}
		s.byThread[t] = sum
	}
	return sum
}

// sorted returns copies of the sums, longest first.
func (s *threadSums) sorted() []ThreadWork {
	list := make([]ThreadWork, 0, len(s.byThread))
	for _, sum := range s.byThread {
		list = append(list, *sum)
	}
	slices.SortFunc(list, func(a, b ThreadWork) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), strings.Compare(a.Name, b.Name))
	})
	return list
}

// ShowsNoOrigin reports whether a person should be shown NoOrigin. If the program has no origins at
// all, only the report by region shows it.
func (r *Report) ShowsNoOrigin() bool {
	return len(r.NoOrigin) > 0 && r.By != ByLine && (r.hasOrigins || r.By == ByRegion)
}
