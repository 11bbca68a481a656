package waits_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/waits"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestEachWaitCountsOnce(t *testing.T) {
	event := func(domain tracing.Domain, operation tracing.Operation, thread uint32, start, end int64) tracing.Event {
		return tracing.Event{Domain: domain, Operation: operation, Thread: thread, Start: start, End: end}
	}
	outer := event(tracing.Runtime, "cudaStreamSynchronize", 1, 100, 200)
	inner := event(tracing.Driver, "cuStreamSynchronize", 1, 110, 190)
	record := event(tracing.Sync, tracing.WaitStream, 0, 120, 180)
	for name, c := range map[string]struct {
		events      []tracing.Event
		count, time int64
	}{
		"as they end":    {[]tracing.Event{inner, outer, record}, 1, 100},
		"as they begin":  {[]tracing.Event{outer, inner, record}, 1, 100},
		"a record alone": {[]tracing.Event{record}, 1, 60},
		"two threads": {
			[]tracing.Event{outer, event(tracing.Runtime, "hipDeviceSynchronize", 2, 100, 200)}, 2, 200,
		},
		"a blocking copy": {[]tracing.Event{event(tracing.Driver, "cuMemcpyDtoH", 1, 100, 105)}, 1, 5},
		"asynchronous copies": {[]tracing.Event{
			event(tracing.Runtime, "cudaMemcpyAsync", 1, 0, 4000),
			event(tracing.Runtime, "cudaMemcpyAsync", 1, 1e6, 2e6),
		}, 1, 1e6},
		"no waits": {[]tracing.Event{
			event(tracing.Driver, "cuLaunchKernel", 1, 0, 1e6), event(tracing.Sync, tracing.StreamWaitEvent, 0, 0, 9),
		}, 0, 0},
	} {
		var counter waits.Counter
		var got [2]int64
		for _, e := range c.events {
			count, time := counter.Add(&e)
			got[0], got[1] = got[0]+count, got[1]+time
		}
		assert.Equal(t, [2]int64{c.count, c.time}, got, name)
	}
}
