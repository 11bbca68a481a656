package perfetto

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestMemoryFallsToZeroAtAnExit(t *testing.T) {
	allocation := func(at int64, bytes uint64) tracing.Event {
		return tracing.Event{
			Domain: tracing.Memory, Operation: tracing.Allocate, Start: at, End: at, Process: 7,
			Flags: tracing.HasDevice, Address: uint64(at), Bytes: bytes,
		}
	}
	r := oneBatch(allocation(100, 5), allocation(200, 3))
	r.batches[0].Exits = []tracing.ProcessExit{{Process: 7, Time: 300}}
	got := query(t, r.export(t, defaultLimits), `select ts, value from counter`)
	assert.Equal(t, []string{"100\t5", "200\t8", "300\t0"}, got[0])
}
