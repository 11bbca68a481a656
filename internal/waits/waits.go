// Package waits tells from a recording's calls how long threads waited for a GPU.
package waits

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/tracing"
)

// Filter selects the calls that can wait. Those that copy come with the domain copy.
// With no vendor, it names the calls of both.
func Filter(vendor tracing.Vendor) tracing.Filter {
	f := tracing.Filter{}.With(tracing.Copy)
	if vendor != tracing.CUDA {
		f = f.With(tracing.Runtime, "hip*Synchronize*", "hipFree")
	}
	if vendor != tracing.ROCm {
		f = f.With(tracing.Driver, "cu*Synchronize", "cuMemFree") // the runtime's calls go through these
	}
	return f
}

// Threshold is how long a call that only sometimes waits must take to count. One that does not wait
// takes a few microseconds.
const Threshold = 50 * time.Microsecond

// Note tells the reader of a profile what counts.
var Note = fmt.Sprintf("Waits are the calls that synchronise, and blocking copies. Asynchronous copies and frees "+
	"wait only at times, and count if the call took %v or more.", Threshold)

// manner says when a call waits.
type manner uint8

const (
	never manner = iota
	sometimes
	always
)

var (
	synchronizeCall = regexp.MustCompile(`^(?:cuda|cu|hip)(Device|Thread|Ctx|Stream|Event)Synchronize`)
	copyCall        = regexp.MustCompile(`^(cuda|cu|hip|hipDrv)Memcpy`)
	freeCalls       = []tracing.Operation{"cudaFree", "cuMemFree", "hipFree"}
	// operations has the operation of the domain sync for each call that synchronises.
	operations = map[string]tracing.Operation{
		"Device": tracing.WaitDevice, "Thread": tracing.WaitDevice, "Ctx": tracing.WaitDevice,
		"Stream": tracing.WaitStream, "Event": tracing.WaitEvent,
	}
)

// OperationOf returns the operation of the domain sync that a call of the runtime or the driver is, if any.
func OperationOf(call tracing.Operation) tracing.Operation {
	if strings.Contains(string(call), "StreamWaitEvent") {
		return tracing.StreamWaitEvent
	}
	// A recording's start asks about thousands of functions, and most need not meet the pattern.
	if !strings.Contains(string(call), "Synchronize") {
		return ""
	}
	if match := synchronizeCall.FindStringSubmatch(string(call)); match != nil {
		return operations[match[1]]
	}
	return ""
}

type function struct {
	manner manner
	record tracing.Operation
}

func describe(name tracing.Operation) function {
	if synchronizeCall.MatchString(string(name)) {
		return function{always, OperationOf(name)}
	}
	copies := copyCall.MatchString(string(name))
	switch {
	case copies && !strings.Contains(string(name), "Async"):
		return function{manner: always}
	case copies, slices.Contains(freeCalls, name):
		return function{manner: sometimes}
	}
	return function{}
}

// maxKept bounds each map of a Counter. A full one is emptied.
const maxKept = 1 << 14

type thread struct{ process, id uint32 }

type recordOf struct {
	process   uint32
	operation tracing.Operation
}

type span struct{ start, end int64 }

// Counter counts each wait once, though a recording may have the runtime's call, the driver's call within
// that, and the vendor's record of both. The zero Counter is ready for use.
type Counter struct {
	functions memo.Map[tracing.Operation, function]
	last      memo.Map[thread, span]
	// hasCalls marks the records that are not needed, as the calls behind them are recorded.
	hasCalls memo.Map[recordOf, bool]
}

// Add takes a recording's next event. It returns what that adds to the number of waits and to their time.
func (c *Counter) Add(e *tracing.Event) (count, nanoseconds int64) {
	length := max(e.End-e.Start, 0)
	switch e.Domain {
	case tracing.Runtime, tracing.Driver:
		return c.addCall(e, length)
	case tracing.Sync:
		waits := e.Operation == tracing.WaitDevice || e.Operation == tracing.WaitStream ||
			e.Operation == tracing.WaitEvent
		if waits && !c.hasCalls[recordOf{e.Process, e.Operation}] {
			return 1, length
		}
	}
	return 0, 0
}

func (c *Counter) addCall(e *tracing.Event, length int64) (count, nanoseconds int64) {
	f, ok := c.functions[e.Operation]
	if !ok {
		f = describe(e.Operation)
		c.functions.Put(e.Operation, f, maxKept)
	}
	if f.manner == never || f.manner == sometimes && length < int64(Threshold) || e.Flags&tracing.Captured != 0 {
		return 0, 0
	}
	if f.record != "" {
		c.hasCalls.Put(recordOf{e.Process, f.record}, true, maxKept)
	}
	caller := thread{e.Process, e.Thread}
	last := c.last[caller]
	shared := min(last.end, e.End) - max(last.start, e.Start)
	if shared <= 0 {
		c.last.Put(caller, span{e.Start, e.End}, maxKept)
		return 1, length
	}
	c.last.Put(caller, span{min(last.start, e.Start), max(last.end, e.End)}, maxKept)
	return 0, length - shared
}

// LossOf returns the losses that may be of waits. Work that was lost or never timed is none.
func LossOf(stats tracing.Stats) tracing.Loss {
	lost := tracing.Loss{Dropped: stats.Lost.Dropped, Unknown: stats.Lost.Unknown}
	for domain, d := range stats.Domains {
		if domain != tracing.Runtime && domain != tracing.Driver && domain != tracing.Sync {
			lost.Dropped -= min(d.Dropped, lost.Dropped)
		}
	}
	return lost
}
