//go:build cupti && linux && cgo

package cudatest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// leaving is a command that ends once a host with the given steps has printed its
// process id, as "child". The host keeps the standard streams.
func leaving(t *testing.T, steps string) []string {
	const script = `exec 3<&0 4>&1; { "$@" <&3 | { read -r line; echo "$line" >&4; echo; cat >&4; } & } | read -r line`
	return shell(script, host(t, steps)...)
}

// These tests are about how long gpuprof waits, so the runs mostly sleep, and they start together.
func TestDescendantThatIsCutOff(t *testing.T) {
	t.Parallel()
	const pauses = " sleep=1200 empty=1 sync"
	runs := map[string]*process{}
	for name, steps := range map[string]string{
		"launching":       "init busy pid=child await idle sync",
		"between steps":   "init empty=1 sync pid=child" + strings.Repeat(pauses, 4) + " await",
		"one long kernel": "init spin=15000 pid=child await _exit=0",
		"starting late":   "pid=child sleep=300 init busy await idle sync",
	} {
		runs[name] = start(t, recorded(t, leaving(t, steps), "--quiet"))
	}
	for name, p := range runs {
		t.Log(name)
		assert.Equal(t, success, p.wait())
		notice := "host (process " + p.printed("child") + "): It outlived the command and was still using the GPU"
		assert.Contains(t, p.stderr(), notice)
		assert.Contains(t, p.stderr(), "INCOMPLETE")
		tr := p.incompleteTrace()
		assert.True(t, tr.Lost.Unknown)
		assert.Contains(t, strings.Join(tr.Notices, "\n"), notice)
		assert.Empty(t, tr.exits, "only its recording has ended")

		report := start(t, []string{gpuprof(t), "report", "--strict", p.tracePath()})
		assert.NotEqual(t, success, report.wait())
		assert.Contains(t, report.stdout(), "process "+p.printed("child"))
	}
}

func TestDescendantThatLosesNothing(t *testing.T) {
	needDouble(t)
	t.Parallel()
	// Neither the agent's own calls nor a range that stays open are work.
	const filter = "kernel,marker,driver,sync,memory,overhead"
	cases := map[string]struct {
		steps, says string
		kernels     counts
	}{
		"ends soon after": {"init empty=1 pid=child sleep=300 empty=2 sync", "3 kernels", counts{"empty": 3}},
		"starts and ends": {"pid=child sleep=300 init empty=2 sync", "2 kernels", counts{"empty": 2}},
		"starts slowly":   {"init pid=child sleep=2400 empty=2 sync", "2 kernels", counts{"empty": 2}},
		"goes idle":       {"init pid=child push=a sleep=300 empty=2 sync await", "gave nothing", counts{"empty": 2}},
		"uses no GPU":     {"pid=child await", "still running in the background", counts{}},
	}
	runs := map[string]*process{}
	for name, c := range cases {
		runs[name] = start(t, recorded(t, leaving(t, c.steps), "--trace", filter))
	}
	for name, p := range runs {
		t.Log(name)
		assert.Equal(t, success, p.wait())
		assert.Contains(t, p.stderr(), cases[name].says)
		assert.Equal(t, cases[name].kernels, p.completeTrace().kernels())
		mustRun(t, gpuprof(t), "report", "--strict", p.tracePath())
	}
}

func TestDurationCutsNoDescendantOff(t *testing.T) {
	needDouble(t)
	t.Parallel()
	p := start(t, recorded(t, leaving(t, "init busy pid=child await idle sync"), "--duration", "3s"))
	assert.Equal(t, success, p.wait())
	tr := p.completeTrace()
	assert.NotEmpty(t, tr.kernels())
	assert.Empty(t, tr.Notices)
	assert.Empty(t, tr.exits, "only its recording has ended")
}
