package report_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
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

const ms = int64(time.Millisecond)

// program writes the events of a model with four layers. Each kernel takes 100 µs.
type program struct {
	events []tracing.Event
	now    int64
	// marker names the range around each step, which leaves out its last millisecond. It may have a %d.
	marker string
}

func (p *program) run(kernels string) {
	for name := range strings.FieldsSeq(kernels) {
		p.events = append(p.events, tracing.Event{
			Domain: tracing.Kernel, Name: name, Start: p.now, End: p.now + ms/10, Flags: tracing.HasDevice,
		})
		p.now += ms / 10
	}
}

// train sets up for 100 ms, and then runs steps of some milliseconds.
func (p *program) train(lengths ...int64) []tracing.Event {
	p.run(strings.Repeat("normal fill ", 5))
	p.now = 100 * ms
	for i, length := range lengths {
		start := p.now
		p.run("embed " + strings.Repeat("attention gemm gemm ", 4) + "loss fill adam")
		p.now = start + length*ms
		if p.marker != "" {
			p.events = append(p.events, tracing.Event{
				Domain: tracing.Marker, Operation: tracing.Range, Thread: 1, Start: start, End: p.now - ms,
				Name: strings.ReplaceAll(p.marker, "%d", fmt.Sprint(i)),
			})
		}
	}
	return p.events
}

func stepsOf(t *testing.T, events []tracing.Event, o report.Options) string {
	var r struct{ Steps json.RawMessage }
	o.Format = report.JSON
	require.NoError(t, json.Unmarshal([]byte(write(t, events, o)), &r))
	return string(r.Steps)
}

const noSteps = `{"count": null, "median_ns": null, "warm_up_ns": null}`

func TestStepsAreFoundInEachWay(t *testing.T) {
	lengths := []int64{900, 40, 20, 21, 19, 70, 20, 20}
	const periods = `"count": 6, "timed": 5, "median_ns": 20e6, "warm_up_ns": 1040e6, "warm_up_steps": 2,
		"min_ns": 19e6, "max_ns": 21e6, "outlier_count": 1, "outliers": [{"start_ns": 1100e6, "duration_ns": 70e6}]`
	assert.JSONEq(t, `{"found_by": "repetition", "kernels": 16, `+periods+`}`,
		stepsOf(t, new(program).train(lengths...), report.Options{}))
	assert.JSONEq(t, `{"found_by": "region", `+periods+`}`,
		stepsOf(t, (&program{marker: "step"}).train(lengths...), report.Options{Step: "step"}))
	assert.JSONEq(t, `{"found_by": "profiler_step", "count": 6, "timed": 6, "median_ns": 19e6, "warm_up_ns": 1040e6,
		"warm_up_steps": 2, "min_ns": 18e6, "max_ns": 20e6, "outlier_count": 1,
		"outliers": [{"start_ns": 1100e6, "duration_ns": 69e6}]}`,
		stepsOf(t, (&program{marker: "ProfilerStep#%d"}).train(lengths...), report.Options{}))

	assert.Contains(t, write(t, new(program).train(lengths...), report.Options{}), `
Steps:    6 with a median of 20.00 ms
          5 timed, from 19.00 ms to 21.00 ms but for 1 outlier, of up to 70.00 ms at 1.10 s
          after a warm-up of 1.04 s with 2 slow steps
          a step is taken to be the 16 kernels that repeat: --step names a region instead
`)
	assert.Contains(t, stepsOf(t, new(program).train(lengths...), report.Options{From: 1035 * time.Millisecond}),
		`"warm_up_ns": 5000000`)
}

func TestStepsDoNotDependOnTheOrderOfReports(t *testing.T) {
	events := new(program).train(20, 20, 20, 20, 20, 20)
	want := stepsOf(t, events, report.Options{})
	slices.SortStableFunc(events, func(a, b tracing.Event) int { return strings.Compare(a.Name, b.Name) })
	assert.JSONEq(t, want, stepsOf(t, events, report.Options{}))
	assert.Contains(t, want, `"count": 6`)
}

func TestWhatIsNoStep(t *testing.T) {
	for name, kernels := range map[string]string{
		"the layers of one pass": "embed " + strings.Repeat("norm attention gemm norm gemm gelu gemm ", 24) + "logits",
		"one kernel":             strings.Repeat("saxpy ", 100),
		"a short loop":           strings.Repeat("scale add ", 100),
		"a small part":           strings.Repeat("init ", 100) + strings.Repeat("a b c d e f ", 5),
		"an early loop":          strings.Repeat("a b c d e f ", 20) + strings.Repeat("solve ", 30),
		"too few":                strings.Repeat("a b c d e f ", 3),
		"nothing":                "",
	} {
		var p program
		p.run(kernels)
		assert.JSONEq(t, noSteps, stepsOf(t, p.events, report.Options{}), name)
	}
	events := new(program).train(20, 20, 20, 20)
	assert.JSONEq(t, noSteps, stepsOf(t, events, report.Options{Step: "stop"}))
	assert.Contains(t, write(t, events, report.Options{Step: "stop"}), `No whole range is named "stop"`)
}

func TestRangesThatOverlapKeepTheirLengths(t *testing.T) {
	request := func(start, end int64) tracing.Event {
		return tracing.Event{Domain: tracing.Marker, Operation: tracing.Range, Name: "serve", Start: start, End: end}
	}
	o := report.Options{Step: "serve"}
	assert.Contains(t, stepsOf(t, []tracing.Event{request(0, 50), request(1, 51), request(2, 52)}, o),
		`"median_ns": 50,`)
	farApart := []tracing.Event{request(math.MinInt64, math.MinInt64), request(math.MaxInt64, math.MaxInt64)}
	assert.JSONEq(t, noSteps, stepsOf(t, farApart, o))
}

func TestAPauseOfTheRecordingIsInNoStep(t *testing.T) {
	file := tracetest.Encode(t, tracing.Header{}, tracing.Stats{Duration: time.Second}, tracing.Batch{
		Intervals: []tracing.Interval{{End: 150 * ms}, {Start: 600 * ms, End: 1000 * ms}},
		Events:    new(program).train(20, 20, 500, 20, 20, 20),
	})
	var text strings.Builder
	_, err := report.Write(&text, open(t, file), report.Options{})
	require.NoError(t, err)
	assert.Contains(t, text.String(), "4 timed, from 20.00 ms to 20.00 ms\n")
}

func TestStepsPastTheLimitsAreCounted(t *testing.T) {
	r := tracetest.NewReader(tracing.Header{}, new(program).train(slices.Repeat([]int64{2}, 5000)...))
	s, err := report.Write(io.Discard, r, report.Options{})
	require.NoError(t, err)
	assert.Equal(t, 5000, s.Steps)
	assert.Equal(t, 2*time.Millisecond, s.MedianStep)
}

func TestADiffComparesSteps(t *testing.T) {
	var table strings.Builder
	diff := func(before, after []tracing.Event) *report.Diff {
		table.Reset()
		d, err := report.WriteDiff(&table, tracetest.NewReader(tracing.Header{}, before),
			tracetest.NewReader(tracing.Header{}, after), report.DiffOptions{})
		require.NoError(t, err)
		return d
	}
	steps := func(count int, length int64) []tracing.Event {
		return new(program).train(slices.Repeat([]int64{length}, count)...)
	}
	assert.EqualError(t, diff(steps(10, 19), steps(10, 61)).Gate(5),
		"the median step grew by 221.05%, from 19.00 ms to 61.00 ms", "with the very same kernels")
	assert.Contains(t, table.String(), "Step:     19.00 ms → 61.00 ms (+221.1%), the medians of 10 and 10")

	assert.NoError(t, diff(steps(10, 19), steps(30, 19)).Gate(5), "a longer run is no slower")
	assert.Contains(t, table.String(), "different numbers of steps")
	slower := steps(30, 19)
	for i := range slower {
		if slower[i].Name == "gemm" {
			slower[i].End += ms / 10
		}
	}
	assert.ErrorContains(t, diff(steps(10, 19), slower).Gate(5), "the kernel gemm grew by 100.00% per launch")

	var other program
	other.run(strings.Repeat("a b c d e f ", 50))
	d := diff(steps(10, 19), other.events)
	assert.Zero(t, d.Step, "the steps have different kernels")
	assert.ErrorContains(t, d.Gate(5), "the total kernel time grew")
}

func TestStepsOfRealTraces(t *testing.T) {
	if testing.Short() {
		t.Skip("large traces")
	}
	for name, want := range map[string]int{
		"kineto_a100_cudagraph.json.gz":   5,
		"kineto_mi300_resnet_ddp.json.gz": 5, // as its ranges Optimizer.step confirm
		// These two repeat only their layers.
		"kineto_amd_vllm_hipgraph.json.gz": 0, "nsys_h100_2gpu.sqlite": 0,
	} {
		s, err := report.Write(io.Discard, open(t, sdktest.ReadShared(t, "traces/"+name)), report.Options{})
		require.NoError(t, err)
		assert.Equal(t, want, s.Steps, name)
	}
}
