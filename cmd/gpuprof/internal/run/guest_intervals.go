//go:build (cupti || rocm) && linux && cgo

package run

import (
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

// beginInterval adds the interval of the current recording to the batch, unless that has been sent.
func (g *guest) beginInterval(b *tracing.Batch, header tracing.Header) {
	if g.interval != nil {
		return
	}
	g.interval = &tracing.Interval{Process: g.process, Start: min(header.Start, spool.Now()), End: tracing.Ongoing}
	if g.atOnce && g.recordings == 0 {
		// The process had no GPU runtime until now, so it is known to have done nothing before.
		g.interval.Start, g.interval.Initial = g.traceStart, true
	}
	b.Intervals = append(b.Intervals, *g.interval)
}

// endInterval adds the end of the current recording to the batch. The interval lasts until
// the work that was launched in it has finished. That of a process which cannot pause
// stays ongoing, because a process that has exited is known to be idle.
func (g *guest) endInterval(b *tracing.Batch, closed int64) {
	interval := *g.interval
	g.interval = nil
	if !g.canPause && !g.damaged {
		return
	}
	interval.End = max(interval.Start, min(closed, spool.Now()), g.lastUse)
	b.Intervals = append(b.Intervals, interval)
}
