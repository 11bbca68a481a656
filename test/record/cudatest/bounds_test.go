//go:build cupti && linux && cgo

package cudatest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/tracing"
)

// startUp is ample time for a program to launch its first kernel. A real driver
// starts one process at a time, so there the calling test runs alone.
func startUp(t *testing.T) time.Duration {
	if gputest.HasGPU() {
		return 4 * time.Second
	}
	t.Parallel()
	return 2 * time.Second
}

func TestDelay(t *testing.T) {
	delay := startUp(t)
	command := recorded(t, host(t, "init busy await idle sync"), "--delay", delay.String())
	began := now(t)
	p := start(t, command)
	p.awaitTrace("kernels", func(tr trace) bool { return len(tr.kernels()) > 0 })
	first, _ := p.finish().completeTrace().launches().span(t)
	assert.GreaterOrEqual(t, time.Duration(first)-began, delay)
}

func TestDelayThatOutlastsTheProgram(t *testing.T) {
	t.Parallel()
	tr := record(t, host(t, "init empty=10 sync"), "--delay", "1h").trace()
	assert.Empty(t, tr.events)
	assert.True(t, tr.finished && tr.Lost.Complete(), "%+v", tr.Stats)
}

func TestDurationEndsTheTraceButNotTheProgram(t *testing.T) {
	duration := startUp(t)
	p := start(t, recorded(t, host(t, "clock init zero busy await idle increment=10 count exit=7"),
		"--duration", duration.String()))
	p.awaitTrace("the end mark", func(tr trace) bool { return tr.finished })
	p.release()
	assert.Equal(t, "exit status 7", p.wait())
	assert.Equal(t, "10", p.printed("count"))

	tr := p.completeTrace()
	assert.NotContains(t, tr.kernels(), "increment")
	_, last := tr.launches().span(t)
	assert.InDelta(t, duration.Seconds(), (float64(last)-p.number("clock"))/1e9, 1)
}

func TestProfilerAPI(t *testing.T) {
	t.Parallel()
	const windows = "init empty=1 start increment=10 stop empty=2 start start scale=20 sync stop stop empty=4 start " +
		"increment=40 sync"
	for name, c := range map[string]struct {
		steps   string
		flags   []string
		kernels counts
	}{
		"windows":       {windows, []string{"--profiler-api"}, counts{"increment": 50, cuda.Scale: 20}},
		"without-flag":  {windows, nil, counts{"increment": 50, cuda.Scale: 20, "empty": 7}},
		"never-started": {"init empty=10 sync", []string{"--profiler-api"}, counts{}},
		"per-process": {
			"init start spawn init empty=10 sync end wait increment=5 stop sync",
			[]string{"--profiler-api"}, counts{"increment": 5},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := record(t, host(t, c.steps), c.flags...).trace()
			assert.Equal(t, c.kernels, tr.kernels())
			assert.True(t, tr.finished && tr.Lost.Complete(), "%+v", tr.Stats)
		})
	}
}

func TestTraceFilter(t *testing.T) {
	t.Parallel()
	for filter, want := range map[string]counts{
		"kernel":                     {"kernel:execute": 10},
		"copy:device_to_host":        {"copy:device_to_host": 1},
		"driver:cuMemAlloc":          {"driver:cuMemAlloc": 1},
		"kernel,driver:cuCtxSynchr*": {"kernel:execute": 10, "driver:cuCtxSynchronize": 2},
	} {
		t.Run(filter, func(t *testing.T) {
			t.Parallel()
			tr := record(t, host(t, "init zero increment=10 count"), "--trace", filter).completeTrace()
			got := tr.where(func(e tracing.Event) bool { return e.Flags&tracing.Launch == 0 }).
				countBy(func(e tracing.Event) string { return string(e.Domain) + ":" + string(e.Operation) })
			assert.Equal(t, want, got)
		})
	}
}
