//go:build cupti && linux && cgo

package cudatest

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/test/record/servetest"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	illegalAddress    = "CUDA_ERROR_ILLEGAL_ADDRESS"
	unfinishedHeading = "Work that did not finish"
	// hangTime is how long a program is left to hang before it is ended.
	hangTime = 1200 * time.Millisecond
)

// work is an entry of a report's key "unfinished", or one of its suspects.
type work struct {
	Name, File, Error string
	Line, Behind      int
	InGraph           bool `json:"in_graph"`
	OrLater           bool `json:"or_later"`
	OrEarlier         bool `json:"or_earlier"`
	Unconfirmed       bool
	Suspects          []work
}

func (p *process) reportedUnfinished() []work {
	p.t.Helper()
	text, err := exec.Command(gpuprof(p.t), "report", "--format", "json", p.tracePath()).Output()
	require.NoError(p.t, err)
	var report struct{ Unfinished []work }
	require.NoError(p.t, json.Unmarshal(text, &report))
	return report.Unfinished
}

// unfinished returns what the report names, and checks that record has named it too.
func (p *process) unfinished() []work {
	p.t.Helper()
	all := p.reportedUnfinished()
	assert.Equal(p.t, len(all) > 0, strings.Contains(p.stderr(), unfinishedHeading))
	for _, w := range all {
		assert.Contains(p.t, p.stderr(), w.Error)
		assert.Contains(p.t, p.stderr(), filepath.Base(w.File))
	}
	if gputest.HasGPU() {
		p.t.Logf("%.3000s", p.stderr())
	}
	return all
}

func (p *process) onlyUnfinished() work {
	p.t.Helper()
	all := p.unfinished()
	require.Len(p.t, all, 1)
	return all[0]
}

// endHang signals the whole job once it has hung for a while, as a terminal or a scheduler does.
func (p *process) endHang(signal syscall.Signal) {
	p.t.Helper()
	p.awaitOutput("ready\n")
	time.Sleep(hangTime)
	target := -p.Process.Pid
	if signal == unix.SIGKILL { // gpuprof is spared
		target = int(p.trace().processes[0].ID)
	}
	require.NoError(p.t, unix.Kill(target, signal))
}

// parallelOnDouble keeps a test from slowing the others' kernels on a GPU.
func parallelOnDouble(t *testing.T) {
	if !gputest.HasGPU() {
		t.Parallel()
	}
}

func TestUnfinishedHang(t *testing.T) {
	parallelOnDouble(t)
	const hang = " empty=200 spin=20000 empty=200 "
	for name, c := range map[string]struct {
		steps  string
		signal syscall.Signal
	}{
		"SIGINT":     {hang + "say=ready sync", unix.SIGINT},
		"SIGTERM":    {hang + "say=ready sync", unix.SIGTERM},
		"graph":      {"capture" + hang + "replay say=ready sync", unix.SIGINT},
		"full-queue": {hang + "say=ready empty=3000 sync", unix.SIGTERM},
		"killed":     {hang + "say=ready sync", unix.SIGKILL},
		"handler":    {"exit-on=15" + hang + "say=ready await", unix.SIGTERM},
		"exit":       {hang, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, recorded(t, host(t, "default-signals init "+c.steps)))
			if c.signal != 0 {
				p.endHang(c.signal)
			}
			if status := p.wait(); c.signal != 0 && name != "handler" {
				assert.Equal(t, killedBy(c.signal), status)
			}
			w := p.onlyUnfinished()
			assert.Equal(t, "cuda.c", filepath.Base(w.File))
			assert.GreaterOrEqual(t, w.Behind, 200)
			w.File, w.Line, w.Behind, w.Suspects = "", 0, 0, nil
			assert.Equal(t, work{Name: "spin", InGraph: name == "graph"}, w)
		})
	}
}

func TestUnfinishedOnEachStream(t *testing.T) {
	parallelOnDouble(t)
	p := start(t, recorded(t, host(t, "default-signals init spin=20000 empty=3 "+
		"stream empty=10 stream empty=10 spin=20000 empty=5 say=ready sync")))
	p.endHang(unix.SIGTERM)
	p.wait()
	var behind []int
	for _, w := range p.unfinished() {
		assert.Equal(t, "spin", w.Name)
		behind = append(behind, w.Behind)
	}
	assert.ElementsMatch(t, []int{3, 5}, behind)
}

func TestUnfinishedInARecordingThatBeganLate(t *testing.T) {
	needDouble(t)
	t.Parallel()
	for steps, want := range map[string]work{
		"spin=20000 start empty=1":          {Name: "empty", OrEarlier: true},
		"spin=500 stray start empty=1 sync": {Name: "empty", OrEarlier: true, Error: illegalAddress},
		"empty=1 start empty=1 spin=20000":  {Name: "spin"},
		"empty=1 start sync stray sync":     {Name: "increment", Error: illegalAddress},
	} {
		t.Run(steps, func(t *testing.T) {
			t.Parallel()
			w := record(t, host(t, "init careless start stop "+steps), "--profiler-api").onlyUnfinished()
			w.File, w.Line, w.Suspects = "", 0, nil
			assert.Equal(t, want, w)
		})
	}
}

// A scheduler and a launcher may both signal a process. Its second signal then comes on another thread.
func TestUnfinishedThoughASecondSignalComes(t *testing.T) {
	parallelOnDouble(t)
	p := start(t, recorded(t, host(t, "default-signals init spin=20000 stream spin=20000 "+
		"sleep=1200 signal-twice=15 sleep=20000")))
	assert.Equal(t, killedBy(unix.SIGTERM), p.wait())
	all := p.unfinished()
	require.Len(t, all, 2)
	assert.False(t, all[1].Unconfirmed)
}

func TestUnfinishedWorkDoesNotPutASignalOff(t *testing.T) {
	needDouble(t)
	t.Parallel()
	p := start(t, recorded(t, host(t, "default-signals block=15 init spin=20000 say=ready suspend say=survived")))
	p.endHang(unix.SIGTERM)
	assert.Equal(t, killedBy(unix.SIGTERM), p.wait())
	assert.NotContains(t, p.stdout(), "survived")
}

// No flush returns while the program frees memory, so it is not known how far the stream has come.
func TestUnfinishedBehindABlockedFlush(t *testing.T) {
	parallelOnDouble(t)
	p := start(t, recorded(t, host(t, "default-signals init empty=200 sync spin=20000 scale=1 say=ready free")))
	p.endHang(unix.SIGTERM)
	assert.Equal(t, killedBy(unix.SIGTERM), p.wait())
	w := p.onlyUnfinished()
	assert.Equal(t, "spin", w.Name)
	assert.True(t, w.OrLater)
	w.find(t, "scale")
}

func TestUnfinishedWorkLeavesSignalsAsTheyAre(t *testing.T) {
	needDouble(t)
	t.Parallel()
	// The first handler is set before the stall, and the second within it.
	p := start(t, recorded(t, host(t, "default-signals print-on=2 init spin=1500 sleep=900 print-on=15 "+
		"raise=2 raise=15 sync sleep=300 raise=2 raise=15 status=SigCgt"))).finish()
	assert.Equal(t, 2, strings.Count(p.stdout(), received(unix.SIGINT)+received(unix.SIGTERM)))
	assert.Regexp(t, "0004002$", p.printed("SigCgt:"), "only those two signals are caught")
	assert.Equal(t, counts{"spin": 1}, p.completeTrace().kernels())
}

// During a stall the collector asks the driver for errors.
func TestUnfinishedWorkBreaksNoCapture(t *testing.T) {
	parallelOnDouble(t)
	p := record(t, host(t, "init spin=1200 stream capture empty=1 sleep=900 empty=1 replay sync"))
	assert.Equal(t, counts{"spin": 1, "empty": 2}, p.completeTrace().kernels())
}

// Python goes on waiting for the GPU after Ctrl-C.
func TestUnfinishedIsToldIfTheProgramOutlivesTheInterrupt(t *testing.T) {
	parallelOnDouble(t)
	p := start(t, recorded(t, host(t, "print-on=2 init empty=200 spin=20000 empty=200 say=ready sync")))
	p.awaitOutput("ready\n")
	p.interruptAndKill()
	assert.Equal(t, "spin", p.onlyUnfinished().Name)
}

// The first kernel had ended long before the interrupt, but its times were held up.
func TestUnfinishedWorkThatEndsAfterAllIsNotReported(t *testing.T) {
	needDouble(t)
	t.Parallel()
	p := start(t, recorded(t, host(t, "print-on=2 init allocate empty=1 spin=4000 say=ready free sync")))
	p.awaitOutput("ready\n")
	require.NoError(t, unix.Kill(-p.Process.Pid, unix.SIGINT))
	p.finish()
	assert.Contains(t, p.stderr(), unfinishedHeading)
	assert.Empty(t, p.reportedUnfinished())
}

// interruptAndKill kills gpuprof too, once it has answered Ctrl-C.
func (p *process) interruptAndKill() {
	p.t.Helper()
	require.NoError(p.t, unix.Kill(-p.Process.Pid, unix.SIGINT))
	p.await("the unfinished work", func() bool { return strings.Contains(p.stderr(), unfinishedHeading) })
	p.awaitTrace("the unfinished work", func(tr trace) bool { return len(tr.in(tracing.UnfinishedWork).events) > 0 })
	require.NoError(p.t, unix.Kill(-p.Process.Pid, unix.SIGKILL))
	p.wait()
}

func TestUnfinishedIsNotSaidOfHealthyPrograms(t *testing.T) {
	parallelOnDouble(t)
	queue := strings.Repeat("spin=20 ", 500)
	for name, steps := range map[string]string{
		"stopped":      queue + "say=ready sync",
		"long-kernels": "spin=1500 sync spin=1500 say=ready sync",
		"exit":         queue + "exit",
		"long-kernel":  "spin=1200 empty=10 sync exit",
		// These two end before the collector has seen the stall end.
		"crash":      "syncs=20000 spin=1200 sync crash",
		"quick-exit": "allocate empty=1 stream spin=1550 free _exit=0",
	} {
		t.Run(name, func(t *testing.T) {
			parallelOnDouble(t) // on a GPU, other processes would lengthen its kernels
			p := start(t, recorded(t, host(t, "default-signals init "+steps)))
			if strings.Contains(steps, "ready") {
				p.endHang(unix.SIGTERM)
			}
			p.wait()
			assert.Empty(t, p.unfinished())
			if name == "long-kernel" {
				assert.Equal(t, counts{"spin": 1, "empty": 10}, p.completeTrace().kernels())
			}
		})
	}
}

func TestUnfinishedFault(t *testing.T) {
	t.Parallel()
	const begin = manyWaits + "careless "
	for name, c := range map[string]struct {
		steps   string
		first   string
		orLater bool
	}{
		"alone":             {"empty=200 sync stray sync", "increment", false},
		"after-stream-wait": {"empty=200 stream-sync stray stream-sync", "increment", false},
		"abort":             {"empty=200 sync stray sync abort", "increment", false},
		"crash":             {"empty=200 sync stray sync crash", "increment", false},
		"never-waits":       {"empty=200 sync stray sleep=300", "increment", false},
		"graph":             {"capture stray empty=200 replay sync", "increment", true},
		"among-others":      {"capture empty=200 stray empty=200 replay sync", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, recorded(t, host(t, begin+c.steps)))
			p.wait()
			w := p.onlyUnfinished()
			assert.Equal(t, illegalAddress, w.Error)
			assert.Equal(t, c.orLater, w.OrLater)
			assert.Equal(t, "cuda.c", filepath.Base(w.File))
			assert.Equal(t, cmp.Or(c.first, w.Name), w.Name)
			w.find(t, "increment")
		})
	}
}

// find returns the work itself, or the suspect that has the name.
func (w work) find(t *testing.T, name string) work {
	t.Helper()
	all := append([]work{w}, w.Suspects...)
	i := slices.IndexFunc(all, func(w work) bool { return strings.Contains(w.Name, name) })
	require.NotEqual(t, -1, i, "%s is not in %+v", name, w)
	return all[i]
}

// checkPlace checks that work is on the line of a file in testdata that ends with a comment.
func (w work) checkPlace(t *testing.T, file, comment string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testdata(t), file))
	require.NoError(t, err)
	before, _, found := strings.Cut(string(text), comment+"\n")
	require.True(t, found)
	assert.Equal(t, file, filepath.Base(w.File))
	assert.Equal(t, strings.Count(before, "\n")+1, w.Line)
}

func TestUnfinishedInCUDA(t *testing.T) {
	program := compileCUDA(t, "unfinished.cu", "-g")
	for arguments, signal := range map[string]syscall.Signal{
		"spin plain": unix.SIGINT, "spin graph": unix.SIGTERM, "spin cold": unix.SIGTERM,
		"fault plain": 0, "fault graph": 0,
	} {
		t.Run(arguments, func(t *testing.T) {
			t.Parallel()
			command := append([]string{"env", "--default-signal", program}, strings.Fields(arguments)...)
			p := start(t, recorded(t, command))
			if signal != 0 {
				p.endHang(signal)
			}
			p.wait()
			w := p.onlyUnfinished()
			assert.Equal(t, signal == 0, w.Error == illegalAddress)
			assert.Equal(t, strings.HasSuffix(arguments, "graph"), w.InGraph)
			if arguments != "fault graph" && arguments != "spin cold" {
				assert.Equal(t, "bad", w.Name)
			}
			assert.True(t, w.Name == "bad" || w.OrLater)
			w.find(t, "bad").checkPlace(t, "unfinished.cu", "// the culprit")
		})
	}
}

func TestUnfinishedInPyTorch(t *testing.T) {
	needModule(t, "torch")
	needModule(t, "triton")
	for arguments, signal := range map[string]syscall.Signal{
		"spin plain": unix.SIGINT, "spin graph": unix.SIGTERM, "fault plain": 0, "fault graph": 0,
	} {
		t.Run(arguments, func(t *testing.T) {
			t.Parallel()
			p := start(t, recorded(t, python(t, "unfinished.py", strings.Fields(arguments)...)))
			switch signal {
			case unix.SIGINT:
				p.awaitOutput("ready\n")
				p.interruptAndKill()
			case unix.SIGTERM:
				p.endHang(signal)
			}
			p.wait()
			w := p.onlyUnfinished()
			if signal == 0 {
				assert.Equal(t, illegalAddress, w.Error)
				w.find(t, "scatter_rows").checkPlace(t, "unfinished.py", "# it faults")
				return
			}
			assert.Contains(t, w.Name, "spin_kernel")
			assert.False(t, w.OrLater)
			w.checkPlace(t, "unfinished.py", "# it spins")
		})
	}
}

func TestUnfinishedUnderServe(t *testing.T) {
	needDouble(t)
	s := serving(t).Start(t, host(t, "init empty=200 spin=20000 empty=200 pause _exit=0"), "--flight", "1h")
	work := s.Ask(servetest.Route + "last=1h&format=gpuprof").Trace().In(tracing.UnfinishedWork)
	s.Succeed()
	require.Len(t, work, 1)
	assert.Equal(t, "spin", work[0].Name)
}
