package profiler

import (
	"io"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture/session"
)

// The Profiler of a group is how gpuprof serve gets the handler and the metrics for other processes. It has
// no backend or hub, and so only what those two packages use works.
func init() {
	session.ProfilerOf = func(g *session.Group) any { return &Profiler{group: g} }
}

// running is a recording of this process, or of a group.
type running interface {
	io.WriterTo
	WriteLast(io.Writer, time.Duration) (int64, error)
	Lag() time.Duration
	Stop() (Stats, error)
}

func (p *Profiler) start(o session.Options) (running, error) {
	if p.group != nil {
		return p.group.Start(o)
	}
	return p.hub.Start(o)
}

// heap returns nil while allocations are not being recorded.
func (p *Profiler) heap() *session.Heap {
	if p.group != nil {
		return p.group.Heap()
	}
	return p.hub.Heap()
}
