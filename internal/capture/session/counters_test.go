package session

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestAWindowKeepsCounters(t *testing.T) {
	f := newFlight(t, time.Minute, 1<<20)
	e := kernel(f.now+1, f.now+2)
	e.Flags, e.Counters = e.Flags|tracing.Distorted, []tracing.CounterValue{
		{Name: "a", Value: 3}, {Name: "b", Value: 0.1, Rate: true},
	}
	f.run(1, 0, e)
	assert.Equal(t, []tracing.Event{e}, f.dump().Events)
}

func TestCountersReachAFunctionAndFillItsBacklog(t *testing.T) {
	resume, delivered := make(chan struct{}), 0
	o := toFunction(func(b *tracing.Batch) {
		<-resume
		delivered = len(b.Events[0].Counters)
	})
	e := tracing.Event{Counters: make([]tracing.CounterValue, functionBacklog/counterSize)}
	sendAll(t, o, tracing.Batch{Events: []tracing.Event{e}})
	assert.False(t, o.queue.hasRoom())
	close(resume)
	_, err := closeOutput(o)
	require.NoError(t, err)
	assert.Equal(t, len(e.Counters), delivered)
}
