package collector

import (
	"encoding/binary"
	"io"
	"os"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture/replay"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

var le = binary.LittleEndian

// longSpool repeats the calls and kernels of a real spool, each time later and
// under new correlation ids.
func longSpool(t testing.TB, repeats int) (long []byte) {
	saved, err := os.ReadFile("testdata/13.2.spool")
	require.NoError(t, err)
	records, err := replay.Unpack(saved)
	require.NoError(t, err)
	layout, _ := tables.ABI.Latest().Struct("CUpti_ActivityKernel11")
	offset := func(name string) int {
		f, _ := layout.Field(name)
		return f.Offset
	}
	start, end, correlation := offset("start"), offset("end"), offset("correlationId")

	for i := range uint64(repeats) {
		for rest := records; len(rest) > 0; {
			r, size, err := spool.Next(rest)
			require.NoError(t, err)
			rest, r.Payload = rest[size:], slices.Clone(r.Payload)
			shift := func(id int, times ...int) {
				le.PutUint32(r.Payload[id:], le.Uint32(r.Payload[id:])+uint32(i)*6000)
				for _, at := range times {
					le.PutUint64(r.Payload[at:], le.Uint64(r.Payload[at:])+i*1e9)
				}
			}
			switch {
			case r.Type == wire.RecordCall:
				shift(int(unsafe.Offsetof(wire.Call{}.Correlation)), int(unsafe.Offsetof(wire.Call{}.Time)))
			case r.Type == wire.RecordActivity &&
				cupti.ActivityKind(le.Uint32(r.Payload)) == cupti.ActivityKindConcurrentKernel:
				shift(correlation, start, end)
			case i > 0 || r.Type == wire.RecordClose || r.Type == wire.RecordEnd:
				continue
			}
			long = spool.Append(long, r)
		}
	}
	return spool.Append(long, spool.Record{Type: wire.RecordEnd, Epoch: le.Uint16(records[6:])})
}

func convertAll(t testing.TB, records []byte) tracing.Stats {
	stats, err := session.Convert(io.Discard, Backend().NewDecoder, records)
	require.NoError(t, err)
	require.True(t, stats.Lost.Complete(), "%+v", stats)
	return stats
}

func TestNoAllocationPerEvent(t *testing.T) {
	measure := func(repeats int) (allocations, events float64) {
		records := longSpool(t, repeats)
		return testing.AllocsPerRun(1, func() { events = float64(convertAll(t, records).Events) }), events
	}
	allocations, events := measure(1)
	moreAllocations, moreEvents := measure(11)
	assert.Less(t, (moreAllocations-allocations)/(moreEvents-events), 0.05,
		"a few for each batch, and more under -race")
}

// BenchmarkDecodeAndWrite turns a spool into a trace file, on one goroutine.
func BenchmarkDecodeAndWrite(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	records, events := longSpool(b, 100), uint64(0)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for b.Loop() {
		events += convertAll(b, records).Events
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(events)/1e6/b.Elapsed().Seconds(), "Mevents/s")
	b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(events), "allocs/event")
}
