package decoder

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestPCSamplesAreSummedInBoundedMemory(t *testing.T) {
	d, b, feed := countingDecoder(t)
	d.setup.StallReasons = []string{UnknownReason}
	const reasonOfTheFuture, threeSamples = 15, 3 << 32
	feed(wire.RecordDispatch, 1, 0, 40, 0)
	feed(wire.RecordDispatch, 1+dispatchSlots, 0, 41, 0) // takes the first one's place
	feed(wire.RecordPCs, 5, countingAgent, 1, 0, 8, threeSamples, 1+dispatchSlots, 9, 8, threeSamples)
	feed(wire.RecordPCs, 6, countingAgent, 1, 0, 8, threeSamples|reasonOfTheFuture)
	feed(wire.RecordPCs, 6, countingAgent+1, 1, 0, 8, threeSamples)
	feed(wire.RecordTick, 7)
	require.Len(t, b.Events, 2)
	assert.Equal(t, []tracing.CounterValue{{Name: UnknownReason, Value: 6}}, b.Events[0].Counters)
	assert.Equal(t, []uint64{0, 41}, []uint64{b.Events[0].Correlation, b.Events[1].Correlation})
	assert.Equal(t, noLineOutside, stalls.PlaceOf(&b.Events[0]).NoLine)
	assert.Equal(t, stalls.NoCodeObject, stalls.PlaceOf(&b.Events[1]).NoLine)
	assert.Equal(t, tracing.Loss{Dropped: 3}, d.Stats().Lost)

	for offset := range uint64(maxInstructions + 1) {
		feed(wire.RecordPCs, 8, countingAgent, 1, 0, offset, threeSamples)
	}
	assert.Len(t, b.Events, 2+maxInstructions)
	assert.Len(t, d.pcs.index, 1)
}

func TestCodeTablesAreBoundedAndFreed(t *testing.T) {
	image, err := os.ReadFile("../../../internal/codelines/testdata/lines.hsaco")
	require.NoError(t, err)
	var table codeTable
	table.add(1, 0x1000, image)
	place, _ := table.locate(1, 0x910)
	assert.Equal(t, 11, place.Line)
	place, why := table.locate(1, 0xa34)
	assert.Equal(t, []any{"scale", 0, noLineHere}, []any{place.Function, place.Line, why})
	table.forget(1)
	assert.Zero(t, table.size)

	table.size = maxCodeTables - 1
	table.add(2, 0, image)
	_, why = table.locate(2, 0x1910)
	assert.Equal(t, stalls.NoCodeObject, why)
}
