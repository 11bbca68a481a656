//go:build (cupti || rocm) && linux && cgo

package run

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/agent"
	"github.com/gpuprof/gpuprof/internal/capture/hoststack"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/capture/symbols"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// stopPatience is longer than an agent takes to stop.
	stopPatience = 4 * time.Second
	// lastReads is how many milliseconds a thread gets to commit its last record.
	lastReads = 50
)

// guest reads one agent's spool, on one goroutine.
type guest struct {
	shared *agent.Shared
	served capture.Served
	source *session.Source
	atOnce bool // the agent was to start as it joined

	activity *activity
	gaveUp   *atomic.Int64 // the Recorder's
	lastUse  int64         // when the process last used a GPU
	aliveAt  int64         // when it was last known to be running
	leftAt   int64         // when the recorder gave up waiting for it, if it was alive then
	// hasLaunched says that the process has got past starting its GPU runtime.
	hasLaunched bool
	// These count the work without GPU times, in the recordings that had ended by now and by leftAt.
	untimed, untimedWhenLeft uint64

	// canPause says that the program starts and stops its recordings, and damaged that its spool could not be read.
	canPause, damaged bool
	traceStart        int64
	// interval is that of the current recording, once it has been sent.
	interval *tracing.Interval

	process uint32
	rank    uint32
	hasRank bool
	isGo    bool

	unfinished *unfinishedWork // the Recorder's
	answered   int64           // the last interrupt that tellIfStuck has acted on
	described  tracing.Process

	symbols *symbols.Files // the Recorder's
	stacks  *hoststack.Table

	reader *session.Reader
	// drainedAt is when the reading of the spool that is going on began.
	drainedAt  int64
	recordings int
}

// read returns why the collector could not start, if it could not.
func (g *guest) read(ending <-chan struct{}) error {
	defer g.source.Close()
	defer g.shared.Close() //nolint:errcheck // it was mapped
	g.stacks = hoststack.NewTable(g.process, g.symbols, func() bool { return g.reader.SetAside(g.shared.Ring) })
	g.reader = session.NewReader(g.newDecoder, g)
	g.reader.Untrusted = true
	// One process's spool must not cost the others their trace, nor the command its parent.
	if err := session.Guard("the reader", func() error { return g.follow(ending) }); err != nil {
		g.shared.End()
		g.damaged = true
		g.source.Report("Its spool was damaged, perhaps by a stray write, and the rest is missing: "+
			capture.Cause(err)+".", tracing.Loss{Unknown: true})
	}
	g.reportUncounted()
	g.reportFailure(session.Guard("the reader", func() error {
		g.reader.Finish(nil)
		return nil
	}))
	g.sendExit()
	if g.leftAt != 0 {
		g.reportLeftRunning()
	}
	if g.isGo && g.hasLaunched {
		g.source.Note(goProgramNotice)
	}
	if f, failed := capture.FailureIn(g.shared.Failure()); failed {
		return g.served.Explain(f)
	}
	if g.atOnce && g.recordings == 0 {
		g.source.Report("Its spool held no recording, perhaps after a stray write.", tracing.Loss{Unknown: true})
	}
	return nil
}

// sendExit adds the exit of a process that is in the trace, if it has ended.
func (g *guest) sendExit() {
	if g.recordings == 0 || !g.shared.Exited(spool.Now()) {
		return
	}
	g.source.SendExit(tracing.ProcessExit{Process: g.process, Time: max(g.aliveAt, g.lastUse)})
}

func (g *guest) newDecoder(error) capture.Decoder {
	d := g.served.NewDecoder(nil)
	if user, ok := d.(hoststack.User); ok {
		user.UseStacks(g.stacks)
	}
	return d
}

// reportFailure tells of a failure at the end of a recording, unless err is nil or the spool was damaged anyway.
func (g *guest) reportFailure(err error) {
	if err != nil && !g.damaged {
		g.source.Report("Its last records are missing: "+capture.Cause(err)+".", tracing.Loss{Unknown: true})
	}
}

// reportUncounted tells of the losses that the spool has no record of.
func (g *guest) reportUncounted() {
	_, unended := g.reader.Decoder().Header()
	if calls, accounts := g.shared.Ring.Refused(); accounts || calls && unended {
		g.source.Report("Its spool filled up, and not all that it refused was counted: "+
			"gpuprof was suspended, or had too little processor time.", tracing.Loss{Unknown: true})
	}
	if g.shared.Unanswered() {
		g.source.Report("It could not ask gpuprof whether --kernel matches a kernel, and so passed some over: "+
			"gpuprof was suspended, or the process had no descriptor to spare.", tracing.Loss{Unknown: true})
	}
}

func (g *guest) follow(ending <-chan struct{}) error {
	ring := g.shared.Ring
	var deadline time.Time
	for now := spool.Now(); !g.shared.Over(); now = spool.Now() {
		g.aliveAt = now
		if g.hasLaunched {
			g.activity.noteAlive(g.lastUse)
		} else {
			g.activity.noteAlive(spool.Now()) // making a context can take longer than idleTime
		}
		period := session.IdlePeriod
		if ring.Backlog() > 16<<10 || !deadline.IsZero() {
			period = session.BusyPeriod
		}
		if err := g.drain(); err != nil {
			return err
		}
		g.tellIfStuck()
		if !deadline.IsZero() && time.Now().After(deadline) {
			g.source.Report("It did not stop recording when asked to: it may be suspended.", tracing.Loss{})
			break
		}
		select {
		case <-time.After(period):
		case <-ending:
			ending, deadline = nil, time.Now().Add(stopPatience)
			g.end()
		}
	}
	// The other threads of a dying process outlive the agent's by a moment.
	for reads := 0; reads < lastReads && (reads < 2 || ring.Backlog() > 0); reads++ {
		time.Sleep(time.Millisecond)
		if err := g.drain(); err != nil {
			return err
		}
	}
	return g.skipHoles()
}

func (g *guest) end() {
	if !g.shared.Over() {
		g.leftAt, g.untimedWhenLeft = g.gaveUp.Load(), g.untimed
	}
	g.shared.End()
}

// skipHoles reads past the records that threads had begun when they died.
func (g *guest) skipHoles() error {
	const mostThreads = 1 << 12
	ring := g.shared.Ring
	for holes := 0; holes < mostThreads && ring.SkipPending(); holes++ {
		g.source.Report("A thread ended in the middle of a record.", tracing.Loss{Dropped: 1})
		if err := g.drain(); err != nil {
			return err
		}
	}
	if _, open := g.reader.Decoder().Header(); open && ring.Backlog() > 0 {
		g.source.Report("The end of its spool could not be read.", tracing.Loss{Unknown: true})
	}
	return nil
}

// drain decodes what is in the spool now.
func (g *guest) drain() error {
	g.drainedAt = spool.Now()
	return g.reader.Drain(g.shared.Ring)
}

// complete checks a batch, and adds what no spool holds.
func (g *guest) complete(b *tracing.Batch, d capture.Decoder) {
	if header, open := d.Header(); open {
		g.beginInterval(b, header)
	} else {
		b.Watermark = g.drainedAt - capture.Slack
	}
	// A damaged time counts as now, so that it cannot make the other processes' events late.
	b.Watermark = min(b.Watermark, spool.Now())
	g.lastUse = max(g.lastUse, min(lastUseIn(b.Events), spool.Now()))
	g.hasLaunched = g.hasLaunched || slices.ContainsFunc(b.Events, isLaunch)
	for i := range b.Processes {
		b.Processes[i].Rank, b.Processes[i].HasRank = g.rank, g.hasRank
		g.described = b.Processes[i]
	}
}

// Send is part of session.Consumer.
func (g *guest) Send(b *tracing.Batch, d capture.Decoder) {
	g.complete(b, d)
	g.source.Send(b, d.Stats())
}

// End is part of session.Consumer.
func (g *guest) End(b *tracing.Batch, d capture.Decoder, failure error) {
	g.reportFailure(failure)
	header, open := d.Header()
	if !open {
		return
	}
	g.complete(b, d)
	g.keepUnfinished(b)
	g.recordings++
	stats := d.Stats()
	g.untimed += stats.Lost.Untimed
	closed := min(header.Start+int64(stats.Duration), spool.Now())
	g.aliveAt = max(g.aliveAt, closed)
	g.endInterval(b, closed)
	g.source.Conclude(b, stats)
}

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
	interval.End = max(interval.Start, closed, g.lastUse)
	b.Intervals = append(b.Intervals, interval)
}
