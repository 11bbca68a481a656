//go:build rocm && linux && cgo

package collector

// #include "collector.h"
import "C"

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

// userCallbacks is the users' code that a run calls on the program's threads.
type userCallbacks struct {
	library   *library.Library
	listeners []capture.Listener
	// calls has the filter of each listener, resolved.
	calls  []tracing.Selection
	traces threadtrace.Plan
	// counts is nil without counters.
	counts func(symbol string) bool
}

var current atomic.Pointer[userCallbacks]

//export gpuprofRocprofListen
func gpuprofRocprofListen(raw *C.struct_roc_call, text *C.char) {
	if u := current.Load(); u != nil {
		c := decoder.Call{Call: *(*wire.Call)(unsafe.Pointer(raw))}
		u.notify(&c, C.GoString(text))
	}
}

//export gpuprofRocprofChoose
func gpuprofRocprofChoose(kernel *C.char, agent, dispatch C.uint64_t) C.bool {
	u := current.Load()
	return C.bool(u != nil && u.choose(C.GoString(kernel), uint64(agent), uint64(dispatch)))
}

var phases = [...]tracing.Phase{tracing.Instant, tracing.Enter, tracing.Exit, tracing.Instant}

// notify hands a synchronous callback to the listeners that select it.
func (u *userCallbacks) notify(c *decoder.Call, text string) {
	kinds := u.library.Release.Kinds
	i := slices.IndexFunc(kinds, func(k *release.Kind) bool { return !k.Buffered && k.ID == int(c.Kind) })
	if i < 0 || int(c.Operation) >= len(kinds[i].Operations) {
		return
	}
	o := &kinds[i].Operations[c.Operation]
	call := tracing.Call{Name: text, Time: c.Time, Correlation: c.Correlation, Thread: c.Thread}
	if c.Phase() == rocprof.CallbackPhaseExit {
		call.Result = c.Result(o)
	}
	for i, l := range u.listeners {
		tellOf(o, phases[c.Phase()], u.calls[i], func(t capture.Topic, phase tracing.Phase) {
			call.Domain, call.Operation, call.Phase = t.Domain, t.Operation, phase
			l.OnCall(call)
		})
	}
}

// tellOf tells of one phase of an operation, under each name by which calls selects it.
func tellOf(o *release.Operation, phase tracing.Phase, calls tracing.Selection,
	tell func(capture.Topic, tracing.Phase)) {
	switch t := o.Neutral; t.Domain {
	case tracing.Runtime, tracing.Driver:
		if isListenedTo(o, calls) {
			tell(t, phase)
		}
		return
	case tracing.Module:
		if phase == tracing.Exit {
			t.Operation = tracing.Unload
		}
		if t.In(calls) {
			tell(t, tracing.Instant)
		}
	case tracing.Marker:
		switch {
		case phase != tracing.Enter || !t.In(calls):
		case t.Operation == tracing.Mark:
			tell(t, tracing.Instant)
		case o.Text:
			tell(t, tracing.Enter)
		default:
			tell(t, tracing.Exit)
		}
	case tracing.Memory:
		if t.In(calls) {
			tell(t, phase)
		}
	}
	if o.Native.In(calls) {
		tell(o.Native, phase)
	}
}

// choose reports whether to trace a dispatch, or to count its kernel.
func (u *userCallbacks) choose(symbol string, agent, id uint64) bool {
	if u.counts != nil {
		return u.counts(release.KernelName(symbol))
	}
	d := tracing.Dispatch{Kernel: release.KernelName(symbol), ID: id}
	for _, g := range u.library.GPUs {
		if g.Agent == agent {
			d.Device = g.Ordinal
		}
	}
	return len(u.traces.Services) > 0 && (u.traces.Kernel == nil || u.traces.Kernel(d.Kernel)) &&
		(u.traces.Choose == nil || u.traces.Choose(d))
}
