package report_test

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
	"github.com/gpuprof/gpuprof/tracing/pprof"
	"github.com/gpuprof/gpuprof/tracing/report"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// history is a trace of a minute with one batch for each thing that happens. Its times are in milliseconds.
type history []tracing.Batch

func allocated(process uint32, at int64, size uint64) tracing.Batch {
	return tracing.Batch{Events: []tracing.Event{{
		Domain: tracing.Memory, Operation: tracing.Allocate, Process: process, Flags: tracing.HasDevice,
		Start: at * 1e6, End: at * 1e6, Address: uint64(at), Bytes: size,
	}}}
}

func exited(process uint32, at int64) tracing.Batch {
	return tracing.Batch{Exits: []tracing.ProcessExit{{Process: process, Time: at * 1e6}}}
}

func exitedLive(process uint32, at int64) tracing.Batch {
	b := exited(process, at)
	b.Exits[0].Live = true
	return b
}

func recordedFor(process uint32, from, to int64) tracing.Batch {
	return tracing.Batch{Intervals: []tracing.Interval{{Process: process, Start: from * 1e6, End: to * 1e6}}}
}

// open returns the trace as if it had been recorded so long after some moment.
func (h history) open(t *testing.T, after time.Duration) tracing.Reader {
	header := tracing.Header{Filter: everything, Wall: time.Unix(1e9, 0).Add(after)}
	file := tracetest.Encode(t, header, tracing.Stats{Duration: time.Minute}, h...)
	r, err := tracefile.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	return r
}

type memoryReport struct {
	Codes   []tracing.NoticeCode `json:"notice_codes"`
	Notices []string
	Memory  struct {
		Peak int64 `json:"peak_bytes"`
		End  int64 `json:"end_bytes"`
	}
}

func memoryReportOf(t *testing.T, r tracing.Reader, o report.Options) (keys memoryReport) {
	var text bytes.Buffer
	o.Format = report.JSON
	_, err := report.Write(&text, r, o)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text.Bytes(), &keys))
	return keys
}

func (m memoryReport) peakAndEnd() [2]int64 { return [2]int64{m.Memory.Peak, m.Memory.End} }

func heapOf(t *testing.T, r tracing.Reader) (inUse int64, comments string) {
	var file bytes.Buffer
	require.NoError(t, pprof.WriteHeap(&file, r))
	p, err := profile.Parse(&file)
	require.NoError(t, err)
	for _, sample := range p.Sample {
		inUse += sample.Value[3]
	}
	return inUse, strings.Join(p.Comments, "\n")
}

func TestMemoryOfProcessesThatExit(t *testing.T) {
	for name, c := range map[string]struct {
		history
		peak, end int64
	}{
		"one program": {history{allocated(1, 10, 5), exited(1, 20)}, 5, 5},
		"programs in turn": {
			history{allocated(1, 10, 5), exited(1, 20), allocated(2, 30, 3), exited(2, 40)}, 5, 3,
		},
		"an exit that is stored late": {
			history{allocated(1, 10, 5), allocated(2, 30, 3), exited(2, 40), exited(1, 20)}, 5, 3,
		},
		"ranks": {history{allocated(1, 10, 5), allocated(2, 11, 3), exited(1, 20), exited(2, 2020)}, 8, 8},
		"a rank that allocates after the other has gone": {
			history{allocated(1, 10, 5), allocated(2, 11, 3), exited(1, 20), allocated(2, 25, 1), exited(2, 30)}, 8, 9,
		},
		"a worker that ends long before": {
			history{allocated(1, 10, 5), allocated(2, 11, 3), exited(1, 20), exited(2, 2021)}, 8, 3,
		},
		"a quiet process":            {history{allocated(1, 10, 5), allocated(2, 30, 3), exited(2, 40)}, 8, 5},
		"a launcher that ends later": {history{allocated(1, 10, 5), exited(1, 20), exited(2, 9000)}, 5, 5},
		"an exit for each vendor":    {history{allocated(1, 10, 5), exited(1, 20), exited(1, 21)}, 5, 5},
		"a live trace":               {history{allocated(1, 10, 5), exitedLive(1, 20)}, 5, 0},
		"exec": {
			history{allocated(1, 10, 5), exited(1, 20), allocated(1, 30, 3), exited(1, 40)}, 5, 3,
		},
		"exec that is stored late": {
			history{allocated(1, 10, 5), allocated(1, 30, 3), exited(1, 20), exited(1, 40)}, 5, 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := memoryReportOf(t, c.open(t, 0), report.Options{})
			assert.Equal(t, [2]int64{c.peak, c.end}, r.peakAndEnd())
			assert.Equal(t, c.end > c.peak, strings.Contains(strings.Join(r.Notices, " "), "more than the peak"))
			inUse, _ := heapOf(t, c.open(t, 0))
			assert.Equal(t, c.end, inUse)
		})
	}
}

func TestTheMemoryOfEarlierProcessesIsMentioned(t *testing.T) {
	const notice = "The memory at the end leaves out 200 B that earlier processes held as they exited."
	for name, c := range map[string]struct {
		history
		want []string
	}{
		"one program": {history{allocated(1, 10, 200), exited(1, 20)}, nil},
		"ranks":       {history{allocated(1, 10, 200), allocated(2, 11, 1), exited(1, 20), exited(2, 30)}, nil},
		"a rank that is killed first": {
			history{allocated(1, 10, 200), allocated(2, 11, 1), exited(1, 20), exited(2, 3000)}, []string{notice},
		},
		"a live trace": {history{allocated(1, 10, 200), exitedLive(1, 20)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			assert.ElementsMatch(t, c.want, memoryReportOf(t, c.open(t, 0), report.Options{}).Notices)
			_, comments := heapOf(t, c.open(t, 0))
			assert.Equal(t, c.want != nil, strings.Contains(comments, notice), comments)
		})
	}
}

func TestExitsInAWindow(t *testing.T) {
	h := history{allocated(1, 10, 5), exited(1, 20), allocated(2, 30, 3), exited(2, 40)}
	for _, c := range []struct {
		from, to  time.Duration
		peak, end int64
	}{{0, 15, 5, 5}, {0, 25, 5, 0}, {25, 35, 3, 3}, {25, 50, 3, 3}, {45, 50, 0, 0}} {
		r := memoryReportOf(t, h.open(t, 0), report.Options{From: c.from * milli, To: c.to * milli})
		assert.Equal(t, [2]int64{c.peak, c.end}, r.peakAndEnd(), "%+v", c)
	}
}

func TestAnExitFollowsAllTheEventsOfALargeBatch(t *testing.T) {
	const blocks = 70_000 // more than a chunk holds
	all := exited(1, blocks+1)
	for i := range int64(blocks) {
		all.Events = append(all.Events, allocated(1, i+1, 1).Events...)
	}
	r := memoryReportOf(t, history{all}.open(t, 0), report.Options{})
	assert.Equal(t, [2]int64{blocks, blocks}, r.peakAndEnd())
}

func TestMemoryOfMergedFiles(t *testing.T) {
	merged := func(h history, apart time.Duration) memoryReport {
		return memoryReportOf(t, load.Merge(h.open(t, 0), h.open(t, apart)), report.Options{})
	}
	run := history{allocated(1, 1000, 5), exited(1, 59_000)}
	assert.Equal(t, [2]int64{10, 10}, merged(run, time.Second).peakAndEnd(), "the ranks of a job")
	inTurn := merged(run, time.Hour)
	assert.Equal(t, [2]int64{5, 5}, inTurn.peakAndEnd())

	unended := merged(run[:1], time.Hour)
	assert.Equal(t, [2]int64{10, 10}, unended.peakAndEnd(), "the end of a file is no exit")
	const doubt = "The memory in use may be too high or too low"
	assert.Contains(t, strings.Join(unended.Notices, " "), doubt)
	assert.NotContains(t, strings.Join(inTurn.Notices, " "), doubt)
}

func TestMemoryIsInDoubtOnlyAcrossAPause(t *testing.T) {
	for name, c := range map[string]struct {
		history
		inDoubt bool
	}{
		"no allocations": {history{recordedFor(1, 1, 10), recordedFor(1, 20, 30)}, false},
		"the window's edges": {
			history{recordedFor(1, 5, 59_900), allocated(1, 10, 5), allocated(1, 59_950, 5)}, false,
		},
		"a pause before":         {history{recordedFor(1, 1, 10), recordedFor(1, 20, 30), allocated(1, 25, 5)}, false},
		"a pause after":          {history{recordedFor(1, 1, 10), allocated(1, 5, 5), recordedFor(1, 20, 30)}, true},
		"a pause until the exit": {history{recordedFor(1, 1, 10), allocated(1, 5, 5), exited(1, 3000)}, true},
		"a pause after the exit": {history{
			recordedFor(1, 1, 10), allocated(1, 5, 5), exited(1, 15), recordedFor(2, 20, 30), allocated(2, 25, 5),
		}, false},
		"processes that stop in turn": {
			history{recordedFor(1, 1, 100), recordedFor(2, 2, 200), allocated(1, 5, 5), allocated(2, 150, 5)}, false,
		},
		"a process that stops early": {
			history{recordedFor(1, 1, 100), recordedFor(2, 2, 9000), allocated(1, 5, 5), allocated(2, 8000, 5)}, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := []tracing.NoticeCode{}
			if c.inDoubt {
				want = append(want, tracing.NoticeNotRecorded)
			}
			codes := memoryReportOf(t, c.open(t, 0), report.Options{}).Codes
			isOther := func(code tracing.NoticeCode) bool { return code == tracing.NoticeOther }
			assert.Equal(t, want, slices.DeleteFunc(codes, isOther))
			_, comments := heapOf(t, c.open(t, 0))
			assert.Equal(t, c.inDoubt, strings.Contains(comments, "was not being recorded"), comments)
		})
	}
}

func TestRestartedWorkersAreNoLeak(t *testing.T) {
	findings := func(haveExits bool) []string {
		const gpu = "GPU-1"
		var all tracing.Batch
		s := loop(new(script), func(s *script, i int) {
			worker := uint32(1000 + i)
			s.Allocate(7, 1, 8<<20)
			s.Events[len(s.Events)-1].Process = worker
			model(s).Wait(4)
			all.Devices = append(all.Devices, tracing.Device{Process: worker, UUID: gpu})
			if haveExits {
				all.Exits = append(all.Exits, tracing.ProcessExit{Process: worker, Time: s.Host - 1})
			}
		})
		all.Devices = append(all.Devices, tracing.Device{Process: s.Events[0].Process, UUID: gpu})
		all.Events = s.Events
		summary, err := report.Write(io.Discard, history{all}.open(t, 0), report.Options{})
		require.NoError(t, err)
		return kindsAndLines(summary)
	}
	assert.Equal(t, []string{"memory_growth 7"}, findings(false))
	assert.Empty(t, findings(true))
}
