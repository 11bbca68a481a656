package session

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// manualCollector is a collector whose decoder does what a test tells it to.
type manualCollector struct {
	t    *testing.T
	hub  *Hub
	ring *spool.Ring
	// onCheck, onUpdate and onStop run within those calls. Set them while no call is going on.
	onCheck, onStop func()
	onUpdate        func(capture.Request) error

	running atomic.Bool
	runs    atomic.Int64
	// steps is read by the decoder.
	steps chan func(*manualDecoder, *tracing.Batch)
}

func newManual(t *testing.T) *manualCollector {
	t.Parallel()
	c := &manualCollector{
		t: t, ring: spool.Over(make([]byte, spool.Size(1<<10))),
		onCheck: func() {}, onStop: func() {}, onUpdate: func(capture.Request) error { return nil },
		steps: make(chan func(*manualDecoder, *tracing.Batch), 1),
	}
	c.hub = HubOf(c)
	return c
}

func (c *manualCollector) Check(r capture.Request) (v capture.View, _ error) {
	c.onCheck()
	for domain := range itemsOf(r.Trace) {
		v.Add(capture.Topic{Domain: domain}, capture.Rule{All: true})
	}
	return v, nil
}

func (c *manualCollector) Watch(capture.Watch) (bool, error) { return false, nil }
func (c *manualCollector) Update(r capture.Request) error    { return c.onUpdate(r) }
func (c *manualCollector) Spool() *spool.Ring                { return c.ring }

func (c *manualCollector) Start(capture.Request) error {
	c.running.Store(true)
	c.runs.Add(1)
	return nil
}

func (c *manualCollector) Stop(time.Duration) {
	c.onStop()
	c.running.Store(false)
}

func (c *manualCollector) NewDecoder(o capture.Observer, _ error) capture.Decoder {
	return &manualDecoder{Observer: o, c: c, run: c.runs.Load() + 1}
}

// decode returns once the decoder has taken the step, and the subscribers have had its batch.
func (c *manualCollector) decode(step func(*manualDecoder, *tracing.Batch)) {
	done := make(chan struct{})
	c.steps <- func(d *manualDecoder, b *tracing.Batch) {
		step(d, b)
		close(done)
	}
	<-done
	c.hub.WhileNotReading(func() { c.hub.reader.Flush() })
}

// holdRecords makes the vendor keep its records back from now on.
func (c *manualCollector) holdRecords() {
	c.decode(func(d *manualDecoder, _ *tracing.Batch) { d.held = now() })
}

// start begins a recording that is stopped with the test. It has a file unless the filter is empty.
func (c *manualCollector) start(filter string, stopTimeout time.Duration) (*Recording, *bytes.Buffer) {
	o, file := Options{StopTimeout: stopTimeout}, new(bytes.Buffer)
	if filter != "" {
		o.Trace, o.Output = parse(c.t, filter), file
	}
	r, err := c.hub.Start(o)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _, _ = r.Stop() })
	return r, file
}

// await returns once a condition on the hub's state holds.
func (c *manualCollector) await(condition func() bool) {
	require.Eventually(c.t, func() (holds bool) {
		c.hub.WhileNotReading(func() { holds = condition() })
		return holds
	}, time.Minute, time.Millisecond)
}

func parse(t *testing.T, filter string) tracing.Filter {
	f, err := tracing.ParseFilter(filter)
	require.NoError(t, err)
	return f
}

// manualDecoder decodes one run of a manualCollector.
type manualDecoder struct {
	capture.Observer
	c     *manualCollector
	run   int64
	start int64 // zero until the run has begun
	held  int64 // if not zero, Settled stays here
	stats tracing.Stats
}

func (d *manualDecoder) Header() (tracing.Header, bool) {
	return tracing.Header{Start: d.start}, d.start != 0
}

func (d *manualDecoder) Ended() bool                      { return d.start != 0 && !d.c.running.Load() }
func (d *manualDecoder) Finish(*tracing.Batch)            {}
func (d *manualDecoder) Stats() tracing.Stats             { return d.stats }
func (d *manualDecoder) Unfinished(int64) []tracing.Event { return nil }

func (d *manualDecoder) Settled() int64 {
	if d.held != 0 {
		return d.held
	}
	return now()
}

func (d *manualDecoder) Decode(_ []byte, b *tracing.Batch) (int, error) {
	if d.c.runs.Load() != d.run {
		return 0, nil
	}
	if d.start == 0 {
		d.start = now()
		b.Processes, b.Devices = []tracing.Process{{ID: 1}}, []tracing.Device{{Process: 1}}
	}
	select {
	case step := <-d.c.steps:
		step(d, b)
	default:
	}
	return 0, nil
}

// launch notes the launch of a kernel, and returns what reports that kernel.
func (c *manualCollector) launch(id uint64) (report func(*manualDecoder, *tracing.Batch)) {
	e := kernel(now(), now())
	e.Correlation = id
	c.decode(func(d *manualDecoder, _ *tracing.Batch) {
		d.Launched(id, e.Start)
		d.Expect(id, tracing.Kernel, 1)
	})
	return func(d *manualDecoder, b *tracing.Batch) {
		d.Expect(id, tracing.Kernel, -1)
		b.Events = append(b.Events, e)
	}
}

func stop(t *testing.T, r *Recording) tracing.Stats {
	t.Helper()
	stats, err := r.Stop()
	require.NoError(t, err)
	return stats
}

func TestStartGivesUpOnAStuckFirstStart(t *testing.T) {
	c := newManual(t)
	stuck := make(chan struct{})
	c.onCheck = func() { <-stuck }
	var first sync.WaitGroup
	first.Go(func() { c.start("kernel", time.Minute) })
	defer first.Wait()
	defer close(stuck)
	c.await(func() bool { return c.hub.controlled })
	c.hub.WhileNotReading(func() { c.hub.controlDeadline = time.Now().Add(100 * time.Millisecond) })

	second := make(chan error, 1)
	go func() {
		_, err := c.hub.Start(Options{})
		second <- err
	}()
	select {
	case err := <-second:
		assert.ErrorIs(t, err, capture.ErrBusy)
	case <-time.After(5 * time.Second):
		t.Error("Start is still waiting")
	}
}

func TestStopDoesNotWaitForAnothersWork(t *testing.T) {
	c := newManual(t)
	finished := make(chan struct{})
	c.onStop = func() { <-finished }
	patient, _ := c.start("kernel", time.Hour)
	defer close(finished)
	c.launch(1)
	other, _ := c.start("kernel", 5*time.Second)
	go patient.Stop() //nolint:errcheck // only its waiting matters
	c.await(func() bool { return patient.closed && !c.hub.controlled })

	began := time.Now()
	stop(t, other)
	assert.Less(t, time.Since(began), 5*time.Second)
}

func TestASlowStopLeavesTheOthersRunning(t *testing.T) {
	c := newManual(t)
	lasting, _ := c.start("kernel", time.Minute)
	brief, _ := c.start("kernel", 20*time.Millisecond)
	c.holdRecords()
	// This stands for a process that is suspended just as Stop is called.
	c.hub.WhileNotReading(func() {
		go brief.Stop() //nolint:errcheck // the call below gets the same error
		time.Sleep(leastGrace + 200*time.Millisecond)
	})
	_, err := brief.Stop()
	assert.NoError(t, err)
	c.hub.WhileNotReading(func() { assert.False(t, lasting.ended) })
}

func TestAShortStopTimeoutStillGetsFinishedWork(t *testing.T) {
	c := newManual(t)
	c.start("kernel", time.Minute)
	hasty, _ := c.start("kernel", time.Nanosecond)
	report := c.launch(1)
	c.holdRecords()
	// This is Stop's first step and two readings, with no time for the scheduler to come between them.
	c.hub.WhileNotReading(func() {
		hasty.close(true, c.hub.reader.Decoder())
		c.hub.read()
		c.steps <- func(d *manualDecoder, b *tracing.Batch) {
			report(d, b)
			d.held = 0
		}
		c.hub.read()
	})
	stats := stop(t, hasty)
	assert.EqualValues(t, 1, stats.Events)
	assert.Zero(t, stats.Lost)
}

func TestARecordingWithoutEventsWaitsForNone(t *testing.T) {
	c := newManual(t)
	c.start("kernel", time.Minute)
	c.holdRecords()
	listener, _ := c.start("", time.Second)
	assert.Zero(t, stop(t, listener).Lost)
}

func TestLossesFromBeforeSharingStay(t *testing.T) {
	c := newManual(t)
	first, file := c.start("kernel", time.Minute)
	lose := func(d *manualDecoder, _ *tracing.Batch) {
		d.stats.Lose(tracing.Marker, 5, 0)
		d.stats.Lose(tracing.Kernel, 1, 0)
	}
	c.decode(lose)
	second, _ := c.start("marker", time.Minute)
	c.decode(lose)
	assert.Equal(t, tracing.Loss{Dropped: 5}, stop(t, second).Lost)
	assert.Equal(t, tracing.Loss{Dropped: 7}, stop(t, first).Lost)
	tracetest.Read(t, file)
}

func TestEachCountsItsOwnUntimedWork(t *testing.T) {
	c := newManual(t)
	untimed := func(id uint64) {
		c.launch(id)
		c.decode(func(d *manualDecoder, _ *tracing.Batch) {
			d.stats.Lose(tracing.Kernel, 0, 1)
			d.Expect(id, tracing.Kernel, -1)
			d.Untimed(id, tracing.Kernel)
		})
	}
	first, _ := c.start("kernel", time.Minute)
	untimed(1)
	second, _ := c.start("kernel", time.Minute)
	untimed(2)
	c.launch(3)     // it never reports
	go first.Stop() //nolint:errcheck // the call below gets the same error
	assert.Equal(t, tracing.Loss{Untimed: 2}, stop(t, second).Lost)
	assert.Equal(t, tracing.Loss{Untimed: 3}, stop(t, first).Lost)
}

func TestANoticeAboutADomainGoesToThoseThatNameIt(t *testing.T) {
	c := newManual(t)
	const domain, text = "rocm.lossy", "Records may be missing."
	first, _ := c.start(domain, time.Minute)
	other, _ := c.start("kernel", time.Minute)
	c.decode(func(d *manualDecoder, _ *tracing.Batch) {
		d.DomainNotice(domain, tracing.Notice{Code: tracing.NoticeIncomplete, Text: text})
	})
	late, _ := c.start(domain, time.Minute) // the plan stays as it is
	for _, r := range []*Recording{late, first} {
		stats := stop(t, r)
		assert.True(t, stats.Lost.Unknown)
		assert.Equal(t, []string{text}, stats.Notices)
	}
	stats := stop(t, other)
	assert.Zero(t, stats.Lost)
	assert.Empty(t, stats.Notices)
}

func TestAFailedStartHearsNoMoreCalls(t *testing.T) {
	c := newManual(t)
	c.start("kernel", time.Minute)
	var listeners []capture.Listener
	c.onUpdate = func(r capture.Request) error {
		listeners = append(listeners, r.Listeners...)
		return errors.New("the spool is full")
	}
	var o Options
	o.Listeners = []capture.Listener{{OnCall: func(tracing.Call) { t.Error("OnCall ran after Start had failed") }}}
	_, err := c.hub.Start(o)
	require.Error(t, err)
	listeners[0].OnCall(tracing.Call{Phase: tracing.Instant})
}

func TestAFailedUpdateIsTriedAgain(t *testing.T) {
	c := newManual(t)
	c.start("kernel", time.Minute)
	wide, _ := c.start("driver", time.Minute)
	c.onUpdate = func(capture.Request) error { return errors.New("the spool is full") }
	stop(t, wide)

	var plan string
	c.onUpdate = func(r capture.Request) error {
		plan = r.Trace.String()
		return nil
	}
	c.start("kernel", time.Minute)
	assert.Equal(t, "kernel", plan)
}

func TestRecordingsComeAndGo(t *testing.T) {
	c := newManual(t)
	filters := []tracing.Filter{parse(t, "kernel"), parse(t, "marker")}
	var group sync.WaitGroup
	for i := range 6 {
		group.Go(func() {
			for range 20 {
				o := Options{Store: NewFlightWindow(time.Hour, 1<<20), StopTimeout: time.Minute}
				o.Trace = filters[i%2]
				r, err := c.hub.Start(o)
				if !assert.NoError(t, err) {
					return
				}
				_, err = r.WriteTo(io.Discard)
				assert.NoError(t, err)
				stats, err := r.Stop()
				assert.NoError(t, err)
				assert.Zero(t, stats.Lost)
			}
		})
	}
	group.Wait()
	assert.False(t, c.running.Load())
	c.await(func() bool { return !c.hub.reading })
}
