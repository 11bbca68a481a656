package session

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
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

// faultyCollector is a collector whose decoder makes one kernel in each call. The function
// whose name is in fault panics.
type faultyCollector struct {
	ring       *spool.Ring
	fault      atomic.Value
	collecting atomic.Bool
	// runs counts the starts, and decoded the kernels of the last run.
	runs, decoded atomic.Int64
}

func newFaulty() *faultyCollector {
	return &faultyCollector{ring: spool.Over(make([]byte, spool.Size(1<<10)))}
}

func (b *faultyCollector) enter(function string) {
	if b.fault.Load() == function {
		panic("a bug in " + function)
	}
}

func (b *faultyCollector) Check(capture.Request) (capture.View, error) { return capture.View{}, nil }
func (b *faultyCollector) Watch(capture.Watch) (bool, error)           { return false, nil }
func (b *faultyCollector) Update(capture.Request) error                { return nil }
func (b *faultyCollector) Spool() *spool.Ring                          { b.enter("Spool"); return b.ring }
func (b *faultyCollector) Stop(time.Duration)                          { b.collecting.Store(false); b.enter("Stop") }

func (b *faultyCollector) Start(capture.Request) error {
	b.enter("Start")
	b.decoded.Store(0)
	b.collecting.Store(true)
	b.runs.Add(1)
	return nil
}

func (b *faultyCollector) NewDecoder(capture.Observer, error) capture.Decoder {
	b.enter("NewDecoder")
	return &faultyDecoder{b: b, run: b.runs.Load() + 1}
}

// waitForKernels returns once the current recording has a few whole kernels.
func (b *faultyCollector) waitForKernels(t *testing.T) {
	require.Eventually(t, func() bool { return b.decoded.Load() > 2 }, time.Minute, time.Millisecond)
}

func (b *faultyCollector) waitUntilFree(t *testing.T) {
	require.Eventually(t, func() bool { return !b.collecting.Load() }, time.Minute, time.Millisecond)
}

// checkNextRecording mends the fault, and records again.
func (b *faultyCollector) checkNextRecording(t *testing.T) {
	b.fault.Store("")
	r, err := HubOf(b).Start(Options{Output: io.Discard, StopTimeout: time.Minute})
	require.NoError(t, err)
	stats, err := r.Stop()
	require.NoError(t, err)
	assert.True(t, stats.Lost.Complete())
	assert.Positive(t, stats.Events)
}

// faultyDecoder decodes one run of a faultyCollector.
type faultyDecoder struct {
	b     *faultyCollector
	run   int64
	start int64 // zero until the run has begun
}

func (d *faultyDecoder) Settled() int64                   { d.b.enter("Settled"); return now() }
func (d *faultyDecoder) Finish(*tracing.Batch)            { d.b.enter("Finish") }
func (d *faultyDecoder) Stats() tracing.Stats             { d.b.enter("Stats"); return tracing.Stats{} }
func (d *faultyDecoder) Unfinished(int64) []tracing.Event { d.b.enter("Unfinished"); return nil }

func (d *faultyDecoder) Ended() bool {
	d.b.enter("Ended")
	return d.start != 0 && !d.b.collecting.Load()
}

func (d *faultyDecoder) Header() (tracing.Header, bool) {
	d.b.enter("Header")
	return tracing.Header{Start: d.start}, d.start != 0
}

func (d *faultyDecoder) Decode(_ []byte, b *tracing.Batch) (int, error) {
	if d.b.runs.Load() != d.run {
		return 0, nil
	}
	if d.b.fault.Load() == "Decode's input" {
		return 0, errors.New("a bug in Decode's input")
	}
	if d.start == 0 {
		d.start = now()
		b.Processes, b.Devices = []tracing.Process{{ID: 1}}, []tracing.Device{{Process: 1}}
	}
	b.Events = append(b.Events, kernel(now(), now()+1000))
	d.b.enter("Decode")
	b.Events[len(b.Events)-1].Name = "whole"
	d.b.decoded.Add(1)
	return 0, nil
}

// checkFailure checks what Stop returns after the fault.
func checkFailure(t *testing.T, fault string, stats tracing.Stats, err error) {
	t.Helper()
	require.ErrorContains(t, err, "a bug in "+fault)
	assert.Equal(t, 1, strings.Count(err.Error(), "a bug in"), "%v", err)
	assert.True(t, stats.Lost.Unknown)
	notices := strings.Join(stats.Notices, " ")
	assert.Contains(t, notices, "a bug in "+fault)
	assert.NotContains(t, notices, "goroutine", "the stack is for the error alone")
}

func TestAFailureStopsTheRecordingAndNotTheProgram(t *testing.T) {
	atStop := []string{"Finish", "Stop"}
	for _, fault := range append([]string{"Decode", "Decode's input", "Header", "Ended", "Stats", "Spool"}, atStop...) {
		t.Run(fault, func(t *testing.T) {
			b := newFaulty()
			var file bytes.Buffer
			r, err := HubOf(b).Start(Options{Output: &file, StopTimeout: time.Minute})
			require.NoError(t, err)
			b.waitForKernels(t)
			b.fault.Store(fault)
			if !slices.Contains(atStop, fault) {
				b.waitUntilFree(t)
			}
			stats, err := r.Stop()
			checkFailure(t, fault, stats, err)
			assert.Positive(t, stats.Duration)

			trace := tracetest.Read(t, &file)
			assert.Equal(t, stats.Lost, trace.Stats.Lost)
			assert.Len(t, trace.Events, int(b.decoded.Load()), "what was decoded is kept")
			for _, e := range trace.Events {
				assert.Equal(t, "whole", e.Name)
			}
			b.checkNextRecording(t)
		})
	}
}

func TestAPanicWhileStarting(t *testing.T) {
	b := newFaulty()
	b.fault.Store("Start")
	_, err := HubOf(b).Start(Options{})
	require.ErrorContains(t, err, "a bug in Start")

	b = newFaulty()
	b.fault.Store("NewDecoder")
	r, err := HubOf(b).Start(Options{Output: io.Discard})
	require.NoError(t, err)
	b.waitUntilFree(t)
	stats, err := r.Stop()
	checkFailure(t, "NewDecoder", stats, err)
	b.checkNextRecording(t)
}

func TestWhatWasKeptOutlivesTheDecoder(t *testing.T) {
	for _, fault := range []string{"Decode", "Settled", "Unfinished"} {
		t.Run(fault, func(t *testing.T) {
			b := newFaulty()
			r, err := HubOf(b).Start(Options{Store: NewFlightWindow(time.Hour, 1<<20), StopTimeout: time.Minute})
			require.NoError(t, err)
			b.waitForKernels(t)
			b.fault.Store(fault)
			var file bytes.Buffer
			_, err = r.WriteTo(&file)
			require.NoError(t, err)
			trace := tracetest.Read(t, &file)
			assert.Greater(t, len(trace.Events), 2)

			b.waitUntilFree(t)
			_, err = r.Stop()
			checkFailure(t, fault, trace.Stats, err)
		})
	}
}

// faultyStore panics where its collector says.
type faultyStore struct {
	Store
	b *faultyCollector
}

func (k faultyStore) add(b *tracing.Batch, p progress) error {
	k.b.enter("add")
	return k.Store.add(b, p)
}

func (k faultyStore) snapshot(p progress, open []tracing.Event) func(io.Writer) error {
	k.b.enter("snapshot")
	write := k.Store.snapshot(p, open)
	return func(w io.Writer) error {
		k.b.enter("write")
		return write(w)
	}
}

func TestAStoreThatPanics(t *testing.T) {
	for _, fault := range []string{"add", "snapshot", "write"} {
		t.Run(fault, func(t *testing.T) {
			b := newFaulty()
			r, err := HubOf(b).Start(Options{
				Store: faultyStore{NewFlightWindow(time.Hour, 1<<20), b}, StopTimeout: time.Minute,
			})
			require.NoError(t, err)
			b.fault.Store(fault)
			_, err = r.WriteTo(io.Discard)
			require.ErrorContains(t, err, "a bug in "+fault)
			if fault == "write" {
				_, err := r.Stop()
				require.NoError(t, err, "only the snapshot was touched")
				return
			}
			b.waitUntilFree(t)
			stats, err := r.Stop()
			checkFailure(t, fault, stats, err)
			b.checkNextRecording(t)
		})
	}
}

type endless struct{ batchEncoder }

func (endless) end(*message, tracing.Stats) (bool, error) { panic("a bug in end") }

func TestAPanicWhileEndingTheOutput(t *testing.T) {
	r, err := HubOf(newFaulty()).Start(Options{StopTimeout: time.Minute})
	require.NoError(t, err)
	r.hub.mu.Lock()
	r.output.encoder = endless{}
	r.hub.mu.Unlock()
	stats, err := r.Stop()
	checkFailure(t, "end", stats, err)
}

func TestAFailureEndsTheDutyCycle(t *testing.T) {
	for _, fault := range []string{"Start", "Decode", "Finish"} {
		t.Run(fault, func(t *testing.T) {
			b := newFaulty()
			d, err := StartEstimate(HubOf(b), Options{StopTimeout: time.Minute}, 1, time.Millisecond)
			require.NoError(t, err)
			b.fault.Store(fault)
			<-d.done
			b.waitUntilFree(t)
			stats, err := d.Stop()
			checkFailure(t, fault, stats, err)

			assert.Contains(t, profileOf(t, d).String(), "[INCOMPLETE")
			b.checkNextRecording(t)
		})
	}
}
