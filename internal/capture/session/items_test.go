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
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// scriptedDecoder adds one of its batches in each call, for one byte of records.
type scriptedDecoder struct{ batches []tracing.Batch }

// scripted returns what makes one decoder of the batches, and after it decoders of nothing.
func scripted(batches []tracing.Batch) func() capture.Decoder {
	return func() capture.Decoder {
		d := &scriptedDecoder{batches}
		batches = nil
		return d
	}
}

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

func (d *scriptedDecoder) Header() (tracing.Header, bool)   { return tracing.Header{}, true }
func (d *scriptedDecoder) Ended() bool                      { return len(d.batches) == 0 }
func (d *scriptedDecoder) Settled() int64                   { return never }
func (d *scriptedDecoder) Unfinished(int64) []tracing.Event { return nil }
func (d *scriptedDecoder) Finish(*tracing.Batch)            {}
func (d *scriptedDecoder) Stats() tracing.Stats             { return tracing.Stats{} }

func sendAll(t *testing.T, o *output, batches ...tracing.Batch) {
	var unsent []tracing.Process
	for _, b := range batches {
		b.Processes = append(unsent, b.Processes...)
		b.Watermark = max(b.Watermark, o.tally.watermark)
		require.NoError(t, o.send(tracing.Header{}, &b, tracing.Loss{}, false))
		unsent = b.Processes
	}
}

func closeOutput(o *output) (tracing.Stats, error) {
	return o.close(tracing.Stats{}, time.Now().Add(time.Minute))
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

// throughBothOutputs sends the batches while the output is blocked, and checks
// what arrives once it is free.
func throughBothOutputs(t *testing.T, limit [contentKinds]int, batches []tracing.Batch,
	check func(*testing.T, tracetest.Trace)) {
	run := func(t *testing.T, free chan struct{}, o *output) tracing.Stats {
		o.queue.limit = limit
		sendAll(t, o, batches...)
		close(free)
		stats, err := closeOutput(o)
		require.NoError(t, err)
		assert.Zero(t, o.queue.held)
		return stats
	}
	t.Run("file", func(t *testing.T) {
		var file bytes.Buffer
		free := make(chan struct{})
		o := toFile(writerFunc(func(b []byte) (int, error) { <-free; return file.Write(b) }))
		stats := run(t, free, o)
		got := tracetest.Read(t, &file)
		assert.Equal(t, stats.Lost, got.Stats.Lost)
		check(t, got)
	})
	t.Run("function", func(t *testing.T) {
		var got tracetest.Trace
		free := make(chan struct{})
		o := toFunction(func(b *tracing.Batch) { <-free; got.Add(b) })
		got.Check(t, run(t, free, o))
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
	_, err := Convert(&file, scripted(batches), make([]byte, len(batches)))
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
	o := toFunction(func(b *tracing.Batch) {
		<-free
		processes += len(b.Processes)
		if len(b.ThreadTraces) > 0 && int(b.ThreadTraces[0].Process) <= processes {
			described++
		}
	})
	o.queue.limit[ofEvents] = 1
	sendAll(t, o, step(1, 10, 10), step(2, 10, 10), step(3, 10, 10))
	close(free)
	stats, err := closeOutput(o)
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
	for name, end := range map[string]func(*queue) error{
		"it fails":       func(*queue) error { return errEnded },
		"it is given up": func(o *queue) error { o.fail(errEnded); return nil },
	} {
		var o *output
		writes := 0
		o = toFile(writerFunc(func(b []byte) (int, error) {
			if writes++; writes == lastWrite {
				return len(b), end(o.queue)
			}
			return len(b), nil
		}))
		sendAll(t, o, step(1, 10, 3<<20), step(2, 10, 10))
		stats, err := closeOutput(o)
		assert.ErrorIs(t, err, errEnded, name)
		assert.Equal(t, lastWrite, writes, name)
		assert.Equal(t, tracing.Loss{Dropped: 4}, stats.Lost, "%s: an event, a code object and two thread traces", name)
		assert.Regexp(t, "1 of 2 code objects.*2 of 2 thread traces", strings.Join(stats.Notices, " "), name)
	}
}

// sizes notes how many items each batch that it is sent has.
type sizes []int

func (s *sizes) Send(b *tracing.Batch, _ capture.Decoder) {
	*s = append(*s, len(b.CodeObjects)+len(b.ThreadTraces))
}

func (s *sizes) End(b *tracing.Batch, d capture.Decoder, _ error) { s.Send(b, d) }

// Items that waited in the batch would count against no backlog.
func TestItemsDoNotWaitForTheirBatchToFill(t *testing.T) {
	var sent sizes
	newDecoder := scripted([]tracing.Batch{step(1, 10, 10), {}})
	reader := NewReader(func(error) capture.Decoder { return newDecoder() }, &sent)
	require.NoError(t, reader.Feed([]byte{0}))
	assert.Equal(t, sizes{2}, sent)
}
