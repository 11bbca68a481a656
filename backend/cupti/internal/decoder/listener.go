package decoder

import (
	"sync"
	"sync/atomic"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// Listeners hands a run's synchronous callbacks to those that select them. It is safe for concurrent use.
type Listeners struct {
	current atomic.Pointer[listenerSet]

	mu  sync.Mutex
	ids unwrapper
}

type listenerSet struct {
	release   *release.Release
	listeners []listener
}

type listener struct {
	calls tracing.Selection
	// work has the domains of GPU work whose launches it is told of.
	work   map[tracing.Domain]bool
	onCall func(tracing.Call)
}

// Set replaces the listeners. Calls has the filter of each, resolved.
func (l *Listeners) Set(r *release.Release, listeners []capture.Listener, calls []tracing.Selection) {
	set := &listenerSet{release: r}
	for i := range listeners {
		set.listeners = append(set.listeners, listener{calls[i], r.LaunchedWork(calls[i]), listeners[i].OnCall})
	}
	l.current.Store(set)
}

// Reset comes between runs.
func (l *Listeners) Reset() {
	l.current.Store(nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ids = unwrapper{}
}

// Notify passes a call, with the name of its kernel or marker, to the listeners that select it.
func (l *Listeners) Notify(c *wire.Call, text string) {
	set := l.current.Load()
	if set == nil {
		return
	}
	of := set.release.Lookup(c.Domain, c.ID)
	if of == nil {
		return
	}
	call := tracing.Call{Phase: of.Phase, Name: text, Time: int64(c.Time), Thread: c.Thread, Result: resultOf(c, of)}
	if of.Phase == "" {
		call.Phase = tracing.Enter
		if c.Flags&wire.CallExit != 0 {
			call.Phase = tracing.Exit
		}
		l.mu.Lock()
		call.Correlation = uint64(l.ids.widen(c.Correlation))
		l.mu.Unlock()
	}
	for _, one := range set.listeners {
		name, selected := of.SelectedBy(one.calls, false)
		if selected || c.Flags&wire.CallLaunch != 0 && of.LaunchesAny(one.work) {
			call.Domain, call.Operation = name.Domain, name.Operation
			one.onCall(call)
		}
	}
}
