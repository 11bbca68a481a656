package session

import (
	"context"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestBatchesWaitForALateReader(t *testing.T) {
	c := newManual(t)
	c.start("kernel", time.Second)
	var first string
	isKept := func() bool {
		_, known, _ := region.Shares(first)
		return known
	}
	c.hub.WhileNotReading(func() {
		region.DoBatch(t.Context(), nil, func(ctx context.Context) { first, _ = pprof.Label(ctx, tracing.BatchKey) })
		requests := make([]region.Request, 256)
		for range 2000 {
			region.DoBatch(t.Context(), requests, func(context.Context) {})
		}
		assert.True(t, isKept())
	})
	c.await(func() bool { return !isKept() })
}
