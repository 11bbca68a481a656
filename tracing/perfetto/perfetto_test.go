package perfetto

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// tight makes a few thousand events go through every bound but that on tracks.
var tight = limits{minQueue: 4 << 10, maxQueue: 256 << 10, step: 64, launches: 256, entries: 32}

func kernel(start, end int64, correlation uint64) tracing.Event {
	return tracing.Event{
		Domain: tracing.Kernel, Operation: tracing.Execute, Name: "k", Start: start, End: end,
		Correlation: correlation, Process: 7, Flags: tracing.HasDevice, Stream: 13,
	}
}

func call(start, end int64, correlation uint64) tracing.Event {
	return tracing.Event{
		Domain: tracing.Runtime, Operation: "cudaLaunchKernel", Start: start, End: end,
		Correlation: correlation, Process: 7, Thread: 8, Flags: tracing.Launch,
	}
}

func marker(name string, start, end int64) tracing.Event {
	return tracing.Event{
		Domain: tracing.Marker, Operation: tracing.Range, Name: name, Start: start, End: end, Process: 7, Thread: 8,
	}
}

func oneBatch(events ...tracing.Event) recording {
	return recording{batches: []tracing.Batch{{
		Processes: []tracing.Process{{ID: 7, Name: "server"}},
		Devices:   []tracing.Device{{Process: 7, Name: "NVIDIA H100"}},
		Events:    events,
	}}}
}

func TestWorkloadsKeepEveryDurationAndArrow(t *testing.T) {
	if testing.Short() {
		t.Skip("it is large, and -short leaves out Perfetto's trace processor")
	}
	launches := tracetest.Workload{Launches: 4000, Threads: 4, Kernels: 40, BatchSize: 300, Lag: 300 * time.Microsecond}
	graphs := tracetest.Workload{Launches: 12, Threads: 2, Kernels: 40, GraphNodes: 700, BatchSize: 300}
	stuck := launches
	stuck.Lag = time.Hour
	for name, test := range map[string]struct {
		tracetest.Workload
		limits
	}{
		"launches":               {launches, defaultLimits},
		"launches, tight":        {launches, tight},
		"graphs, tight":          {graphs, tight},
		"watermark stuck, tight": {stuck, tight},
	} {
		t.Run(name, func(t *testing.T) {
			r := recording{header: test.Header(), batches: test.Batches()}
			got := query(t, r.export(t, test.limits), selectSlices, selectArrows,
				`select count(distinct track_id) from slice where category != 'gpuprof'`)
			require.Equal(t, wantSlices(r.events()), got[0])
			require.Len(t, got[1], test.Launches*max(1, test.GraphNodes))
			require.Equal(t, wantArrows(r.events()), got[1])
			assert.Equal(t, []string{fmt.Sprint(2 * test.Threads)}, got[2],
				"nothing overlaps, so no track needs a second lane")
		})
	}
}

// Few distinct times make every kind of tie and overlap. The watermarks are
// wrong, so many events are late.
func TestAnyIntervalsKeepTheirDurations(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var r recording
	for b := range int64(60) {
		batch := tracing.Batch{Watermark: 40 * b}
		for range 100 {
			start := 1 + 40*b + random.Int64N(80) - min(40*b, 60*random.Int64N(2))
			end := start + random.Int64N(1<<random.IntN(6))
			e := []tracing.Event{
				kernel(start, end, 0), marker(fmt.Sprint(start), start, end), {
					Domain: tracing.Sync, Start: start, End: end, Process: 9,
				},
			}
			batch.Events = append(batch.Events, e[random.IntN(len(e))])
		}
		r.batches = append(r.batches, batch)
	}
	for _, l := range []limits{defaultLimits, tight} {
		require.Equal(t, wantSlices(r.events()), query(t, r.export(t, l), selectSlices)[0])
	}
}

func TestMoreOverlapThanLanesOrDepth(t *testing.T) {
	var events []tracing.Event
	for i := range int64(2 * maxLanes) {
		events = append(events, kernel(1+i, 10_000+i, 0), marker("nested", 1+i, 10_000-i))
	}
	require.Equal(t, wantSlices(events), query(t, oneBatch(events...).export(t, defaultLimits), selectSlices)[0])
}

func TestNesting(t *testing.T) {
	driver := call(200, 300, 0)
	driver.Domain, driver.Operation = tracing.Driver, "cuLaunchKernel"
	r := oneBatch(
		driver, call(200, 300, 0), marker("mark", 350, 350), marker("inner", 100, 400), marker("next", 400, 500),
		marker("outer", 100, 900), marker("astride", 800, 1000),
		kernel(100, 300, 0), kernel(200, 400, 0), kernel(300, 500, 0), kernel(320, 330, 0),
	)
	got := query(t, r.export(t, defaultLimits),
		`select s.name, p.name, tid from slice s left join slice p on p.id = s.parent_id
			join thread_track t on t.id = s.track_id join thread using (utid)`,
		`select t.name, count(*), max(depth) from slice join track t on t.id = track_id
		where category = 'kernel' group by t.id`)
	assert.Equal(t, []string{
		"astride\tNULL\t8", "cuLaunchKernel\tcudaLaunchKernel\t8", "cudaLaunchKernel\tinner\t8",
		"inner\touter\t8", "mark\tinner\t8", "next\touter\t8", "outer\tNULL\t8",
	}, got[0])
	assert.Equal(t, []string{"GPU 0 stream 13\t1\t0", "GPU 0 stream 13\t1\t0", "GPU 0 stream 13\t2\t0"}, got[1])
}

func TestArrows(t *testing.T) {
	copied, filled, foreign := kernel(420, 430, 3), kernel(440, 440, 3), kernel(150, 160, 1)
	copied.Domain, filled.Domain, foreign.Process = tracing.Copy, tracing.Memset, 9
	linked := []tracing.Event{
		kernel(150, 160, 1), call(100, 200, 1), // reported before its launch
		call(200, 300, 2), kernel(200, 210, 2), kernel(200, 220, 2), // at the very start of its launch
		call(300, 400, 3), kernel(400, 410, 3), copied, filled, // a graph
		call(500, 500, 4), kernel(510, 520, 4), // a launch that has no duration
		call(600, 700, 5),   // launched nothing
		kernel(800, 810, 6), // its launch was not recorded
		foreign,
	}
	backwards := []tracing.Event{call(1000, 1100, 7), kernel(900, 910, 7)}
	got := query(t, oneBatch(slices.Concat(linked, backwards)...).export(t, defaultLimits), selectArrows,
		`select extract_arg(arg_set_id, 'debug.work_without_arrow') from slice where name = 'recording'`)
	require.Len(t, got[0], 7)
	assert.Equal(t, wantArrows(linked), got[0])
	assert.Equal(t, []string{"3"}, got[1])
}

func TestNamesArgumentsAndTracks(t *testing.T) {
	saxpy := kernel(100, 200, 5)
	saxpy.Name, saxpy.Grid, saxpy.Block = "_Z5saxpyifPfS_", [3]uint32{64, 2, 1}, [3]uint32{256, 1, 1}
	saxpy.Registers, saxpy.SharedMemory, saxpy.Graph, saxpy.Node = 32, 1024, 2, 2<<32|1
	failed := call(300, 400, 0)
	failed.Result, failed.Flags = -2, tracing.Unfinished
	r := oneBatch(saxpy, failed, marker("_Z1fv \xff\"", 500, 600),
		tracing.Event{
			Domain: tracing.Copy, Operation: tracing.HostToDevice, Start: 700, End: 800,
			Process: 7, Stream: 2, Bytes: 4096,
		},
		tracing.Event{Domain: "cuda.memory_pool", Start: 900, End: 900, Process: 7, Device: 3,
			Flags: tracing.HasDevice, Address: 255,
			Fields: []tracing.Field{{Name: "size"}, {Name: "kind", Text: "local"}}},
	)
	got := query(t, r.export(t, defaultLimits),
		`select ts, category, name from slice where category != 'gpuprof'`,
		`select ts, key, coalesce(int_value, string_value) from slice join args using (arg_set_id)
		where key glob 'debug.*' and category != 'gpuprof'`,
		`select t.name, parent.name, p.name, pid from slice join process_track t on t.id = track_id
			join process p using (upid) left join track parent on parent.id = t.parent_id`)
	assert.Equal(t, []string{
		"100\tkernel\tsaxpy(int, float, float*, float*)", "300\truntime\tcudaLaunchKernel",
		"500\tmarker\t_Z1fv \ufffd\"",
		"700\tcopy\thost_to_device", "900\tcuda.memory_pool\tcuda.memory_pool",
	}, got[0])
	assert.Equal(t, []string{
		"100\tdebug.block\t256, 1, 1", "100\tdebug.correlation\t5", "100\tdebug.graph\t2", "100\tdebug.grid\t64, 2, 1",
		"100\tdebug.node\t8589934593", "100\tdebug.registers\t32", "100\tdebug.shared_memory\t1024",
		"100\tdebug.symbol\t_Z5saxpyifPfS_",
		"300\tdebug.result\t-2", "300\tdebug.unfinished\t1", "700\tdebug.bytes\t4096",
		"900\tdebug.address\t255", "900\tdebug.kind\tlocal", "900\tdebug.size\t0",
	}, got[1])
	assert.Equal(t, []string{
		"GPU 0 stream 13\tGPU 0: NVIDIA H100\tserver\t7",
		"GPU 3 cuda.memory_pool\tGPU 3\tserver\t7", "stream 2\tNULL\tserver\t7",
	}, got[2])
}

func TestLossesShow(t *testing.T) {
	r := recording{
		header: tracing.Header{Start: 100, Wall: time.Unix(1_700_000_000, 0)},
		batches: []tracing.Batch{
			{Watermark: 200, Lost: tracing.Loss{Dropped: 5}},
			{Watermark: 300, Lost: tracing.Loss{Dropped: 5, Late: 1}},
			{Watermark: 400, Lost: tracing.Loss{Dropped: 7, Untimed: 1}},
		},
		stats: tracing.Stats{
			Duration: 900, Lost: tracing.Loss{Dropped: 7, Untimed: 1, Unknown: true},
			Notices: []string{"The disk was slow."},
		},
	}
	got := query(t, r.export(t, defaultLimits), `select ts, dur, name from slice`, `select to_realtime(150)`)
	assert.Equal(t, []string{
		"100\t0\tThe disk was slow.",
		"100\t900\tINCOMPLETE recording: 7 dropped, 1 untimed, an unknown number missing",
		"200\t0\tlost: 5 dropped",
		"400\t0\tlost: 2 dropped, 1 untimed",
	}, got[0])
	assert.Equal(t, []string{"1700000000000000050"}, got[1])
}

func TestStateStaysWithinItsLimits(t *testing.T) {
	w, err := newWriter(io.Discard, tracing.Header{}, tight)
	require.NoError(t, err)
	for i := range uint32(20_000) {
		// The watermark never moves, and all is new: first names, then threads too.
		e := call(int64(i+1), int64(i+2), uint64(i+1))
		e.Name = fmt.Sprint(i, strings.Repeat("x", 100))
		e.Origin = &tracing.Origin{
			Stack: []tracing.Frame{{Line: int(i)}}, Labels: []tracing.Label{{Key: "request", Value: e.Name}},
		}
		if i > 10_000 {
			e.Process, e.Thread = i, i
		}
		require.NoError(t, w.Write(&tracing.Batch{Events: []tracing.Event{e}}))
		require.Less(t, w.queue.bytes, tight.maxQueue+2048)
		require.LessOrEqual(t, len(w.launches.newer)+len(w.launches.older), 2*tight.launches)
		require.LessOrEqual(t, max(len(w.strings.ids), len(w.shapes.Shapes), len(w.tracks.byKey),
			len(w.tracks.described)), 2*tight.entries)
	}
	require.NoError(t, w.Close(tracing.Stats{}))
	assert.Zero(t, w.queue.bytes)
}

type failingWriter struct{ writes, failAt int }

var errDiskFull = errors.New("disk full")

func (f *failingWriter) Write(b []byte) (int, error) {
	f.writes++
	if f.writes >= f.failAt {
		return 0, errDiskFull
	}
	return len(b), nil
}

func TestErrorsStick(t *testing.T) {
	_, err := NewWriter(&failingWriter{failAt: 1}, tracing.Header{})
	require.ErrorIs(t, err, errDiskFull)

	out := &failingWriter{failAt: 2}
	w, err := NewWriter(out, tracing.Header{})
	require.NoError(t, err)
	require.ErrorIs(t, w.Close(tracing.Stats{}), errDiskFull)
	require.ErrorIs(t, w.Write(&tracing.Batch{}), errDiskFull)
	require.ErrorIs(t, w.Close(tracing.Stats{}), errDiskFull)
	assert.Equal(t, 2, out.writes)

	w, err = NewWriter(io.Discard, tracing.Header{})
	require.NoError(t, err)
	require.NoError(t, w.Close(tracing.Stats{}))
	assert.EqualError(t, w.Write(&tracing.Batch{}), "perfetto: write after Close")
}
