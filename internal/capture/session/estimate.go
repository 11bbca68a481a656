package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
)

// stopFunc is the Stop of a recording.
type stopFunc func() (tracing.Stats, error)

// estimateHost is the clock and the recorder of a Estimate, which a simulation can stand in for.
type estimateHost interface {
	now() int64
	// sleepUntil reports false, and returns early, once the estimate has been stopped.
	sleepUntil(moment int64) bool
	// stoppedAt is when that was, or never.
	stoppedAt() int64
	stop()
	record(Store) (stopFunc, error)
}

// Estimate estimates totals from short recordings, which its schedule places. It is safe for concurrent use.
type Estimate struct {
	host        estimateHost
	stopTimeout time.Duration
	began       int64
	wall        time.Time

	// These belong to the goroutine that runs the windows.
	schedule schedule
	estimate *stacks.Estimate

	mu     sync.Mutex
	result estimateResult

	// firstDone is closed once result has the first window, and done once it is final.
	firstDone, done chan struct{}
}

// estimateResult is what the finished windows have given.
type estimateResult struct {
	estimate *stacks.Estimate // nothing is added to it
	stats    tracing.Stats    // not scaled
	windows  int
	// nextSlot is the length of the slot whose window is yet to come.
	nextSlot time.Duration
	// waited says that some window's Stop took longer than the window, as when the GPU had work to finish.
	waited bool
	// skipped counts the windows that fell within a recording that cannot share the GPU. skippedTime sums their slots,
	// of which the last ends at skippedUntil.
	skipped      int
	skippedTime  time.Duration
	skippedUntil int64
	// failedAt is when err ended the estimate, or never.
	failedAt int64
	err      error
}

// StartEstimate begins the first window at once. The windows, with their starting and
// stopping, take at most the budget's share of the time.
func StartEstimate(h *Hub, o Options, budget float64, window time.Duration) (*Estimate, error) {
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	return startEstimate(newLiveHost(h, o), schedule{budget: budget, window: window, random: random}, o.StopTimeout)
}

func startEstimate(host estimateHost, s schedule, stopTimeout time.Duration) (*Estimate, error) {
	e := &Estimate{
		host: host, stopTimeout: stopTimeout, schedule: s, estimate: stacks.NewEstimate(),
		result:    estimateResult{estimate: stacks.NewEstimate(), failedAt: never},
		firstDone: make(chan struct{}), done: make(chan struct{}),
	}
	e.result.stats.Domains = map[tracing.Domain]tracing.DomainStats{}
	first := newWindowStore(e.estimate, 1)
	first.from.Store(0)
	stop, err := host.record(first)
	if err != nil {
		return nil, err
	}
	e.began, e.wall = host.now(), time.Now()
	go e.run(first, stop)
	return e, nil
}

func (e *Estimate) run(first *windowStore, stopFirst stopFunc) {
	defer close(e.done)
	tellFirstDone := sync.OnceFunc(func() { close(e.firstDone) })
	defer tellFirstDone()
	// In a CPU profile, this work is not that of the request that started the estimate.
	pprof.SetGoroutineLabels(context.Background())
	err := Guard("the duty cycle", func() error {
		defer stopFirst() //nolint:errcheck // only for a panic

		// The first Start in a process is slower than any other, so its time is left out.
		err := e.finishWindow(e.schedule.first(e.began), first, stopFirst, e.began, 0)
		tellFirstDone()
		for err == nil && e.host.stoppedAt() == never {
			err = e.runWindow(e.schedule.next())
		}
		return err
	})
	if err != nil {
		e.update(func(r *estimateResult) {
			r.err, r.failedAt = err, e.host.now()
			markIncomplete(&r.stats, "the estimate ended early: "+capture.Cause(err))
		})
	}
}

func (e *Estimate) update(change func(*estimateResult)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(&e.result)
}

func (e *Estimate) runWindow(p period) error {
	e.update(func(r *estimateResult) { r.nextSlot = e.schedule.slot })
	e.schedule.postpone(&p, e.host.now()+int64(p.lead))
	if !e.host.sleepUntil(p.from - int64(p.lead)) {
		return nil
	}
	store, opened := newWindowStore(e.estimate, p.weight), e.host.now()
	stop, err := e.host.record(store)
	if errors.Is(err, capture.ErrBusy) {
		e.update(func(r *estimateResult) {
			r.skipped++
			r.skippedTime += e.schedule.slot
			r.skippedUntil = e.schedule.slotEnd
		})
		return nil
	}
	if err != nil {
		return err
	}
	defer stop() //nolint:errcheck // only for a panic

	started := e.host.now()
	e.schedule.postpone(&p, started+int64(startMargin))
	store.from.Store(p.from)
	return e.finishWindow(p, store, stop, opened, time.Duration(started-opened))
}

// finishWindow waits for the end of a window whose recording was started at opened, and stops that.
func (e *Estimate) finishWindow(p period, store *windowStore, stop stopFunc, opened int64,
	startTook time.Duration) error {
	until := p.from + int64(p.length)
	store.until.Store(until)
	e.host.sleepUntil(until)
	closed := e.host.now()
	stats, err := stop()
	stopTook := time.Duration(e.host.now() - closed)

	// A longer window would not help with work that outlasts StopTimeout.
	cutOff := stats.Lost.Untimed > 0 && stopTook >= e.stopTimeout
	if cutOff {
		stopTook = 0
	}
	e.schedule.spend(time.Duration(e.host.now()-opened), startTook, stopTook)
	if err != nil {
		// The window lacks some of its work, or its Store is in doubt.
		e.update(func(r *estimateResult) { addStats(&r.stats, stats) })
		return err
	}
	length := time.Duration(max(min(until, closed)-p.from, 0))
	e.estimate.EndWindow(time.Duration(p.weight)*length, cutOff)
	estimate := e.estimate.Clone()
	e.update(func(r *estimateResult) {
		r.estimate = estimate
		r.windows++
		r.waited = r.waited || stopTook > p.length
		addStats(&r.stats, stats)
	})
	return nil
}

func addStats(sum *tracing.Stats, s tracing.Stats) {
	sum.Duration += s.Duration
	if len(sum.Notices) >= mergedNotices {
		s.Notices = nil // this leaves room for the estimate's own
	}
	sum.Add(s)
}

// current returns the result, with notices of what it rests on and of its intervals.
func (e *Estimate) current() (r estimateResult, c stacks.Coverage) {
	e.mu.Lock()
	r = e.result
	r.stats.Domains = maps.Clone(r.stats.Domains)
	e.mu.Unlock()

	end := min(e.host.now(), e.host.stoppedAt(), r.failedAt)
	c = stacks.Coverage{
		Elapsed:  time.Duration(end - e.began),
		Skipped:  r.skippedTime - time.Duration(max(r.skippedUntil-end, 0)),
		NextSpan: r.nextSlot,
		Fixed:    r.windows <= 2 && !r.waited,
	}
	basis := fmt.Sprintf("These are estimates, scaled up from %d windows that cover %v of %v.",
		r.windows, r.stats.Duration.Round(time.Millisecond), c.Elapsed.Round(time.Millisecond))
	if r.skipped > 0 {
		basis += fmt.Sprintf(" Another %d fell within other recordings, whose time is taken as typical.", r.skipped)
	}
	if !r.stats.Lost.Complete() {
		basis += " They and their intervals leave out what was lost."
	}
	r.stats.AddNotice(tracing.NoticeEstimated, basis)
	r.stats.AddNotices(r.estimate.Notices(c)...)
	return r, c
}

// WriteTo writes the estimate of the finished windows as a pprof profile. It waits only for the first.
func (e *Estimate) WriteTo(w io.Writer) (int64, error) {
	<-e.firstDone
	return writeCounted(w, func(w io.Writer) error {
		r, coverage := e.current()
		return r.estimate.Encode(w, tracing.Header{Wall: e.wall}, r.stats, coverage)
	})
}

// Stop returns the sums of the windows, which are not scaled. The notices give the estimates.
func (e *Estimate) Stop() (tracing.Stats, error) {
	e.host.stop()
	<-e.done
	r, _ := e.current()
	return r.stats, r.err
}
