//go:build (cupti || rocm) && linux && cgo

package run

import (
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

// beginInterval adds the interval of the current recording to the batch, once that has begun.
func (g *guest) beginInterval() {
	header, open := g.decoder.Header()
	if !open || g.interval != nil {
		return
	}
	g.interval = &tracing.Interval{Process: g.process, Start: min(header.Start, spool.Now()), End: tracing.Ongoing}
	if g.atOnce && g.recordings == 0 {
		// The process had no GPU runtime until now, so it is known to have done nothing before.
		g.interval.Start, g.interval.Initial = g.traceStart, true
	}
	g.batch.Intervals = append(g.batch.Intervals, *g.interval)
}

// endInterval adds the end of the current recording to the batch. The interval lasts until
// the work that was launched in it has finished. That of a process which cannot pause
// stays ongoing, because a process that has exited is known to be idle.
func (g *guest) endInterval(stats tracing.Stats) {
	interval := *g.interval
	g.interval = nil
	if !g.canPause && !g.damaged {
		return
	}
	header, _ := g.decoder.Header()
	closed := min(header.Start+int64(stats.Duration), spool.Now())
	interval.End = max(interval.Start, closed, g.lastUse)
	g.batch.Intervals = append(g.batch.Intervals, interval)
}
