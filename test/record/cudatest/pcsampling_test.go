//go:build cupti && linux && cgo

package cudatest

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

// A GPU samples for one process at a time, so none of these tests is parallel.

type lineRow struct {
	Name, File string
	Line       int
	Stalls     map[string]uint64
}

func (r lineRow) topStall() string {
	return slices.MaxFunc(slices.Collect(maps.Keys(r.Stalls)), func(a, b string) int {
		return int(r.Stalls[a] - r.Stalls[b])
	})
}

// checkStalls takes a recording of the kernels planted and stream, and their source.
func checkStalls(t *testing.T, p *process, source string) {
	p.completeTrace()
	var report struct{ Rows []lineRow }
	output := start(t, []string{gpuprof(t), "report", "--by", "line", "--format", "json",
		p.tracePath()}).finish().stdout()
	require.NoError(t, json.Unmarshal([]byte(output), &report))
	path := filepath.Join(testdata(t), source)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	top := func(function string) (lineRow, string) {
		i := slices.IndexFunc(report.Rows, func(r lineRow) bool { return strings.HasPrefix(r.Name, function) })
		require.NotEqual(t, -1, i, output)
		require.Equal(t, path, report.Rows[i].File, output)
		return report.Rows[i], strings.Split(string(text), "\n")[report.Rows[i].Line-1]
	}
	_, line := top("planted")
	assert.True(t, strings.HasSuffix(line, " hot"), line)
	row, line := top("stream")
	assert.True(t, strings.HasSuffix(line, " memory"), line)
	assert.Equal(t, "long_scoreboard", row.topStall())
	t.Log(start(t, []string{gpuprof(t), "report", "--by", "line", p.tracePath()}).finish().stdout())
}

func TestStallsOfCUDA(t *testing.T) {
	checkStalls(t, record(t, []string{compileCUDA(t, "stalls.cu", "-lineinfo")}, "--pc-sampling"), "stalls.cu")
}

func TestStallsOfTriton(t *testing.T) {
	needModule(t, "triton")
	checkStalls(t, record(t, python(t, "stalls.py"), "--pc-sampling"), "stalls.py")
}

func TestPCSamplesOfAProgramThatJustEnds(t *testing.T) {
	const steps = "init spin=1 sync _exit=0"
	p := record(t, host(t, steps), "--pc-sampling")
	assert.Contains(t, strings.Join(p.incompleteTrace().Notices, "\n"), "never stopped")

	tr := record(t, host(t, steps), "--pc-sampling=serialize").completeTrace()
	samples := tr.in(tracing.PCSample)
	require.NotEmpty(t, samples.events)
	assert.Equal(t, tr.in(tracing.Kernel).events[0].Correlation, samples.events[0].Correlation)
}

func TestPCSamplesInWindows(t *testing.T) {
	tr := record(t, host(t, "init spin=1 sync start spin=1 stop spin=1 sync start spin=1"), "--pc-sampling",
		"--profiler-api").completeTrace()
	assert.Equal(t, counts{"spin": 2}, tr.kernels())
	assert.NotEmpty(t, tr.in(tracing.PCSample).named("spin").events, tr.Notices)
}

// Only one of them can have the GPU's counters.
func TestPCSamplingInTwoProcesses(t *testing.T) {
	for _, flag := range []string{"--pc-sampling", "--pc-sampling=serialize"} {
		command := shell(`exec 3<&0; "$@" <&3 & "$@" && wait $!`,
			host(t, "init zero increment=5 sync say=ready await load increment=5 sync count")...)
		p := start(t, recorded(t, command, flag))
		p.awaitOutput("ready\nready\n")
		assert.Equal(t, "ready\nready\ncount 10\ncount 10\n", p.finish().stdout())
		tr := p.trace()
		t.Log(flag, tr.kernels(), tr.Lost, tr.Notices)
		assert.Equal(t, counts{"increment": 20}, tr.kernels())
		assert.Equal(t, strings.Contains(strings.Join(tr.Notices, " "), "another process was sampling"),
			tr.Lost.Unknown)
	}
}

func TestStallReasons(t *testing.T) {
	assert.Regexp(t, `long_scoreboard +memory`,
		start(t, []string{gpuprof(t), "list", "stall-reasons"}).finish().stdout())
	p := start(t, recorded(t, []string{"echo", "started"}, "--pc-sampling=reason=barier"))
	assert.Equal(t, "exit status 2", p.wait())
	assert.Contains(t, p.stderr(), "did you mean barrier")
	assert.Empty(t, p.stdout())
}

// BenchmarkPCSampling compares the time of a GPU-bound training step.
func BenchmarkPCSampling(b *testing.B) {
	needModule(b, "triton")
	f := figures{}
	for b.Loop() {
		alone := start(b, python(b, "transformer.py")).finish().number("step-ms")
		f.add("alone-ms", alone)
		for _, setting := range []string{"period=10", "period=14", "default"} {
			p := record(b, python(b, "transformer.py"), "--pc-sampling="+setting)
			var samples uint64
			sampled := p.trace().where(func(e tracing.Event) bool { return e.Operation == tracing.Sampled })
			for _, e := range sampled.events {
				samples += stalls.Total(&e)
			}
			b.Log(setting, samples, "samples:", p.stderr())
			f.add(setting+"/alone", p.number("step-ms")/alone)
		}
		if proton := start(b, python(b, "transformer.py", "proton")); proton.wait() == "exit status 0" {
			f.add("proton/alone", proton.number("step-ms")/alone)
		} else {
			b.Log("Proton failed:", proton.stderr())
		}
	}
	f.report(b)
}
