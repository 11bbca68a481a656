//go:build (cupti || rocm) && linux && cgo

package session

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

// Items that waited in the batch would count against no backlog.
func TestItemsDoNotWaitForTheirBatchToFill(t *testing.T) {
	ring, err := spool.New(1 << 16)
	require.NoError(t, err)
	p, o := toFunction(func(*tracing.Batch) {})
	r := scripted(p, o, step(1, 10, 10))
	r.session, r.sent = idleSession{ring}, time.Now().Add(time.Hour)
	r.emptySpool()
	_, err = o.drain(time.Now().Add(time.Minute))
	require.NoError(t, err)
	assert.Equal(t, itemCounts{cargoCodeObject: 1, cargoThreadTrace: 1}, o.deliveredItems())
}
