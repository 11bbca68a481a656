package session

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// markBy is a batch in which a process describes itself and makes one mark.
func markBy(process uint32, at, watermark int64) *tracing.Batch {
	return &tracing.Batch{
		Processes: []tracing.Process{{ID: process, Name: "worker", Vendor: tracing.CUDA}},
		Events: []tracing.Event{
			{Domain: tracing.Marker, Operation: tracing.Mark, Name: "step", Process: process, Start: at, End: at},
		},
		Watermark: watermark,
	}
}

func closeMerger(t *testing.T, m *Merger, file *bytes.Buffer, notices ...string) tracetest.Trace {
	t.Helper()
	stats, err := m.Close(time.Minute, notices, time.Now().Add(time.Minute))
	require.NoError(t, err)
	tr := tracetest.Read(t, file)
	assert.Equal(t, stats.Lost, tr.Stats.Lost)
	return tr
}

func TestMergerHoldsTheWatermarkForTheSlowestProcess(t *testing.T) {
	var file bytes.Buffer
	m := NewMerger(&file, tracing.Header{})
	fast, slow := m.NewSource("fast"), m.NewSource("slow")
	slow.Send(markBy(2, 100, 100), tracing.Stats{})
	fast.Send(markBy(1, 900, 900), tracing.Stats{})
	assert.EqualValues(t, 100, m.output.tally.watermark)

	fast.Send(markBy(1, longestLag+500, longestLag+500), tracing.Stats{})
	assert.EqualValues(t, 500, m.output.tally.watermark, "but not for ever")
	slow.Send(markBy(2, 200, 200), tracing.Stats{})
	assert.EqualValues(t, 500, m.output.tally.watermark, "and it never goes back")

	slow.Close()
	fast.Send(markBy(1, longestLag+600, longestLag+600), tracing.Stats{})
	assert.Equal(t, longestLag+600, m.output.tally.watermark)
	fast.Close()

	tr := closeMerger(t, m, &file)
	assert.Len(t, tr.Events, 5)
	assert.Len(t, tr.Processes, 2)
	assert.Equal(t, tracing.Loss{Late: 1}, tr.Stats.Lost)
}

func TestMergerCountsEachLossOnce(t *testing.T) {
	dropped := func(n uint64) tracing.Stats {
		return tracing.Stats{
			Lost:    tracing.Loss{Dropped: n},
			Domains: map[tracing.Domain]tracing.DomainStats{tracing.Marker: {Dropped: n}},
		}
	}
	var file bytes.Buffer
	m := NewMerger(&file, tracing.Header{})
	a, b := m.NewSource("a"), m.NewSource("b")
	a.Send(markBy(1, 1, 0), dropped(1))
	a.Conclude(markBy(1, 2, 0), dropped(2))
	a.Send(markBy(1, 3, 0), dropped(10)) // its second recording
	b.Conclude(markBy(2, 4, 0), dropped(100))
	b.Report("It died.", tracing.Loss{Unknown: true})
	b.Close()

	want := tracing.Loss{Dropped: 112, Unknown: true}
	progress, err := m.Progress()
	require.NoError(t, err)
	assert.Equal(t, tracing.Stats{Events: 4, Lost: want}, progress)

	a.Conclude(new(tracing.Batch), dropped(10))
	a.Close()
	stats := closeMerger(t, m, &file).Stats
	assert.Equal(t, want, stats.Lost)
	assert.Equal(t, tracing.DomainStats{Events: 4, Dropped: 112}, stats.Domains[tracing.Marker])
}

func TestMergerTellsEachNoticeOnce(t *testing.T) {
	var file bytes.Buffer
	m := NewMerger(&file, tracing.Header{})
	for _, name := range []string{"a", "b", "c"} {
		s := m.NewSource(name)
		s.Send(new(tracing.Batch), tracing.Stats{Notices: []string{"Shared."}})
		s.Conclude(new(tracing.Batch), tracing.Stats{Notices: []string{"Shared."}})
		if name == "b" {
			s.Report("Its own.", tracing.Loss{})
		}
		s.Close()
	}
	assert.Equal(t, []string{"Of the run.", "a and 2 more: Shared.", "b: Its own."},
		closeMerger(t, m, &file, "Of the run.").Stats.Notices)
}

func TestMergerCountsWhatAFailedOutputLacks(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	m := NewMerger(writer, tracing.Header{})
	s := m.NewSource("a")
	s.Conclude(markBy(1, 1, 0), tracing.Stats{})
	s.Close()
	stats, err := m.Close(time.Minute, nil, time.Now().Add(time.Minute))
	require.ErrorIs(t, err, io.ErrClosedPipe)
	assert.Zero(t, stats.Events)
	assert.EqualValues(t, 1, stats.Lost.Dropped)
}
