package session

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

func protected(g *callGuard, onCall func(tracing.Call)) func(tracing.Call) {
	return g.protect(capture.Request{Listeners: []capture.Listener{{OnCall: onCall}}}).Listeners[0].OnCall
}

// In a script, brackets are a thread's entries and exits, a dot is an instant, J joins and L leaves.
func TestAnExitIsHeardIfItsEntryWas(t *testing.T) {
	phases := map[rune]tracing.Phase{'(': tracing.Enter, ')': tracing.Exit, '.': tracing.Instant}
	for script, want := range map[string]string{
		"((.))":     "((.))",
		"J())(.)":   "()(.)",
		"(L(.))()":  "()",
		"J(L()))()": "()",
	} {
		var g callGuard
		var heard strings.Builder
		onCall := protected(&g, func(c tracing.Call) { heard.WriteString(c.Name) })
		for _, step := range script {
			switch step {
			case 'J':
				g.joinLate()
			case 'L':
				g.leaveEarly()
			default:
				onCall(tracing.Call{Domain: tracing.Driver, Phase: phases[step], Correlation: 1, Name: string(step)})
			}
		}
		assert.Equal(t, want, heard.String(), script)
		assert.Empty(t, g.threads, script)
	}
}

func TestACallbackThatPanicsIsNotCalledAgain(t *testing.T) {
	var g callGuard
	calls := 0
	onCall := protected(&g, func(tracing.Call) {
		calls++
		panic("a bug")
	})
	onCall(tracing.Call{})
	onCall(tracing.Call{})
	assert.Equal(t, 1, calls)
	assert.ErrorContains(t, g.close(time.Now()), "OnCall panicked and was not called again: a bug")
}

func TestCloseGivesUpOnABlockedCallback(t *testing.T) {
	var g callGuard
	entered, resume := make(chan struct{}), make(chan struct{})
	defer close(resume)
	onCall := protected(&g, func(tracing.Call) {
		close(entered)
		<-resume
	})
	go onCall(tracing.Call{})
	<-entered
	assert.ErrorIs(t, g.close(time.Now()), os.ErrDeadlineExceeded)
	onCall(tracing.Call{}) // this would panic if it were passed on
	assert.Nil(t, g.err.Load())
}
