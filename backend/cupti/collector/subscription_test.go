//go:build cupti && linux && cgo

package collector_test

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// CUPTI reads its entry for a subscriber after each callback, even if the subscription has ended meanwhile.
func TestACallbackMayOutlastItsRecording(t *testing.T) {
	gputest.EachCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		markers := profiler.Config{Trace: conformance.Filter(t, "marker")}
		entered, resume := make(chan struct{}), make(chan struct{})
		rec, err := p.Start(profiler.Config{
			Calls: conformance.Filter(t, "driver:cuStreamSynchronize"),
			OnCall: func(tracing.Call) {
				close(entered)
				<-resume
			},
			StopTimeout: 100 * time.Millisecond,
		})
		require.NoError(t, err)
		var thread sync.WaitGroup
		thread.Go(func() {
			own := q.newQueue()
			defer own.Close()
			own.Synchronize()
			assert.NoError(t, own.Err())
		})
		<-entered
		_, err = rec.Stop()
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)

		for range 50 { // more subscriptions than the collector keeps
			conformance.Record(t, p, markers, func() {})
		}
		conformance.Record(t, p, markers, func() {
			close(resume)
			thread.Wait()
		})
		assert.Len(t, record(t, p, "", q.Capture(2)).In(tracing.Kernel), 2)
	})
}
