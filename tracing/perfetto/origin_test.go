package perfetto

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

func region(row uint64, start, end int64, path ...string) tracing.Event {
	e := marker(path[len(path)-1], start, end)
	e.Thread, e.Stream, e.Origin = 0, row, &tracing.Origin{Regions: path[:len(path)-1]}
	return e
}

const selectRegions = `select t.name, s.name, p.name, s.ts, s.dur from slice s left join slice p on p.id = s.parent_id
	join process_track t on t.id = s.track_id where s.category = 'marker' and s.name != 'step'`

func TestRegionsNestOnTheirRows(t *testing.T) {
	r := oneBatch(
		region(1, 100, 200, "a", "b", "c"), region(1, 100, 200, "a", "b"), region(1, 200, 300, "a", "d"),
		region(1, 100, 400, "a"),
		region(2, 150, 450, "e"), region(2, 400, 500, "astride"),
	)
	assert.Equal(t, []string{
		"regions 1\ta\tNULL\t100\t300", "regions 1\tb\ta\t100\t100", "regions 1\tc\tb\t100\t100",
		"regions 1\td\ta\t200\t100",
		"regions 2\tastride\tNULL\t400\t100", "regions 2\te\tNULL\t150\t300",
	}, query(t, r.export(t, defaultLimits), selectRegions)[0])
}

func TestRegionsOpenBeforeTheRecordingEncloseWhatWasWritten(t *testing.T) {
	r := recording{header: tracing.Header{Start: 5}}
	for i := range int64(1000) {
		events := []tracing.Event{region(1, 10*i+10, 10*i+20, "step")}
		switch i {
		case 299:
			events = append(events, region(1, 5, 3010, "a", "b"), region(1, 5, 3010, "a", "b", "c"))
		case 599:
			events = append(events, region(1, 5, 6010, "a"))
		case 999:
			events = append(events, region(1, 5, 7015, "astride"))
		}
		r.batches = append(r.batches, tracing.Batch{Events: events, Watermark: 10 * i})
	}
	for _, l := range []limits{defaultLimits, tight} {
		got := query(t, r.export(t, l), selectSlices, selectRegions,
			`select p.name, count(*) from slice s left join slice p on p.id = s.parent_id
		where s.name = 'step' group by 1`)
		require.Equal(t, wantSlices(r.events()), got[0])
		assert.Equal(t, []string{
			"regions 1\ta\tNULL\t5\t6005", "regions 1\tastride\tNULL\t5\t7010", "regions 1\tb\ta\t5\t3005",
			"regions 1\tc\tb\t5\t3005",
		}, got[1])
		assert.Equal(t, []string{"NULL\t400", "a\t300", "c\t300"}, got[2])
	}
}

func TestOriginsAreArguments(t *testing.T) {
	long := strings.Repeat("v", 50)
	launch, work := call(100, 200, 0), kernel(300, 400, 0)
	launch.Origin = &tracing.Origin{
		Stack: []tracing.Frame{
			{Function: "main.f", File: "f.go", Line: 3}, {Function: "main.main", File: "m.go", Line: 9},
		},
		Regions: []string{"serve", "decode"}, Labels: []tracing.Label{
			{Key: "request", Value: "7\xff"}, {Key: "url", Value: long},
		},
	}
	work.Origin = &tracing.Origin{Regions: []string{"replay"}, Thread: tracing.Thread{ID: 4, Name: "loader"}}
	work.Capture = launch.Origin
	got := query(t, oneBatch(launch, work).export(t, defaultLimits),
		`select ts, key, replace(string_value, char(10), '|')
		from slice join args using (arg_set_id)
		where key glob 'debug.*' and key != 'debug.symbol' and category != 'gpuprof'`)
	assert.Equal(t, []string{
		"100\tdebug.labels.request\t7\ufffd", "100\tdebug.labels.url\t" + long,
		"100\tdebug.regions\tserve > decode", "100\tdebug.stack\tmain.f f.go:3|main.main m.go:9",
		"300\tdebug.capture_regions\tserve > decode", "300\tdebug.capture_stack\tmain.f f.go:3|main.main m.go:9",
		"300\tdebug.no_origin\tthread loader, id 4", "300\tdebug.regions\treplay",
	}, got[0])
}

func TestLabelsOfEachRequestSurviveResets(t *testing.T) {
	workload := tracetest.Workload{
		Launches: 1000, Threads: 4, Kernels: 40, Frames: 4, RequestLaunches: 3, BatchSize: 300,
	}
	r := recording{header: workload.Header(), batches: workload.Batches()}
	var want []string
	for _, e := range r.events() {
		want = append(want, fmt.Sprintf("%d\t%s\t%d", e.Start, e.Origin.Labels[0].Value, e.Origin.Stack[0].Line))
	}
	slices.Sort(want)
	got := query(t, r.export(t, tight), `select ts, extract_arg(arg_set_id, 'debug.labels.request'),
		substr(extract_arg(arg_set_id, 'debug.stack'), 64, 2) from slice where category != 'gpuprof'`)
	assert.Equal(t, want, got[0])
}

func TestOversizedOriginsAreCut(t *testing.T) {
	huge := strings.Repeat("x", 1<<20)
	e := kernel(1, 2, 0)
	e.Origin = &tracing.Origin{
		Stack:   slices.Repeat([]tracing.Frame{{Function: huge, File: huge}}, 1000),
		Regions: slices.Repeat([]string{huge}, 1000),
		Labels:  slices.Repeat([]tracing.Label{{Key: huge, Value: huge}}, 1000),
	}
	assert.Less(t, len(oneBatch(e).export(t, defaultLimits)), 256<<10)
}

func TestEarlyRegionsStayWithinTheLimits(t *testing.T) {
	w, err := newWriter(io.Discard, tracing.Header{Start: 1}, tight)
	require.NoError(t, err)
	for i := range int64(5000) {
		require.NoError(t, w.Write(&tracing.Batch{Events: []tracing.Event{region(1, 1, 2+i, "r")}, Watermark: i}))
		for _, track := range w.tracks.others {
			require.LessOrEqual(t, len(track.early), maxEarly)
		}
	}
}

func TestPythonStacksAndSamples(t *testing.T) {
	got := query(t, oneBatch(tracetest.Training("/src/train.py")...).export(t, defaultLimits),
		`select distinct replace(extract_arg(arg_set_id, 'debug.stack'), char(10), '|') from slice where name = 'gemm'`,
		`select t.name, s.name, count(*), sum(dur) from slice s join track t on t.id = s.track_id
		where category = 'host_sample' group by 1, 2`)
	assert.Equal(t, []string{"cublasGemmEx /usr/lib/libcublas.so.13|aten::mm|" +
		"forward /venv/lib/python3.12/site-packages/torch/nn/modules/linear.py:125|step /src/train.py:2|" +
		"<module> /src/train.py:6"}, got[0])
	assert.Equal(t, []string{"Python of thread 1\ttrain.py:5 in <module>\t9\t27000000"}, got[1])
}
