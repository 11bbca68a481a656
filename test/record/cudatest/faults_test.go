//go:build cupti && linux && cgo

package cudatest

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/tracing"
)

func hundredKernels(tr trace) bool { return tr.kernels()["increment"] == 100 }

func TestProgramOutlivesGpuprof(t *testing.T) {
	t.Parallel()
	// It launches before the agent can have noticed, and after. Its child finds nobody.
	steps := "init zero increment=100 sync await increment=20000 await-agent-end increment=100 " +
		"spawn init empty=1 sync end wait count exit=7"
	p := start(t, recorded(t, shell(`"$@"; echo status $?`, host(t, steps)...)))
	p.awaitTrace("the first kernels", hundredKernels)
	require.NoError(t, p.Process.Kill())
	require.Equal(t, killedBy(syscall.SIGKILL), p.wait())
	p.release()
	p.awaitOutput("status")
	assert.Equal(t, "count 20200\nstatus 7\n", p.stdout())

	tr := p.trace()
	assert.Equal(t, counts{"increment": 100}, tr.kernels())
	assert.False(t, tr.Lost.Complete())
}

func TestProgramOutlivesAFullDisk(t *testing.T) {
	t.Parallel()
	p := start(t, recorded(t, host(t,
		"init zero increment=100 sync await increment=30000 sync await-agent-end increment=100 count exit=7")))
	p.awaitTrace("the first kernels", hundredKernels)
	const room = 16 << 10
	require.NoError(t, unix.Prlimit(p.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: room, Max: room}, nil))
	p.release()
	assert.Equal(t, "exit status 7", p.wait())
	assert.Equal(t, "count 30200\n", p.stdout())
	assert.Contains(t, p.stderr(), syscall.EFBIG.Error())
	assert.NotContains(t, p.stderr(), "nothing lost")

	tr := p.trace()
	assert.GreaterOrEqual(t, tr.kernels()["increment"], 100)
	assert.False(t, tr.Lost.Complete())
}

// A full spool has no room for the count of what it refused, either.
func TestSpoolThatFillsWhileGpuprofIsSuspended(t *testing.T) {
	needDouble(t)
	t.Parallel()
	for name, c := range map[string]struct {
		steps   string
		unknown bool
	}{
		"exit":    {"syncs=150000 say=full", false},
		"_exit":   {"syncs=150000 say=full _exit=0", true},
		"windows": {"syncs=150000 stop windows=800 say=full", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := shell(`"$@"; echo ended`, host(t, "init start say=ready await "+c.steps)...)
			p := start(t, recorded(t, command, "--profiler-api", "--trace", "driver"))
			p.awaitOutput("ready\n")
			require.NoError(t, p.Process.Signal(unix.SIGSTOP))
			p.release()
			p.awaitOutput("full\nended\n")
			require.NoError(t, p.Process.Signal(unix.SIGCONT))
			assert.Equal(t, c.unknown, p.finish().incompleteTrace().Lost.Unknown)
		})
	}
}

func TestKernelThatCannotBeAskedAboutIsALoss(t *testing.T) {
	needDouble(t)
	t.Parallel()
	p := record(t, host(t, "init descriptors=0 empty=2 descriptors=100 increment=1 sync"), "--counters",
		"sm__ctas_launched", "--kernel", "empty|increment")
	tr := p.incompleteTrace()
	assert.Equal(t, counts{"empty": 2, "increment": 1}, tr.kernels())
	assert.Len(t, tr.where(func(e tracing.Event) bool { return e.Counters != nil }).events, 1)
	assert.Contains(t, p.stderr(), "whether --kernel matches")
}

func TestScribbledSpoolHarmsNoOtherProcess(t *testing.T) {
	t.Parallel()
	// From offset 0 everything is overwritten. 4096 spares the agent's controls, and 4480 the ring's header too.
	for _, scribble := range []string{"0,noise", "0,ones", "0,zeros", "4096,small", "4480,small", "4480,noise"} {
		t.Run(scribble, func(t *testing.T) {
			if !strings.HasSuffix(scribble, "noise") {
				needDouble(t)
			}
			t.Parallel()
			// Only the second process must be whole. The first lives on for two of the collector's periods,
			// so that both ends of its spool meet the damage.
			p := record(t, shell(`"$1" init empty=100 scribble=$2 sleep=200 _exit=0; "$1" init increment=10 sync`,
				hostPath(t), scribble))
			assert.NotContains(t, p.stderr(), "host failed")
			tr := p.trace()
			assert.True(t, tr.finished)
			assert.Equal(t, 10, tr.kernels()["increment"])
			assert.True(t, tr.kernels()["empty"] == 100 || !tr.Lost.Complete(),
				"kernels are missing, but no loss is told: %+v", tr.Stats)
		})
	}
}

func TestAnotherProfiler(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string]string{
		"takes-over": "init zero increment=10 sync await floor=floor_take_buffers increment=20 sync " +
			"sleep=300 count", // some of the collector's periods must pass, as an exit would take the buffers back
		"comes-first": "floor=floor_start init zero increment=30 count",
	} {
		t.Run(name, func(t *testing.T) {
			if name == "comes-first" {
				needDouble(t) // the host knows of no CUPTI before the agent has loaded one
			}
			t.Parallel()
			p := start(t, recorded(t, host(t, steps)))
			if name == "takes-over" {
				p.awaitTrace("the first kernels", func(tr trace) bool { return tr.kernels()["increment"] == 10 })
			}
			p.finish()
			assert.Equal(t, "count 30\n", p.stdout())
			assert.Contains(t, p.stderr(), "another profiler")
			assert.Contains(t, strings.Join(p.incompleteTrace().Notices, "\n"), "another profiler")
		})
	}
}

func TestMissingCUPTIIsExplained(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "libcupti.so")
	p := start(t, recorded(t, host(t, "pid=host init zero increment=10 count")),
		"GPUPROF_CUPTI_LIBRARY="+missing).finish()
	assert.Equal(t, "10", p.printed("count"))
	assert.Contains(t, p.stderr(), missing)
	assert.Contains(t, p.stderr(), p.printed("host"))
	assert.NotContains(t, p.stderr(), "no process used a GPU")
	assert.Empty(t, p.incompleteTrace().events)
}
