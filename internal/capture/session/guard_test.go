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

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// faultyBackend is a backend whose decoder makes one kernel in each call. The function
// whose name is in fault panics.
type faultyBackend struct {
	backend.Backend
	fault            atomic.Value
	busy, collecting atomic.Bool
	decoded          atomic.Int64
}

func (b *faultyBackend) enter(function string) {
	if b.fault.Load() == function {
		panic("a bug in " + function)
	}
}

func (b *faultyBackend) Start(capture.Request) (capture.Session, error) {
	b.enter("Start")
	if !b.busy.CompareAndSwap(false, true) {
		return nil, backend.ErrBusy
	}
	b.collecting.Store(true)
	b.decoded.Store(0)
	return &faultySession{b, spool.Over(make([]byte, spool.Size(1<<10))), now()}, nil
}

// waitForKernels returns once the current recording has a few whole kernels.
func (b *faultyBackend) waitForKernels(t *testing.T) {
	require.Eventually(t, func() bool { return b.decoded.Load() > 2 }, time.Minute, time.Millisecond)
}

func (b *faultyBackend) waitUntilFree(t *testing.T) {
	require.Eventually(t, func() bool { return !b.busy.Load() }, time.Minute, time.Millisecond)
	assert.False(t, b.collecting.Load())
}

// checkNextRecording mends the fault, and records again.
func (b *faultyBackend) checkNextRecording(t *testing.T) {
	b.fault.Store("")
	r, err := Start(b, Options{Output: io.Discard, StopTimeout: time.Minute})
	require.NoError(t, err)
	stats, err := r.Stop()
	require.NoError(t, err)
	assert.True(t, stats.Lost.Complete())
	assert.Positive(t, stats.Events)
}

// faultySession is its own decoder.
type faultySession struct {
	b     *faultyBackend
	ring  *spool.Ring
	start int64
}

func (s *faultySession) Spool() *spool.Ring       { s.b.enter("Spool"); return s.ring }
func (s *faultySession) Decoder() capture.Decoder { s.b.enter("Decoder"); return s }
func (s *faultySession) Stop(time.Duration)       { s.b.collecting.Store(false); s.b.enter("Stop") }
func (s *faultySession) Release()                 { s.b.busy.Store(false) }
func (s *faultySession) Settled() int64           { s.b.enter("Settled"); return now() }
func (s *faultySession) Finish(*tracing.Batch)    { s.b.enter("Finish") }
func (s *faultySession) Stats() tracing.Stats     { s.b.enter("Stats"); return tracing.Stats{} }

func (s *faultySession) Ended() bool {
	s.b.enter("Ended")
	return !s.b.collecting.Load() && s.b.decoded.Load() > 0
}

func (s *faultySession) OpenRegions(int64) []tracing.Event {
	s.b.enter("OpenRegions")
	return nil
}

func (s *faultySession) Header() (tracing.Header, bool) {
	s.b.enter("Header")
	return tracing.Header{Start: s.start}, true
}

func (s *faultySession) Decode(_ []byte, b *tracing.Batch) (int, error) {
	if s.b.fault.Load() == "Decode's input" {
		return 0, errors.New("a bug in Decode's input")
	}
	if s.b.decoded.Load() == 0 {
		b.Processes, b.Devices = []tracing.Process{{ID: 1}}, []tracing.Device{{Process: 1}}
	}
	b.Events = append(b.Events, kernel(now(), now()+1000))
	s.b.enter("Decode")
	b.Events[len(b.Events)-1].Name = "whole"
	s.b.decoded.Add(1)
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
			b := new(faultyBackend)
			var file bytes.Buffer
			r, err := Start(b, Options{Output: &file, StopTimeout: time.Minute})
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
	b := new(faultyBackend)
	b.fault.Store("Start")
	_, err := Start(b, Options{})
	require.ErrorContains(t, err, "a bug in Start")

	b.fault.Store("Decoder")
	r, err := Start(b, Options{Output: io.Discard})
	require.NoError(t, err)
	b.waitUntilFree(t)
	stats, err := r.Stop()
	checkFailure(t, "Decoder", stats, err)
	b.checkNextRecording(t)
}

func TestWhatWasKeptOutlivesTheDecoder(t *testing.T) {
	for _, fault := range []string{"Decode", "Settled", "OpenRegions"} {
		t.Run(fault, func(t *testing.T) {
			b := new(faultyBackend)
			r, err := Start(b, Options{Keeper: NewWindow(time.Hour, 1<<20), StopTimeout: time.Minute})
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

// faultyKeeper panics where its backend says.
type faultyKeeper struct {
	Keeper
	b *faultyBackend
}

func (k faultyKeeper) keep(b *tracing.Batch, p progress) error {
	k.b.enter("keep")
	return k.Keeper.keep(b, p)
}

func (k faultyKeeper) freeze(p progress, open []tracing.Event) func(io.Writer) error {
	k.b.enter("freeze")
	write := k.Keeper.freeze(p, open)
	return func(w io.Writer) error {
		k.b.enter("write")
		return write(w)
	}
}

func TestAKeeperThatPanics(t *testing.T) {
	for _, fault := range []string{"keep", "freeze", "write"} {
		t.Run(fault, func(t *testing.T) {
			b := new(faultyBackend)
			r, err := Start(b, Options{Keeper: faultyKeeper{NewWindow(time.Hour, 1<<20), b}, StopTimeout: time.Minute})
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

type unsealable struct{ batchPacker }

func (unsealable) seal(*parcel, tracing.Stats) (bool, error) { panic("a bug in seal") }

func TestAPanicWhileSealing(t *testing.T) {
	_, o := toFunction(func(*tracing.Batch) {})
	stats, err := scripted(unsealable{}, o).finish()
	checkFailure(t, "seal", stats, err)
}

func TestAFailureEndsTheDutyCycle(t *testing.T) {
	for _, fault := range []string{"Start", "Decode", "Finish"} {
		t.Run(fault, func(t *testing.T) {
			b := new(faultyBackend)
			d, err := StartDuty(b, Options{StopTimeout: time.Minute}, 1, time.Millisecond)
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
