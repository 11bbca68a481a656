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
	// work has the domains of GPU work whose launches it hears of.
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

// Hear takes a struct call, and the name of its kernel or marker.
func (l *Listeners) Hear(raw []byte, text string) {
	set := l.current.Load()
	if set == nil {
		return
	}
	var c call
	c.read(raw)
	of := set.release.Lookup(c.domain, c.id)
	if of == nil {
		return
	}
	heard := tracing.Call{Phase: of.Phase, Name: text, Time: c.time, Thread: c.thread, Result: c.result(of)}
	if of.Phase == "" {
		heard.Phase = tracing.Enter
		if c.flags&wire.CallExit != 0 {
			heard.Phase = tracing.Exit
		}
		l.mu.Lock()
		heard.Correlation = uint64(l.ids.widen(c.correlation))
		l.mu.Unlock()
	}
	for _, one := range set.listeners {
		name, selected := of.SelectedBy(one.calls, false)
		if selected || c.flags&wire.CallLaunch != 0 && of.LaunchesAny(one.work) {
			heard.Domain, heard.Operation = name.Domain, name.Operation
			one.onCall(heard)
		}
	}
}
