package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
)

// stopFunc is the Stop of a recording.
type stopFunc func() (tracing.Stats, error)

// dutyHost is the clock and the recorder of a Duty, which a simulation can stand in for.
type dutyHost interface {
	now() int64
	// sleepUntil reports false, and returns early, once the estimate has been stopped.
	sleepUntil(moment int64) bool
	// stoppedAt is when that was, or never.
	stoppedAt() int64
	stop()
	record(Keeper) (stopFunc, error)
}

// Duty estimates totals from short recordings, which its schedule places. It is safe for concurrent use.
type Duty struct {
	host        dutyHost
	stopTimeout time.Duration
	began       int64
	wall        time.Time

	// These belong to the goroutine that runs the windows.
	schedule schedule
	estimate *stacks.Estimate

	mu     sync.Mutex
	result dutyResult

	// firstDone is closed once result has the first window, and done once it is final.
	firstDone, done chan struct{}
}

// dutyResult is what the finished windows have given.
type dutyResult struct {
	estimate *stacks.Estimate // nothing is added to it
	stats    tracing.Stats    // not scaled
	windows  int
	// nextSlot is the length of the slot whose window is yet to come.
	nextSlot time.Duration
	// waited says that some window's Stop took longer than the window, as when the GPU had work to finish.
	waited bool
	// skipped counts the windows that fell within another recording. skippedTime sums their slots,
	// of which the last ends at skippedUntil.
	skipped      int
	skippedTime  time.Duration
	skippedUntil int64
	// failedAt is when err ended the estimate, or never.
	failedAt int64
	err      error
}

// StartDuty begins the first window at once. The windows, with their starting and
// stopping, take at most the budget's share of the time.
func StartDuty(b backend.Backend, o Options, budget float64, window time.Duration) (*Duty, error) {
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	return startDuty(newLiveHost(b, o), schedule{budget: budget, window: window, random: random}, o.StopTimeout)
}

func startDuty(host dutyHost, s schedule, stopTimeout time.Duration) (*Duty, error) {
	d := &Duty{
		host: host, stopTimeout: stopTimeout, schedule: s, estimate: stacks.NewEstimate(),
		result:    dutyResult{estimate: stacks.NewEstimate(), failedAt: never},
		firstDone: make(chan struct{}), done: make(chan struct{}),
	}
	d.result.stats.Domains = map[tracing.Domain]tracing.DomainStats{}
	first := newSampler(d.estimate, 1)
	first.from.Store(0)
	stop, err := host.record(first)
	if err != nil {
		return nil, err
	}
	d.began, d.wall = host.now(), time.Now()
	go d.run(first, stop)
	return d, nil
}

func (d *Duty) run(first *sampler, stopFirst stopFunc) {
	defer close(d.done)
	tellFirstDone := sync.OnceFunc(func() { close(d.firstDone) })
	defer tellFirstDone()
	// In a CPU profile, this work is not that of the request that started the estimate.
	pprof.SetGoroutineLabels(context.Background())
	err := guarded("the duty cycle", func() error {
		defer stopFirst() //nolint:errcheck // only for a panic

		// The first Start in a process is slower than any other, so its time is left out.
		err := d.finishWindow(d.schedule.first(d.began), first, stopFirst, d.began, 0)
		tellFirstDone()
		for err == nil && d.host.stoppedAt() == never {
			err = d.runWindow(d.schedule.next())
		}
		return err
	})
	if err != nil {
		d.update(func(r *dutyResult) {
			r.err, r.failedAt = err, d.host.now()
			markIncomplete(&r.stats, "the estimate ended early: "+causeOf(err))
		})
	}
}

func (d *Duty) update(change func(*dutyResult)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.result)
}

func (d *Duty) runWindow(p period) error {
	d.update(func(r *dutyResult) { r.nextSlot = d.schedule.slot })
	d.schedule.postpone(&p, d.host.now()+int64(p.lead))
	if !d.host.sleepUntil(p.from - int64(p.lead)) {
		return nil
	}
	keeper, opened := newSampler(d.estimate, p.weight), d.host.now()
	stop, err := d.host.record(keeper)
	if errors.Is(err, backend.ErrBusy) {
		d.update(func(r *dutyResult) {
			r.skipped++
			r.skippedTime += d.schedule.slot
			r.skippedUntil = d.schedule.slotEnd
		})
		return nil
	}
	if err != nil {
		return err
	}
	defer stop() //nolint:errcheck // only for a panic

	started := d.host.now()
	d.schedule.postpone(&p, started+int64(startMargin))
	keeper.from.Store(p.from)
	return d.finishWindow(p, keeper, stop, opened, time.Duration(started-opened))
}

// finishWindow waits for the end of a window whose recording was started at opened, and stops that.
func (d *Duty) finishWindow(p period, keeper *sampler, stop stopFunc, opened int64, startTook time.Duration) error {
	until := p.from + int64(p.length)
	keeper.until.Store(until)
	d.host.sleepUntil(until)
	closed := d.host.now()
	stats, err := stop()
	stopTook := time.Duration(d.host.now() - closed)

	// A longer window would not help with work that outlasts StopTimeout.
	cutOff := stats.Lost.Untimed > 0 && stopTook >= d.stopTimeout
	if cutOff {
		stopTook = 0
	}
	d.schedule.spend(time.Duration(d.host.now()-opened), startTook, stopTook)
	if err != nil {
		// The window lacks some of its work, or its Keeper is in doubt.
		d.update(func(r *dutyResult) { addStats(&r.stats, stats) })
		return err
	}
	length := time.Duration(max(min(until, closed)-p.from, 0))
	d.estimate.EndWindow(time.Duration(p.weight)*length, cutOff)
	estimate := d.estimate.Clone()
	d.update(func(r *dutyResult) {
		r.estimate = estimate
		r.windows++
		r.waited = r.waited || stopTook > p.length
		addStats(&r.stats, stats)
	})
	return nil
}

func addStats(sum *tracing.Stats, s tracing.Stats) {
	sum.Duration += s.Duration
	sum.Events += s.Events
	sum.Lost.Late += s.Lost.Late
	addLoss(&sum.Lost, s.Lost)
	for domain, more := range s.Domains {
		d := sum.Domains[domain]
		d.Events += more.Events
		d.Dropped += more.Dropped
		d.Untimed += more.Untimed
		sum.Domains[domain] = d
	}
	for _, notice := range s.Notices {
		if len(sum.Notices) < mergedNotices && !slices.Contains(sum.Notices, notice) {
			sum.Notices = append(sum.Notices, notice)
		}
	}
}

// snapshot returns the result, with notices of what it rests on and of its intervals.
func (d *Duty) snapshot() (r dutyResult, c stacks.Coverage) {
	d.mu.Lock()
	r = d.result
	r.stats.Domains, r.stats.Notices = maps.Clone(r.stats.Domains), slices.Clone(r.stats.Notices)
	d.mu.Unlock()

	end := min(d.host.now(), d.host.stoppedAt(), r.failedAt)
	c = stacks.Coverage{
		Elapsed:  time.Duration(end - d.began),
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
func (d *Duty) WriteTo(w io.Writer) (int64, error) {
	<-d.firstDone
	return writeCounted(w, func(w io.Writer) error {
		r, coverage := d.snapshot()
		return r.estimate.Encode(w, tracing.Header{Wall: d.wall}, r.stats, coverage)
	})
}

// Stop returns the sums of the windows, which are not scaled. The notices give the estimates.
func (d *Duty) Stop() (tracing.Stats, error) {
	d.host.stop()
	<-d.done
	r, _ := d.snapshot()
	return r.stats, r.err
}
