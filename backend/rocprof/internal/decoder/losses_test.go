package decoder

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
)

func TestATickDoesNotVouchForWorkThatHasJustFinished(t *testing.T) {
	const tick = int64(1e9)
	d, _, feed := countingDecoder(t)
	feed(wire.RecordTick, uint64(tick))
	assert.Equal(t, tick, d.Settled())
	feed(wire.RecordEnqueued, uint64(rocprof.CallbackTracingKernelDispatch), 1, 0)
	assert.Equal(t, tick-capture.Slack, d.Settled())
}
