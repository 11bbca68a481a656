package session

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// scriptedDecoder adds one of its batches in each call, for one byte of records.
type scriptedDecoder struct{ batches []tracing.Batch }

func (d *scriptedDecoder) Decode(records []byte, b *tracing.Batch) (int, error) {
	next := d.batches[0]
	d.batches = d.batches[1:]
	b.Processes = append(b.Processes, next.Processes...)
	b.Events = append(b.Events, next.Events...)
	b.CodeObjects = append(b.CodeObjects, next.CodeObjects...)
	b.ThreadTraces = append(b.ThreadTraces, next.ThreadTraces...)
	b.Watermark = max(b.Watermark, next.Watermark)
	return min(len(records), 1), nil
}

func (d *scriptedDecoder) Header() (tracing.Header, bool)    { return tracing.Header{}, true }
func (d *scriptedDecoder) Ended() bool                       { return len(d.batches) == 0 }
func (d *scriptedDecoder) Settled() int64                    { return never }
func (d *scriptedDecoder) OpenRegions(int64) []tracing.Event { return nil }
func (d *scriptedDecoder) Finish(*tracing.Batch)             {}
func (d *scriptedDecoder) Stats() tracing.Stats              { return tracing.Stats{} }

type idleSession struct{ ring *spool.Ring }

func (s idleSession) Spool() *spool.Ring     { return s.ring }
func (idleSession) Decoder() capture.Decoder { return nil }
func (idleSession) Stop(time.Duration)       {}
func (idleSession) Release()                 {}

// scripted returns a recording whose reader is the test itself.
func scripted(p packer, o *outbox, batches ...tracing.Batch) *Recording {
	r := &Recording{
		options: Options{StopTimeout: time.Minute}, session: idleSession{}, guard: new(callGuard), packer: p, outbox: o,
		decoder: guardedDecoder{inner: &scriptedDecoder{batches}}, last: make(chan struct{}), done: make(chan struct{}),
	}
	close(r.done)
	return r
}

func sendAll(t *testing.T, r *Recording) {
	for !r.decoder.Ended() {
		_, err := r.decoder.Decode(nil, &r.batch)
		require.NoError(t, err)
		r.send(r.outbox.hasRoom())
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

// throughBothOutputs sends the batches while the output is blocked, and checks
// what arrives once it is free.
func throughBothOutputs(t *testing.T, limit [cargoKinds]int, batches []tracing.Batch,
	check func(*testing.T, tracetest.Trace)) {
	run := func(t *testing.T, free chan struct{}, p packer, o *outbox) tracing.Stats {
		o.limit = limit
		r := scripted(p, o, batches...)
		sendAll(t, r)
		close(free)
		stats, err := r.finish()
		require.NoError(t, err)
		assert.Zero(t, o.held)
		return stats
	}
	t.Run("file", func(t *testing.T) {
		var file bytes.Buffer
		free := make(chan struct{})
		p, o := toFile(writerFunc(func(b []byte) (int, error) { <-free; return file.Write(b) }))
		stats := run(t, free, p, o)
		got := tracetest.Read(t, &file)
		assert.Equal(t, stats.Lost, got.Stats.Lost)
		check(t, got)
	})
	t.Run("function", func(t *testing.T) {
		var got tracetest.Trace
		free := make(chan struct{})
		p, o := toFunction(func(b *tracing.Batch) { <-free; got.Add(b) })
		got.Check(t, run(t, free, p, o))
		check(t, got)
	})
}

// step returns the nth batch: a process with an event, a code object and a
// thread trace.
func step(n uint32, codeBytes, traceBytes int) tracing.Batch {
	at := int64(n) * 100
	return tracing.Batch{
		Processes:    []tracing.Process{{ID: n}},
		Events:       []tracing.Event{{Domain: tracing.Marker, Process: n, Start: at, End: at}},
		CodeObjects:  []tracing.CodeObject{{Process: n, ID: uint64(n), Data: bytes.Repeat([]byte{byte(n)}, codeBytes)}},
		ThreadTraces: []tracing.ThreadTraceData{{Process: n, Data: bytes.Repeat([]byte{byte(n)}, traceBytes)}},
		Watermark:    at,
	}
}

const ample = 64 << 20

func TestItemsArriveOnce(t *testing.T) {
	a, b := step(1, 10, 3<<20), step(2, 20, 30)
	batches := []tracing.Batch{a, {}, b, {}}
	check := func(t *testing.T, got tracetest.Trace) {
		assert.Equal(t, []tracing.CodeObject{a.CodeObjects[0], b.CodeObjects[0]}, got.CodeObjects)
		assert.Equal(t, []tracing.ThreadTraceData{a.ThreadTraces[0], b.ThreadTraces[0]}, got.ThreadTraces)
		assert.Len(t, got.Events, 2)
		assert.Zero(t, got.Stats.Lost)
		assert.Empty(t, got.Stats.Notices)
	}
	throughBothOutputs(t, [...]int{ample, ample, ample}, batches, check)

	var file bytes.Buffer
	_, err := Convert(&file, &scriptedDecoder{batches}, make([]byte, len(batches)))
	require.NoError(t, err)
	check(t, tracetest.Read(t, &file))
}

func TestThreadTracesCrowdOutOnlyEachOther(t *testing.T) {
	const limit = 64 << 10
	batches := []tracing.Batch{step(1, 10, 2*limit), step(2, 10, 10), step(3, 10, 10)}
	throughBothOutputs(t, [...]int{limit, limit, limit}, batches, func(t *testing.T, got tracetest.Trace) {
		assert.Equal(t, batches[0].ThreadTraces, got.ThreadTraces, "one of any size is taken when none waits")
		assert.Len(t, got.CodeObjects, 3)
		assert.Len(t, got.Events, 3)
		assert.Equal(t, tracing.Loss{Dropped: 2}, got.Stats.Lost)
		require.Len(t, got.Stats.Notices, 1)
		assert.Contains(t, got.Stats.Notices[0], "2 of 3 thread traces")
	})
}

func TestEventsDoNotCrowdOutItems(t *testing.T) {
	var processes, described int
	free := make(chan struct{})
	p, o := toFunction(func(b *tracing.Batch) {
		<-free
		processes += len(b.Processes)
		if len(b.ThreadTraces) > 0 && int(b.ThreadTraces[0].Process) <= processes {
			described++
		}
	})
	o.limit[cargoEvents] = 1
	r := scripted(p, o, step(1, 10, 10), step(2, 10, 10), step(3, 10, 10))
	sendAll(t, r)
	close(free)
	stats, err := r.finish()
	require.NoError(t, err)
	assert.Equal(t, 3, described, "each thread trace arrives, after its process")
	assert.Equal(t, tracing.DomainStats{Events: 1, Dropped: 2}, stats.Domains[tracing.Marker])
	assert.Equal(t, tracing.Loss{Dropped: 2}, stats.Lost)
}

func TestARefusedCodeObjectLeavesItsDescription(t *testing.T) {
	const limit = 64 << 10
	batches := []tracing.Batch{step(1, 10, 10), step(2, limit, 10)}
	throughBothOutputs(t, [...]int{ample, limit, ample}, batches, func(t *testing.T, got tracetest.Trace) {
		assert.Equal(t, []tracing.CodeObject{batches[0].CodeObjects[0], {Process: 2, ID: 2}}, got.CodeObjects)
		assert.Len(t, got.ThreadTraces, 2)
		assert.Equal(t, tracing.Loss{Dropped: 1}, got.Stats.Lost)
		require.Len(t, got.Stats.Notices, 1)
		assert.Contains(t, got.Stats.Notices[0], "1 of 2 code objects")
	})
}

func TestAnOutputThatEndsInsideAnItem(t *testing.T) {
	const lastWrite = 5 // the events, the code object in two, and two of the thread trace's four
	errEnded := errors.New("ended")
	for name, end := range map[string]func(*outbox) error{
		"it fails":       func(*outbox) error { return errEnded },
		"it is given up": func(o *outbox) error { o.fail(errEnded); return nil },
	} {
		var p packer
		var o *outbox
		writes := 0
		p, o = toFile(writerFunc(func(b []byte) (int, error) {
			if writes++; writes == lastWrite {
				return len(b), end(o)
			}
			return len(b), nil
		}))
		r := scripted(p, o, step(1, 10, 3<<20), step(2, 10, 10))
		sendAll(t, r)
		stats, err := r.finish()
		assert.ErrorIs(t, err, errEnded, name)
		assert.Equal(t, lastWrite, writes, name)
		assert.Equal(t, tracing.Loss{Dropped: 4}, stats.Lost, "%s: an event, a code object and two thread traces", name)
		assert.Regexp(t, "1 of 2 code objects.*2 of 2 thread traces", strings.Join(stats.Notices, " "), name)
	}
}
