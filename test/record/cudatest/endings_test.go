//go:build cupti && linux && cgo

package cudatest

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestEndingsThatLoseNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ steps, status string }{
		"exit-with-work-queued": {"init spin=20 empty=100 exit=3", "exit status 3"},
		"sync-then-_exit":       {"init spin=20 empty=100 sync _exit=4", "exit status 4"},
		"sync-then-SIGKILL":     {"init spin=20 empty=100 sync raise=9", killedBy(syscall.SIGKILL)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, recorded(t, host(t, c.steps)))
			assert.Equal(t, c.status, p.wait())
			assert.Equal(t, counts{"spin": 1, "empty": 100}, p.completeTrace().kernels())
		})
	}
}

// After so many waits, the agent no longer flushes in them. Their records fit in the spool even if gpuprof
// reads none meanwhile.
const manyWaits = "init syncs=20000 "

func TestLateEndingsLoseNothing(t *testing.T) {
	t.Parallel()
	const work = manyWaits + "spin=20 empty=100 sync "
	for name, c := range map[string]struct {
		command []string
		status  string
	}{
		"_exit":  {host(t, work+"_exit=4"), "exit status 4"},
		"raise":  {host(t, work+"raise=9"), killedBy(syscall.SIGKILL)},
		"kill":   {host(t, work+"sigwait=9"), killedBy(syscall.SIGKILL)},
		"abort":  {host(t, work+"abort"), killedBy(syscall.SIGABRT)},
		"exec":   {host(t, work+"exec exit=5"), "exit status 5"},
		"worker": {host(t, "fork "+work+"_exit=0 end wait"), success},
		"python": {python(t, "driver.py", "_exit"), success},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, recorded(t, c.command))
			assert.Equal(t, c.status, p.wait())
			assert.Equal(t, 100, p.completeTrace().kernels()["empty"])
		})
	}
}

func TestAnAbruptEndKeepsTheLastChangesOfMemory(t *testing.T) {
	t.Parallel()
	for steps, changes := range map[string]int{
		"init empty=1 sync allocate _exit=0":             2,
		manyWaits + "empty=1 sync allocate free _exit=0": 3,
		"init allocate empty=1 sync free crash":          3,
	} {
		p := start(t, recorded(t, host(t, steps)))
		p.wait()
		assert.Len(t, p.completeTrace().in(tracing.Memory).events, changes, steps)
	}
}

func TestASlowFlushCostsAShortProgramNothing(t *testing.T) {
	needDouble(t)
	t.Parallel()
	p := start(t, recorded(t, host(t, "init allocate empty=1 sync empty=1 sync free crash")), "DOUBLE_SLOW_FLUSH=1")
	p.wait()
	assert.Equal(t, counts{"empty": 2}, p.completeTrace().kernels())
}

func TestWaitsStopFlushing(t *testing.T) {
	needDouble(t)
	t.Parallel()
	p := start(t, recorded(t, host(t, manyWaits+"flushes=first sleep=300 syncs=10000 flushes=later"))).finish()
	assert.Positive(t, p.number("first"))
	assert.Zero(t, p.number("later")-p.number("first"))
}

func TestEndingsWithWorkQueued(t *testing.T) {
	t.Parallel()
	for ending, status := range map[string]string{
		"raise=9": killedBy(syscall.SIGKILL),
		"crash":   killedBy(syscall.SIGSEGV),
		"_exit=0": success,
	} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			p := start(t, recorded(t, host(t, "init increment=100 await spin=3000 empty=50 "+ending)))
			p.awaitTrace("the first kernels", hundredKernels)
			p.release()
			assert.Equal(t, status, p.wait())
			tr := p.incompleteTrace()
			assert.Equal(t, counts{"increment": 100}, tr.kernels())
			assert.EqualValues(t, 51, tr.Lost.Untimed)
			assert.True(t, tr.Lost.Unknown)
			assert.Equal(t, 151, len(tr.launches().events))
		})
	}
}

func TestKilledProgramLacksAtMostTheLastSecond(t *testing.T) {
	t.Parallel()
	p := start(t, recorded(t, host(t, "init pace=1500 clock raise=9")))
	require.Equal(t, killedBy(syscall.SIGKILL), p.wait())
	tr := p.trace()
	assert.EqualValues(t, 1500, uint64(tr.kernels()["empty"])+tr.Lost.Untimed)
	_, last := tr.in(tracing.Kernel).span(t)
	assert.Less(t, time.Duration(p.number("clock"))-time.Duration(last), time.Second)
}
