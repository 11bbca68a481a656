package tracefile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// markers returns a batch of n events, each changed by edit.
func markers(n int, edit func(i int, e *tracing.Event)) tracing.Batch {
	b := tracing.Batch{Processes: []tracing.Process{{ID: 1}}, Events: make([]tracing.Event, n), Watermark: int64(n)}
	for i := range b.Events {
		b.Events[i] = tracing.Event{
			Domain: tracing.Marker, Operation: tracing.Mark, Process: 1, Start: int64(i + 1), End: int64(i + 1),
		}
		edit(i, &b.Events[i])
	}
	return b
}

// Each batch exceeds a limit that the reader enforces, so the writer must
// split it or reset its tables. The validator sees a watermark given too early.
func TestBatchesBeyondTheFormatsLimits(t *testing.T) {
	skipLarge(t)
	padding := strings.Repeat("x", 100<<10)
	fields := make([]tracing.Field, 200)
	counters := make([]tracing.CounterValue, 300)
	for i := range counters {
		counters[i].Name = fmt.Sprint(i)
	}
	described := markers(1, func(_ int, e *tracing.Event) { e.Process, e.Flags = 5000, tracing.HasDevice })
	for id := range uint32(5000) {
		described.Processes = append(described.Processes, tracing.Process{ID: id + 2})
		described.Devices = append(described.Devices, tracing.Device{Process: 5001 - id})
	}
	for name, batch := range map[string]tracing.Batch{
		"events": markers(70_000, func(int, *tracing.Event) {}),
		"shapes": markers(70_000, func(i int, e *tracing.Event) { e.Thread = uint32(i) }),
		"strings": markers(70_000, func(i int, e *tracing.Event) {
			e.Name, e.Fields = fmt.Sprint(i), []tracing.Field{{Text: fmt.Sprint(-i)}}
		}),
		"string bytes": markers(200, func(i int, e *tracing.Event) { e.Name = fmt.Sprint(i, padding) }),
		"fields":       markers(1500, func(_ int, e *tracing.Event) { e.Fields = fields }),
		"origins": markers(70_000, func(i int, e *tracing.Event) {
			e.Origin = &tracing.Origin{Stack: []tracing.Frame{{Line: i}}}
		}),
		"frames": markers(600, func(i int, e *tracing.Event) {
			e.Capture = &tracing.Origin{Stack: slices.Repeat([]tracing.Frame{{Line: i}}, 1000)}
		}),
		"label bytes": markers(5000, func(i int, e *tracing.Event) {
			e.Origin = &tracing.Origin{Labels: []tracing.Label{{Value: fmt.Sprint(i, padding[:4000])}}}
		}),
		"counter values": markers(1000, func(_ int, e *tracing.Event) { e.Counters = counters }),
		"counter sets": markers(70_000, func(i int, e *tracing.Event) {
			e.Counters = []tracing.CounterValue{counters[i%20], counters[20+i/20%20], counters[40+i/400]}
		}),
		"counters in sets": markers(2500, func(i int, e *tracing.Event) { e.Counters = counters[i%50 : 250+i/50] }),
		"descriptions":     described,
	} {
		t.Run(name, func(t *testing.T) {
			got := tracetest.Read(t, bytes.NewReader(tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, batch)))
			assert.True(t, reflect.DeepEqual(batch.Events, got.Events))
			assert.Equal(t, batch.Processes, got.Processes)
			assert.Equal(t, batch.Devices, got.Devices)
			assert.Empty(t, got.Stats.Notices)
		})
	}
}

func TestOversizedInputIsCutAndNoticed(t *testing.T) {
	huge := strings.Repeat("é", 10<<20)
	batch := markers(3, func(i int, e *tracing.Event) { e.Name = []string{huge, huge, "next"}[i] })
	batch.Events[0].Fields = slices.Repeat([]tracing.Field{{Name: huge, Text: huge}}, 1000)
	batch.Processes[0].Name = huge
	stats := tracing.Stats{Notices: slices.Repeat([]string{huge}, 5000)}
	got := tracetest.Read(t, bytes.NewReader(tracetest.Encode(t,
		tracing.Header{Host: huge, Filter: huge}, stats, batch)))

	for _, e := range got.Events[:2] {
		kept, cut := strings.CutSuffix(e.Name, "…")
		assert.True(t, cut && strings.HasPrefix(huge, kept) && utf8.ValidString(kept))
		assert.InDelta(t, 1<<20, len(e.Name), 1)
	}
	assert.Len(t, got.Events[0].Fields, 256)
	assert.Equal(t, "next", got.Events[2].Name)
	own := strings.Join(got.Stats.Notices[512:], " ")
	assert.Contains(t, own, "4488 more notices")
	assert.Contains(t, own, "too long for the trace")
	assert.Contains(t, own, "more than 256 fields")
}

func TestStringsNeedNotBeInterned(t *testing.T) {
	const text = "abcdefgh"
	shared := markers(1000, func(i int, e *tracing.Event) { e.Name = text[:1+i%8] })
	copied := markers(1000, func(i int, e *tracing.Event) { e.Name = strings.Clone(text[:1+i%8]) })
	file := tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, shared)
	assert.Equal(t, shared.Events, tracetest.Read(t, bytes.NewReader(file)).Events)
	assert.Equal(t, file, tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, copied))
}

func TestNoAllocationForAnEventOnceWarm(t *testing.T) {
	workload := tracetest.Workload{Launches: 2048, Threads: 4, Kernels: 20, Frames: 20}
	batch := &workload.Batches()[0]
	batch.Processes, batch.Devices, batch.Events[0].Fields = nil, nil, []tracing.Field{{Name: "kind", Text: "device"}}
	const warmUp, runs = 3, 10

	file := bytes.NewBuffer(make([]byte, 0, 1<<20))
	w, err := tracefile.NewWriter(file, workload.Header())
	require.NoError(t, err)
	for range warmUp {
		require.NoError(t, w.Write(batch))
	}
	assert.Zero(t, testing.AllocsPerRun(runs, func() { err = errors.Join(err, w.Write(batch)) }), "writing")
	require.NoError(t, err)

	r, err := tracefile.NewReader(file)
	require.NoError(t, err)
	for range warmUp {
		_, err = r.Next()
	}
	// The zstd decoder's pools lose entries at random under the race detector.
	assert.Less(t, testing.AllocsPerRun(runs, func() { _, err = r.Next() }), float64(len(batch.Events))/20, "reading")
	require.NoError(t, err)
}

// fullDisk takes a number of writes, and then only one byte of each.
type fullDisk struct {
	room, writes int
	err          error
}

func (d *fullDisk) Write(b []byte) (int, error) {
	d.writes++
	if d.writes > d.room {
		return 1, d.err
	}
	return len(b), nil
}

func TestWriteErrorsStick(t *testing.T) {
	errFull := errors.New("disk full")
	_, err := tracefile.NewWriter(&fullDisk{err: errFull}, tracing.Header{})
	require.ErrorIs(t, err, errFull)

	for given, want := range map[error]error{errFull: errFull, nil: io.ErrShortWrite} {
		disk := &fullDisk{room: 1, err: given}
		w, err := tracefile.NewWriter(disk, tracing.Header{})
		require.NoError(t, err)
		assert.ErrorIs(t, w.Write(&tracing.Batch{}), want)
		assert.ErrorIs(t, w.Write(&tracing.Batch{}), want)
		assert.ErrorIs(t, w.Close(tracing.Stats{}), want)
		assert.Equal(t, 2, disk.writes)
	}
}

func TestNothingIsWrittenAfterClose(t *testing.T) {
	var log writeLog
	w, err := tracefile.NewWriter(&log, tracing.Header{})
	require.NoError(t, err)
	require.NoError(t, w.Close(tracing.Stats{}))
	assert.NoError(t, w.Close(tracing.Stats{}))
	assert.ErrorContains(t, w.Write(&tracing.Batch{}), "after Close")
	assert.Len(t, log.ends, 2)
}
