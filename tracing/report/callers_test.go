package report_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/report"
)

func write(t *testing.T, events []tracing.Event, o report.Options) string {
	var text strings.Builder
	_, err := report.Write(&text, tracetest.NewReader(tracing.Header{}, events), o)
	require.NoError(t, err)
	return text.String()
}

// rowsOf gives each row as its count, name, file and line.
func rowsOf(t *testing.T, r tracing.Reader, o report.Options) (rows []string) {
	s, err := report.Write(io.Discard, r, o)
	require.NoError(t, err)
	var total time.Duration
	for _, row := range s.Rows {
		rows = append(rows, strings.TrimSuffix(fmt.Sprintf("%d %s %s:%d", row.Count, row.Name, row.File, row.Line),
			" :0"))
		total += row.Total
	}
	assert.Equal(t, s.KernelTime, total, "the rows add up")
	return rows
}

func kernelFrom(origin, capture *tracing.Origin) tracing.Event {
	return tracing.Event{Domain: tracing.Kernel, Name: "k", End: 1, Origin: origin, Capture: capture}
}

func TestCallersInEveryFormat(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "train.py"), []byte(tracetest.TrainingSource), 0o600))
	events := tracetest.Training("train.py")
	o := report.Options{By: report.ByCaller, SourceDir: dir}
	assert.Contains(t, write(t, events, o), `
   TOTAL  SHARE  KERNELS     MEAN   MEDIAN      P99  CALLER
12.00 ms  66.7%        3  4.00 ms  4.00 ms  4.00 ms  train.py:3 in step
                                                       | loss.backward()
 6.00 ms  33.3%        3  2.00 ms  2.00 ms  2.00 ms  train.py:2 in step
                                                       | loss = model(batch)

    IDLE        AT  THE HOST MEANWHILE
10.00 ms  16.00 ms  90% at train.py:5, <1% in cudaLaunchKernel
`)
	o.Format = report.CSV
	assert.Regexp(t, "file,line,source,complete\nstep,3,12000000,.*,train.py,3,loss.backward\\(\\),true\n",
		write(t, events, o))

	o.Format, o.SourceDir = report.JSON, ""
	var r struct{ Rows, Gaps []map[string]any }
	require.NoError(t, json.Unmarshal([]byte(write(t, events, o)), &r))
	assert.Subset(t, r.Rows[0], map[string]any{"name": "step", "file": "train.py", "line": 3.0, "count": 3.0})
	assert.NotContains(t, r.Rows[0], "source")
	assert.Subset(t, r.Gaps[0], map[string]any{"file": "train.py", "line": 5.0})
	assert.Contains(t, r.Gaps[0]["host"],
		map[string]any{"name": "<module>", "domain": "line", "file": "train.py", "line": 5.0, "overlap_ns": 9e6})
}

func TestAGapWithoutSamplesNamesTheLaunchThatEndedIt(t *testing.T) {
	events := slices.DeleteFunc(tracetest.Training("/src/train.py"),
		func(e tracing.Event) bool { return e.Domain == tracing.HostSample })
	assert.Contains(t, write(t, events, report.Options{}), "16.00 ms  before train.py:2, <1% in cudaLaunchKernel\n")

	events = append(events, tracing.Event{
		Domain: tracing.Runtime, Operation: "cudaMalloc", Process: 1, Thread: 1, Start: 17e6, End: 25e6,
		Origin: &tracing.Origin{Stack: []tracing.Frame{{Function: "grow", File: "/src/pool.py", Line: 9}}},
	})
	assert.Contains(t, write(t, events, report.Options{}), "16.00 ms  80% at pool.py:9, 80% in cudaMalloc\n")
}

func TestAGapNamesNoLineFromOneSample(t *testing.T) {
	const period = 10 * time.Millisecond
	s := new(script).Kernel(1, "k", micro).Sampled(7, period).Kernel(2, "k", micro)
	assert.Contains(t, write(t, s.Events, report.Options{}), "before train.py:2")

	s = new(script).Kernel(1, "k", micro).Sampled(7, 2*period).Kernel(2, "k", micro)
	assert.Contains(t, write(t, s.Events, report.Options{}), "% at train.py:7")
}

func TestAGapLeavesOutASampleThatWasReadAfterIt(t *testing.T) {
	const period = 10 * time.Millisecond
	s := new(script).Kernel(1, "k", micro).Sampled(7, 2*period).Compute(period/2).Kernel(2, "k", period)
	s.Host -= int64(period / 2)
	s.Sampled(7, period)
	assert.Contains(t, write(t, s.Events, report.Options{}), "80% at train.py:7")
}

func TestEveryKernelHasARowByCaller(t *testing.T) {
	at := func(file string, line int) *tracing.Origin {
		return &tracing.Origin{Stack: []tracing.Frame{{Function: "f", File: file, Line: line}}}
	}
	events := []tracing.Event{
		kernelFrom(at("/src/replay.py", 1), at("/src/capture.py", 2)),
		kernelFrom(at("/src/replay.py", 1), &tracing.Origin{Regions: []string{"layer"}}),
		kernelFrom(at("/src/a.out", 0), nil),
		kernelFrom(at("/usr/lib/libblas.so", 0), nil),
		kernelFrom(at("/v/site-packages/vllm/engine.py", 7), nil),
		kernelFrom(&tracing.Origin{Thread: tracing.Thread{ID: 4, Name: "worker"}}, nil),
		kernelFrom(at("", 0), nil),
		kernelFrom(nil, nil),
	}
	o := report.Options{By: report.ByCaller}
	assert.Equal(t, []string{
		"2 (no stack)", "1 (no origin) thread worker, id 4", "1 (no user code)", "1 f /src/a.out:0",
		"1 f /src/capture.py:2", "1 f /src/replay.py:1", "1 f (installed) /v/site-packages/vllm/engine.py:7",
	}, rowsOf(t, tracetest.NewReader(tracing.Header{}, events), o))
	assert.NotContains(t, write(t, events, o), "No kernel has a line")
	assert.Contains(t, write(t, events[6:], o), "No kernel has a line")
	o.Format = report.JSON
	assert.Equal(t, 7, strings.Count(write(t, events, o), `"line": `), "each row has the key")
}

func TestCallersPastTheLimitShareARow(t *testing.T) {
	var events []tracing.Event
	for line := range 50_010 {
		events = append(events,
			kernelFrom(&tracing.Origin{Stack: []tracing.Frame{{File: "a.py", Line: line + 1}}}, nil))
	}
	rows := rowsOf(t, tracetest.NewReader(tracing.Header{}, events), report.Options{By: report.ByCaller})
	assert.Equal(t, "10 (other names)", rows[0])
}

func TestDepthAndTheIdsOfFrameworks(t *testing.T) {
	in := func(regions ...string) *tracing.Origin { return &tracing.Origin{Regions: regions} }
	var events []tracing.Event
	for i := range 3 {
		events = append(events,
			kernelFrom(in("step", fmt.Sprintf("aten::mm, seq = %d, op_id = %d, sizes = [[2]]", i, i)), nil),
			kernelFrom(in("step", fmt.Sprintf("XlaModule:#hlo_module=jit_f,program_id=%d#", i),
				fmt.Sprintf("Thunk:#hlo_op=fusion,unique_hlo_op_id=%d#", i)), nil))
	}
	events = append(events, kernelFrom(in("size=3"), in("layer", "attention")))
	for depth, want := range map[int][]string{
		0: {
			"3 step > XlaModule:#hlo_module=jit_f# > Thunk:#hlo_op=fusion#", "3 step > aten::mm",
			"1 size=3 > layer > attention",
		},
		1: {"6 step", "1 size=3"},
		2: {"3 step > XlaModule:#hlo_module=jit_f#", "3 step > aten::mm", "1 size=3 > layer"},
	} {
		o := report.Options{By: report.ByRegion, Depth: depth}
		assert.Equal(t, want, rowsOf(t, tracetest.NewReader(tracing.Header{}, events), o))
	}
	assert.ErrorContains(t, report.Options{By: report.ByRegion, Depth: -1}.Check(), "the depth is -1")
	assert.ErrorContains(t, report.Options{Depth: 1}.Check(), "rows by region")
}

func TestCallersOfARealTraining(t *testing.T) {
	r := open(t, sdktest.ReadShared(t, "traces/kineto_mi300_resnet_ddp.json.gz"))
	assert.Equal(t, []string{"2360 main train_single_gpu.py:41"}, rowsOf(t, r, report.Options{By: report.ByCaller}))
}
