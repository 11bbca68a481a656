//go:build (cupti || rocm) && linux && cgo

package servetest

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/report"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// Run runs every check as a parallel subtest.
func (m Machine) Run(t *testing.T) {
	for name, check := range map[string]func(*testing.T){
		"each request has its own share":  m.checkShares,
		"memory goes with its process":    m.checkExits,
		"processes come and go":           m.checkChildren,
		"all the routes at once":          m.checkRoutes,
		"a leak":                          m.checkLeak,
		"a leak until the command ends":   m.checkLeakUntilTheEnd,
		"a process that is killed":        m.checkKilled,
		"the flight window":               m.checkFlight,
		"a window forgets old processes":  m.checkForgetting,
		"a command that succeeds":         m.checkSuccess,
		"a signal and a command's status": m.checkSignal,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t)
		})
	}
}

func shell(script string, command []string) []string {
	return append([]string{"sh", "-c", script, "sh"}, command...)
}

// complete returns the numbers of kernels and markers of a trace that must have lost nothing.
func complete(t *testing.T, trace *tracetest.Trace) [2]int {
	t.Helper()
	assert.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
	return [2]int{len(trace.In(tracing.Kernel)), len(trace.In(tracing.Marker))}
}

// total sums one type of a profile's values, over the samples that have a function in their stacks.
func total(t *testing.T, p *profile.Profile, valueType, function string) (sum int64) {
	t.Helper()
	index, err := p.SampleIndexByName(valueType)
	require.NoError(t, err)
	for _, s := range p.Sample {
		if slices.ContainsFunc(s.Location, func(l *profile.Location) bool {
			return slices.ContainsFunc(l.Line, func(l profile.Line) bool { return l.Function.Name == function })
		}) {
			sum += s.Value[index]
		}
	}
	return sum
}

// Metric sums the series of one metric.
func (s *Server) Metric(name string) (sum float64) {
	text := s.Ask("/metrics").Text(http.StatusOK)
	for _, match := range regexp.MustCompile(`(?m)^gpuprof_`+name+`\b.* (\S+)$`).FindAllStringSubmatch(text, -1) {
		value, err := strconv.ParseFloat(match[1], 64)
		require.NoError(s.t, err)
		sum += value
	}
	return sum
}

// AwaitMetric scrapes until the sum of a metric has a value.
func (s *Server) AwaitMetric(name string, want float64) {
	s.t.Helper()
	for deadline := time.Now().Add(timeout / 2); s.Metric(name) != want; time.Sleep(20 * time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), "%s is %v, and not %v", name, s.Metric(name), want)
	}
}

func (m Machine) checkShares(t *testing.T) {
	s := m.Start(t, m.Host("init increment=1 mark=a sync pause increment=2 mark=b sync pause increment=4 mark=c"))
	for range 2 { // the collector stops after each
		assert.Equal(t, [2]int{}, complete(t, s.Ask(Route+"format=gpuprof&seconds=0.01").Trace()))
	}
	assert.Contains(t, s.Ask(Route+"profile=block&seconds=0.01").Comments(), "began before the recording")
	markers, kernels := s.Record("&trace=marker"), s.Record("&trace=kernel&stacks=false")
	s.Continue()
	all := s.Record("")
	s.Succeed()

	assert.Equal(t, [2]int{0, 2}, complete(t, markers.Trace()))
	assert.Equal(t, [2]int{6, 0}, complete(t, kernels.Trace()))
	require.Equal(t, [2]int{4, 1}, complete(t, all.Trace()))
	assert.Nil(t, kernels.Trace().In(tracing.Kernel)[5].Origin)
	assert.NotEmpty(t, all.Trace().In(tracing.Kernel)[0].Origin.Stack)
}

func (m Machine) checkChildren(t *testing.T) {
	const script = `echo paused; read line; RANK=0 "$@"; RANK=1 "$@"`
	s := m.Start(t, shell(script, m.Host("init increment=3 sync pause increment=4 sync")))
	empty := s.Ask(Route + "format=gpuprof&seconds=0.01").Trace()
	assert.Contains(t, strings.Join(empty.Stats.Notices, " "), "no running process had initialised")
	whole := s.Record("")
	assert.Zero(t, s.Metric("kernels_total"))
	s.Continue()
	late := s.Record("")
	s.Continue()
	s.AwaitMetric("kernels_total", 10)
	assert.Zero(t, s.Metric("incomplete"))
	assert.Regexp(t, `gpuprof_busy_seconds_total\{device="GPU-`, s.Ask("/metrics").Text(http.StatusOK))
	s.Succeed()

	assert.Equal(t, [2]int{14, 0}, complete(t, whole.Trace()))
	assert.Equal(t, [2]int{11, 0}, complete(t, late.Trace()))
	processes := late.Trace().Processes
	require.Len(t, processes, 2)
	assert.EqualValues(t, 1, processes[1].Rank)
}

func (m Machine) checkRoutes(t *testing.T) {
	s := m.Start(t, m.Host("init "+strings.Repeat("increment=5 zero sync pause ", 3000)))
	whole := s.Record("")
	s.Metric("kernels_total")
	rounds := 0
	// On a busy machine, a short recording can pass without any work.
	for sawWork := false; !sawWork; {
		const briefly = Route + "seconds=0.5&"
		spent, blocked, idle := s.Ask(briefly), s.Ask(briefly+"profile=block"), s.Ask(briefly+"profile=idle")
		timeline, heap := s.Ask(briefly+"format=perfetto"), s.Ask(briefly+"profile=heap")
		rounds += s.ContinueUntil(spent, blocked, idle, timeline, heap)
		assert.NotEmpty(t, timeline.Text(http.StatusOK))
		assert.NotContains(t, heap.Profile().String(), "INCOMPLETE")
		sawWork = true
		for _, a := range []*Answer{spent, blocked, idle} {
			assert.NotContains(t, a.Profile().String(), "INCOMPLETE")
			sawWork = sawWork && total(t, a.Profile(), "", "main") > 0
		}
	}
	s.AwaitMetric("kernels_total", float64(5*rounds))
	assert.Positive(t, s.Metric("blocked_seconds_total"))

	assert.Contains(t, s.Ask(Route+"last=1s").Text(http.StatusNotImplemented), "--flight")
	assert.Contains(t, s.Ask(Route+"trace=marker").Text(http.StatusBadRequest), "selects none")
	assert.Contains(t, s.Ask(Route+"trace=kernel,runtime:noSuchCall").Text(http.StatusBadRequest), "noSuchCall")
	assert.Contains(t, s.Ask("/").Text(http.StatusOK), "/metrics")
	s.Quit()
	assert.Equal(t, [2]int{5 * rounds, 0}, complete(t, whole.Trace()))
}

func (m Machine) checkLeak(t *testing.T) {
	const script = `"$@"; echo paused; read line; true`
	s := m.Start(t, shell(script, m.Host("init allocate=2097152 pause allocate=1048576 allocate=1048576 pause")))
	empty := s.Ask(Route + "profile=heap&seconds=0.01").Comments()
	for _, text := range []string{"only from the first request", "--flight", "without seconds", "keeps a pool"} {
		assert.Contains(t, empty, text)
	}
	s.Continue()
	grown := s.Ask(Route + "profile=heap").Profile()
	assert.EqualValues(t, 2<<20, total(t, grown, "inuse_space", "main"))
	const mark = "[PARTIAL: lacks what was allocated before the first request]"
	assert.EqualValues(t, 2<<20, total(t, grown, "inuse_space", mark), "a flame graph shows no comments")
	assert.EqualValues(t, 2<<20, s.Metric("memory_in_use_bytes"))
	assert.EqualValues(t, 1, s.Metric("memory_incomplete"))

	s.Continue() // the process ends, and its memory with it
	s.AwaitMetric("memory_in_use_bytes", 0)
	last := s.Ask(Route + "profile=heap").Profile()
	assert.Zero(t, total(t, last, "inuse_space", "main"))
	assert.EqualValues(t, 2<<20, total(t, last, "alloc_space", "main"))
	s.Succeed()
}

func (m Machine) checkLeakUntilTheEnd(t *testing.T) {
	s := m.Start(t, shell(`echo paused; read line; "$@"`, m.Host("init allocate=1048576 pause")))
	change := s.Ask(Route + "profile=heap&seconds=300")
	for !strings.Contains(s.Ask("/metrics").Text(http.StatusOK), "memory_incomplete") {
		time.Sleep(20 * time.Millisecond) // until the request has started the recording
	}
	s.Continue()
	s.Succeed()
	assert.Contains(t, change.Comments(), "The command ended during this request")
	assert.NotContains(t, change.Profile().String(), "PARTIAL", "the process started after the recording")
}

func (m Machine) checkKilled(t *testing.T) {
	next := strings.Join(m.Host("init increment=2 sync"), " ")
	s := m.Start(t, shell(`"$@"; `+next, m.Host("init pause raise=9")))
	answer := s.Record("")
	s.Succeed()
	assert.Len(t, answer.Trace().In(tracing.Kernel), 2)
}

func (m Machine) checkFlight(t *testing.T) {
	s := m.Start(t, m.Host("init allocate=1048576 increment=3 sync pause increment=2 sync raise=9"), "--flight", "1h")
	assert.Equal(t, [2]int{3, 0}, complete(t, s.Ask(Route+"last=1h&format=gpuprof").Trace()))
	assert.Contains(t, s.Ask("/metrics").Text(http.StatusOK), `gpuprof_memory_in_use_bytes{device="GPU-`)
	assert.Positive(t, total(t, s.Ask(Route+"last=1h").Profile(), "", "main"))
	heap := s.Ask(Route + "profile=heap").Profile()
	assert.GreaterOrEqual(t, total(t, heap, "inuse_space", "main"), int64(1<<20))
	assert.NotContains(t, heap.String(), "first request")

	earlier := filepath.Join(s.Dir, "flight.gpuprof")
	require.NoError(t, os.WriteFile(earlier, []byte("an earlier window"), 0o600))
	outcome, _ := s.Finish()
	assert.Equal(t, "signal: killed", outcome)
	assert.Contains(t, s.Messages(), "to flight-2.gpuprof")
	data, err := os.ReadFile(filepath.Join(s.Dir, "flight-2.gpuprof"))
	require.NoError(t, err)
	dump := tracetest.Read(t, bytes.NewReader(data))
	assert.Len(t, dump.In(tracing.Kernel), 5)
	data, err = os.ReadFile(earlier)
	require.NoError(t, err)
	assert.Equal(t, "an earlier window", string(data))
}

func (m Machine) checkExits(t *testing.T) {
	const script = `"$@"; "$@"; "$@"; echo paused; read line; false`
	s := m.Start(t, shell(script, m.Host("init allocate=67108864 increment=1 sync")), "--flight", "1h")
	live := s.Ask(Route + "last=1h&format=gpuprof").Trace()
	assert.Len(t, live.Exits, 3, "even that of a moment ago")
	peak, end := memoryOf(t, live)
	assert.InEpsilon(t, 64<<20, peak, 0.5)
	assert.Zero(t, end, "as in the live heap profile")

	s.Finish()
	data, err := os.ReadFile(filepath.Join(s.Dir, "flight.gpuprof"))
	require.NoError(t, err)
	peak, end = memoryOf(t, new(tracetest.Read(t, bytes.NewReader(data))))
	assert.InEpsilon(t, 64<<20, peak, 0.5)
	assert.InEpsilon(t, 64<<20, end, 0.5, "what the last process held")
}

// memoryOf returns the figures of a trace's report, which must cast no doubt on them.
func memoryOf(t *testing.T, tr *tracetest.Trace) (peak, end int64) {
	whole := tracing.Batch{Intervals: tr.Intervals, Events: tr.Events, Exits: tr.Exits}
	r, err := tracefile.NewReader(bytes.NewReader(tracetest.Encode(t, tr.Header, tr.Stats, whole)))
	require.NoError(t, err)
	var text bytes.Buffer
	_, err = report.Write(&text, r, report.Options{Format: report.JSON})
	require.NoError(t, err)
	assert.NotContains(t, text.String(), "too high or too low")
	var keys struct {
		Memory struct {
			Peak int64 `json:"peak_bytes"`
			End  int64 `json:"end_bytes"`
		}
	}
	require.NoError(t, json.Unmarshal(text.Bytes(), &keys))
	return keys.Memory.Peak, keys.Memory.End
}

func (m Machine) checkForgetting(t *testing.T) {
	last := strings.Join(m.Host("init pause"), " ")
	s := m.Start(t, shell(`"$@"; `+last, m.Host("init increment=1 sync")), "--flight", "100ms")
	for deadline := time.Now().Add(timeout / 2); len(s.Ask(Route+"last=1h&format=gpuprof").Trace().Processes) != 1; {
		require.True(t, time.Now().Before(deadline), "the first process is still in the window")
	}
	s.Succeed()
}

func (m Machine) checkSuccess(t *testing.T) {
	s := m.Start(t, shell(`"$@"; echo out; echo err >&2`, m.Host("init increment=1 pause")), "--flight", "1s", "-q")
	socket, err := os.Stat(filepath.Join(s.Dir, socketName))
	require.NoError(t, err)
	assert.Equal(t, fs.ModeSocket|0o600, socket.Mode())
	assert.Equal(t, "out\n", s.Succeed())
	assert.Equal(t, "err\n", s.Messages())
	left, err := os.ReadDir(s.Dir)
	require.NoError(t, err)
	assert.Empty(t, left, "neither the socket nor a window")
}

func (m Machine) checkSignal(t *testing.T) {
	s := m.Start(t, shell(`trap 'exit 7' TERM; echo paused; while sleep 0.01; do :; done`, nil))
	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	outcome, _ := s.Finish()
	assert.Equal(t, "exit status 7", outcome)
}
