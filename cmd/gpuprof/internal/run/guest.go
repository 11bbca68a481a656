//go:build (cupti || rocm) && linux && cgo

package run

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/agent"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// The spool holds about 25 ms of the fastest graph replays, and the vendor's
	// buffers three times that.
	busyPeriod, idlePeriod = 4 * time.Millisecond, 20 * time.Millisecond
	// batchAge is the longest that events wait for their batch to fill.
	batchAge = 200 * time.Millisecond
	// stopPatience is longer than an agent takes to stop.
	stopPatience = 4 * time.Second
	// lastLooks is how many milliseconds a thread gets to commit its last record.
	lastLooks = 50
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
	leftAt   int64         // when the recorder gave up waiting for it, if it was alive then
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

	decoder    capture.Decoder
	records    []byte
	batch      tracing.Batch
	sent       time.Time
	recordings int
}

// read returns why the collector could not start, if it could not.
func (g *guest) read(ending <-chan struct{}) error {
	defer g.source.Close()
	defer g.shared.Close() //nolint:errcheck // it was mapped
	g.decoder = g.served.NewDecoder()
	if err := guarded(func() error { return g.follow(ending) }); err != nil {
		g.shared.End()
		g.damaged = true
		g.source.Report(fmt.Sprintf("Its spool was damaged, perhaps by a stray write, and the rest is missing: %v.",
			err), tracing.Loss{Unknown: true})
	}
	g.reportUncounted()
	if err := guarded(func() error { g.conclude(); return nil }); err != nil {
		g.source.Report(fmt.Sprintf("Its last records are missing: %v.", err), tracing.Loss{Unknown: true})
	}
	if g.leftAt != 0 {
		g.reportLeftRunning()
	}
	if f, failed := capture.FailureIn(g.shared.Failure()); failed {
		return g.served.Explain(f)
	}
	if g.atOnce && g.recordings == 0 {
		g.source.Report("Its spool held no recording, perhaps after a stray write.", tracing.Loss{Unknown: true})
	}
	return nil
}

// reportUncounted tells of the losses that the spool has no record of.
func (g *guest) reportUncounted() {
	_, unended := g.decoder.Header()
	if calls, accounts := g.shared.Ring.Refused(); accounts || calls && unended {
		g.source.Report("Its spool filled up, and not all that it refused was counted: "+
			"gpuprof was suspended, or had too little processor time.", tracing.Loss{Unknown: true})
	}
	if g.shared.Unanswered() {
		g.source.Report("It could not ask gpuprof whether --kernel matches a kernel, and so passed some over: "+
			"gpuprof was suspended, or the process had no descriptor to spare.", tracing.Loss{Unknown: true})
	}
}

// guarded keeps one process's spool from costing the others their trace, and the
// command its parent.
func guarded(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the decoder failed: %v", value)
		}
	}()
	return f()
}

func (g *guest) follow(ending <-chan struct{}) error {
	ring := g.shared.Ring
	var deadline time.Time
	for !g.shared.Over() {
		g.activity.noteAlive(g.lastUse)
		period := idlePeriod
		if ring.Backlog() > 16<<10 || !deadline.IsZero() {
			period = busyPeriod
		}
		if err := g.empty(); err != nil {
			return err
		}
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
	for looks := 0; looks < lastLooks && (looks < 2 || ring.Backlog() > 0); looks++ {
		time.Sleep(time.Millisecond)
		if err := g.empty(); err != nil {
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
		if err := g.empty(); err != nil {
			return err
		}
	}
	if _, open := g.decoder.Header(); open && ring.Backlog() > 0 {
		g.source.Report("The end of its spool could not be read.", tracing.Loss{Unknown: true})
	}
	return nil
}

// empty decodes what is in the spool now.
func (g *guest) empty() error {
	ring, now := g.shared.Ring, spool.Now()
	for left := ring.Backlog(); left > 0; {
		// The process could change a record between its check and its use.
		if g.records = append(g.records[:0], ring.Peek()...); len(g.records) == 0 {
			break
		}
		ring.Release(len(g.records))
		left -= len(g.records)
		if err := g.decode(g.records); err != nil {
			return err
		}
	}
	if time.Since(g.sent) > batchAge {
		if _, open := g.decoder.Header(); !open {
			g.batch.Watermark = now - capture.Slack
		}
		g.send()
	}
	return nil
}

func (g *guest) decode(records []byte) error {
	for len(records) > 0 {
		n, err := g.decoder.Decode(records, &g.batch)
		if err != nil {
			return err
		}
		if records = records[n:]; g.decoder.Ended() {
			g.conclude()
			g.decoder = g.served.NewDecoder()
		} else if len(records) > 0 || len(g.batch.Events) >= capture.BatchEvents || len(g.batch.ThreadTraces) > 0 {
			g.send()
		}
	}
	return nil
}

// checked keeps a damaged time from making the other processes' events late, and adds
// the rank, which no spool holds.
func (g *guest) checked() *tracing.Batch {
	g.batch.Watermark = min(g.batch.Watermark, spool.Now())
	for i := range g.batch.Processes {
		g.batch.Processes[i].Rank, g.batch.Processes[i].HasRank = g.rank, g.hasRank
	}
	return &g.batch
}

// noteUse looks at the batch for signs of work. A damaged time counts as now.
func (g *guest) noteUse() {
	g.lastUse = max(g.lastUse, min(lastUseIn(g.batch.Events), spool.Now()))
}

func (g *guest) send() {
	g.noteUse()
	g.beginInterval()
	g.source.Send(g.checked(), g.decoder.Stats())
	g.sent = time.Now()
}

func (g *guest) conclude() {
	if _, open := g.decoder.Header(); open {
		g.beginInterval()
		g.recordings++
		g.decoder.Finish(&g.batch)
		g.noteUse()
		stats := g.decoder.Stats()
		g.untimed += stats.Lost.Untimed
		g.endInterval(stats)
		g.source.Conclude(g.checked(), stats)
	}
}
