package region

import (
	"context"
	"runtime/pprof"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

// runBatches runs batches of more than so many requests in all, and returns a test of whether the first is kept.
func runBatches(requests int) (firstIsKept func() bool) {
	var first string
	batch := make([]Request, 1000)
	for range 1 + requests/len(batch) {
		DoBatch(context.Background(), batch, func(ctx context.Context) {
			if first == "" {
				first, _ = pprof.Label(ctx, tracing.BatchKey)
			}
		})
	}
	return func() bool {
		_, ok := kept.find(first)
		return ok
	}
}

func TestABatchIsKeptUntilEveryDecoderHasReadIt(t *testing.T) {
	var fast, slow Hold
	defer fast.Release()
	fast.KeepFrom(Ended())
	slow.KeepFrom(Ended())
	old := runBatches(maxUnread)
	recent := runBatches(1)
	fast.KeepFrom(Ended())
	assert.True(t, old())
	slow.Release()
	assert.False(t, old())
	assert.True(t, recent())
}

func TestAStuckDecoderKeepsOnlySoManyBatches(t *testing.T) {
	var stuck Hold
	defer stuck.Release()
	stuck.KeepFrom(Ended())
	assert.False(t, runBatches(maxUnread+maxRead)())
}
