package decoder

import (
	"sync"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/tracing"
)

// listener hands one recording's synchronous callbacks to Go.
type Listener struct {
	Release   *release.Release
	Selection tracing.Selection
	OnCall    func(tracing.Call)

	mu  sync.Mutex
	ids unwrapper
}

func (l *Listener) Hear(raw []byte, text string) {
	var c call
	c.read(raw)
	of := l.Release.Lookup(c.domain, c.id)
	if of == nil {
		return
	}
	t, _ := of.SelectedBy(l.Selection, false)
	heard := tracing.Call{
		Domain: t.Domain, Operation: t.Operation, Phase: of.Phase,
		Name: text, Time: c.time, Thread: c.thread, Result: c.result(of),
	}
	if of.Phase == "" {
		if heard.Phase = tracing.Enter; c.flags&wire.CallExit != 0 {
			heard.Phase = tracing.Exit
		}
		l.mu.Lock()
		heard.Correlation = uint64(l.ids.widen(c.correlation))
		l.mu.Unlock()
	}
	l.OnCall(heard)
}
