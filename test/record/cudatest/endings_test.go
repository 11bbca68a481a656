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
