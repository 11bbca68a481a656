package session

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// part is one member's share of a GroupRecording. To the member's hub it is a Store, which keeps
// nothing and passes each batch on to the merger.
type part struct {
	whole  *GroupRecording
	member *Member
	source *Source
	// isInitial says that it began as the member joined.
	isInitial bool
	// isRetry says that it follows a part that was refused, whose loss has been reported.
	isRetry bool
	finish  func()

	// ready is closed once the part has a recording, or else a refusal.
	ready     chan struct{}
	recording *Recording
	refusal   error

	// The hub's mu guards these until the recording has ended.
	interval *tracing.Interval
	// start is the recording's, and lastWork and lastEvent are when the last of its work and events ended.
	start, lastWork, lastEvent int64

	exitSent sync.Once
}

// addPart needs the group's mu.
func (r *GroupRecording) addPart(m *Member, isInitial bool) *part {
	p := &part{
		whole: r, member: m, source: r.merger.NewSource(m.Name), isInitial: isInitial, ready: make(chan struct{}),
	}
	p.finish = sync.OnceFunc(p.conclude)
	r.parts[m] = p
	return p
}

func (p *part) options() Options {
	o := p.whole.options
	request := capture.Request{Trace: forVendor(o.Trace, p.member.Vendor), Stacks: o.Stacks}
	return Options{Request: request, Store: p, StopTimeout: o.StopTimeout, onFailure: p.finish}
}

func (p *part) begin() { p.started(p.member.hub.Start(p.options())) }

// mayStartLater reports whether the part was refused for a cause that can pass.
func (p *part) mayStartLater() bool {
	select {
	case <-p.ready:
		return errors.Is(p.refusal, capture.ErrBusy) || errors.Is(p.refusal, ErrSilent)
	default:
		return false
	}
}

// started takes the outcome of the hub's Start.
func (p *part) started(r *Recording, err error) {
	p.recording, p.refusal = r, err
	close(p.ready)
	if err != nil {
		p.finish()
		return
	}
	for _, n := range p.member.Notices {
		p.source.Note(n)
	}
	if p.isRetry {
		p.source.Report("A later try succeeded, and it is recorded from then on.", tracing.Loss{})
	}
}

func (p *part) add(b *tracing.Batch, at progress) error {
	own := *b
	own.Processes, own.Devices = slices.Clone(b.Processes), slices.Clone(b.Devices) // the merger changes them
	for i := range own.Processes {
		own.Processes[i].Rank, own.Processes[i].HasRank = p.member.Rank, p.member.HasRank
	}
	// A damaged time counts as now, so that it cannot make the other processes' events late.
	own.Watermark = min(b.Watermark, at.now)
	for i := range b.Events {
		e := &b.Events[i]
		p.lastEvent = max(p.lastEvent, min(e.End, at.now))
		if e.End > p.lastWork && e.Domain.IsWork() {
			p.lastWork = min(e.End, at.now)
		}
	}
	if p.interval == nil {
		p.start = min(at.header.Start, at.now)
		p.beginInterval()
		own.Intervals = []tracing.Interval{*p.interval}
	}
	p.source.Send(&own, at.stats)
	return nil
}

func (p *part) beginInterval() {
	m := p.whole.merger
	p.interval = &tracing.Interval{Process: p.member.ID, Start: max(p.start, m.header.Start), End: tracing.Ongoing}
	if p.isInitial {
		// The process had no GPU runtime until now, so it is known to have done nothing before.
		p.interval.Start, p.interval.Initial = m.header.Start, true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	p.whole.firstStart = min(p.whole.firstStart, p.interval.Start)
}

// snapshot is never called: the whole recording has the Store that is written.
func (*part) snapshot(progress, []tracing.Event) func(io.Writer) error { return nil }

func (*part) notices() []tracing.Notice { return nil }

// settle is Recording.settle, and does nothing for a part that is not running.
func (p *part) settle(visit func(settled int64, open []tracing.Event)) {
	<-p.ready
	if p.refusal == nil {
		p.recording.settle(func(at progress, open []tracing.Event) { visit(at.settled, open) })
		p.sendExit()
	}
}

// sendExit gives the merger the process's exit, if it has ended and all its events have been passed on. It does not
// wait for Leave, which comes a moment later: by then the next process may have allocated.
func (p *part) sendExit() {
	m := p.member
	m.hub.mu.Lock()
	isWhole := p.recording.ended && p.interval != nil
	m.hub.mu.Unlock()
	if !isWhole || m.Exited == nil {
		return
	}
	if aliveAt, exited := m.Exited(); exited {
		exit := tracing.ProcessExit{Process: m.ID, Time: max(aliveAt, p.lastEvent), Live: true}
		p.exitSent.Do(func() { p.source.SendExit(exit) })
	}
}

// conclude stops the member's recording, and gives the merger its losses.
func (p *part) conclude() {
	<-p.ready
	defer p.source.Close()
	if errors.Is(p.refusal, ErrEnded) || p.refusal != nil && p.isRetry {
		return
	}
	if p.refusal != nil {
		p.source.Report("It was not recorded: "+capture.Cause(p.refusal)+".", tracing.Loss{Unknown: true})
		if p.isInitial { // otherwise the group's Start tells the output
			p.source.Send(new(tracing.Batch), tracing.Stats{})
		}
		return
	}
	stats, err := p.recording.Stop()
	if errors.Is(err, errVendorStuck) {
		markIncomplete(&stats, "it did not stop recording when asked to, and may be suspended")
	}
	if p.interval == nil {
		markIncomplete(&stats, "its spool held no recording, perhaps after a stray write")
	}
	p.sendExit()
	// The interval of a process that has ended stays ongoing, because that is known to be idle.
	var last tracing.Batch
	if p.interval != nil && !p.member.hub.isClosed() {
		p.interval.End = max(p.interval.Start, min(p.start+int64(stats.Duration), now()), p.lastWork)
		last.Intervals = []tracing.Interval{*p.interval}
	}
	p.source.Conclude(&last, since(stats, tracing.Stats{}))
}
