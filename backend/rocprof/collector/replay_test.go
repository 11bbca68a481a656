package collector_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof/collector"
	"github.com/gpuprof/gpuprof/internal/capture/replay"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// savedRecords returns what a test drew from the real SDK. No GPU was involved: a stand-in
// for HSA, or for the kernel's driver under the real HIP, made up the devices and the times.
func savedRecords(t testing.TB, name string) []byte {
	saved, err := os.ReadFile("testdata/" + name + ".spool")
	require.NoError(t, err)
	records, err := replay.Unpack(saved)
	require.NoError(t, err)
	return records
}

func checkStandIn(t *testing.T, trace *tracetest.Trace) {
	assert.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
	require.Len(t, trace.Devices, 1)
	assert.Equal(t, []any{"gfx942", uint32(304)}, []any{trace.Devices[0].Architecture, trace.Devices[0].Processors})
	require.Equal(t, map[string]int{
		"kernel:execute": 1003, "runtime:hipModuleLaunchKernel": 1002, "copy:host_to_device": 1,
		"copy:device_to_host": 1,
		"memory:allocate":     1, "memory:free": 1,
	}, conformance.Operations(trace.Events))
	calls, kernels := trace.In(tracing.Runtime), trace.In(tracing.Kernel)
	k := kernels[slices.IndexFunc(kernels, func(k tracing.Event) bool { return k.Correlation == calls[0].Correlation })]
	assert.Equal(t, []any{
		"_Z5saxpyifPfS_", [3]uint32{3, 1, 1}, [3]uint32{64, 1, 1}, uint32(512), int64(1e6), tracing.HasDevice,
	},
		[]any{k.Name, k.Grid, k.Block, k.SharedMemory, k.End - k.Start, k.Flags})
	assert.Equal(t, []int64{0, 9}, []int64{calls[0].Result, calls[1].Result})
	for _, e := range trace.In(tracing.Copy) {
		assert.Equal(t, map[tracing.Operation]uint64{tracing.HostToDevice: 4096,
			tracing.DeviceToHost: 8192}[e.Operation], e.Bytes)
		assert.Equal(t, tracing.HasDevice, e.Flags)
	}
	memory := trace.In(tracing.Memory)
	assert.EqualValues(t, 1<<20, memory[0].Bytes)
	assert.NotZero(t, memory[0].Address)
	assert.Equal(t, memory[0].Address, memory[1].Address)
}

// checkRealHIP is for the work of TestRealHIPOnTwoDevices.
func checkRealHIP(t *testing.T, trace *tracetest.Trace) {
	assert.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
	launches, work := conformance.Launches(trace), map[string]int{}
	for _, e := range trace.In(tracing.Kernel, tracing.Copy) {
		require.Contains(t, launches, e.Correlation)
		work[fmt.Sprintf("%s: %s on %d in %q", launches[e.Correlation].Operation, cmp.Or(e.Name, string(e.Operation)),
			e.Device, conformance.Regions(e.Origin))]++
	}
	assert.Equal(t, map[string]int{
		`hipModuleLaunchKernel: empty on 0 in "first/range"`:             1,
		`hipGraphLaunch: increment on 0 in "first/range"`:                3,
		`hipMemcpyHtoD: host_to_device on 0 in "first"`:                  1,
		`hipMemcpyDtoH: device_to_host on 0 in "first"`:                  1,
		`hipMemsetAsync: __amd_rocclr_fillBufferAligned on 0 in "first"`: 2,
		`hipMemcpyHtoD: __amd_rocclr_copyBuffer on 0 in "first"`:         1,
		`hipMemcpyDtoH: __amd_rocclr_copyBuffer on 0 in "first"`:         1,
		`hipModuleLaunchKernel: empty on 1 in ""`:                        1,
	}, work)
}

func TestSavedSpools(t *testing.T) {
	for name, check := range map[string]func(*testing.T, *tracetest.Trace){
		"standin-hsa-0.6": checkStandIn, "standin-hsa-1.0": checkStandIn, "standin-hsa-1.0-develop": checkStandIn,
		"standin-hsa-1.1": checkStandIn, "real-hip": checkRealHIP,
	} {
		var file bytes.Buffer
		_, err := session.Convert(&file, collector.Backend().NewDecoder, savedRecords(t, name))
		require.NoError(t, err)
		check(t, new(tracetest.Read(t, &file)))
	}
}

func FuzzDecoder(f *testing.F) {
	records := savedRecords(f, "standin-hsa-1.0")
	for at := 0; at < 3000; at += 29 {
		f.Add(uint32(at), []byte{0xff, 0xff, byte(at)})
	}
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		damaged := slices.Clone(records)
		copy(damaged[int(at%uint32(len(damaged))):], patch)
		var file bytes.Buffer
		if stats, err := session.Convert(&file, collector.Backend().NewDecoder, damaged); err == nil {
			require.LessOrEqual(t, stats.Events, uint64(len(records)/32))
		}
	})
}

// longSpool repeats the middle of a saved spool: all but its first two and last
// five records.
func longSpool(t testing.TB, repeats int) []byte {
	records, starts := savedRecords(t, "standin-hsa-1.0"), []int{}
	for at := 0; at < len(records); {
		_, size, err := spool.Next(records[at:])
		require.NoError(t, err)
		starts, at = append(starts, at), at+size
	}
	from, to := starts[2], starts[len(starts)-5]
	return slices.Concat(records[:from], slices.Repeat(records[from:to], repeats), records[to:])
}

func events(t testing.TB, records []byte) float64 {
	stats, err := session.Convert(io.Discard, collector.Backend().NewDecoder, records)
	require.NoError(t, err)
	return float64(stats.Events)
}

func TestNoAllocationPerEvent(t *testing.T) {
	short, long := longSpool(t, 1), longSpool(t, 51)
	more := testing.AllocsPerRun(1, func() { events(t, long) }) - testing.AllocsPerRun(1, func() { events(t, short) })
	assert.Less(t, more/(events(t, long)-events(t, short)), 0.05, "a few for each batch, and more under -race")
}

// BenchmarkDecodeAndWrite turns a spool into a trace file, on one goroutine.
func BenchmarkDecodeAndWrite(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	records, total := longSpool(b, 500), 0.0
	for b.Loop() {
		total += events(b, records)
	}
	b.ReportMetric(total/1e6/b.Elapsed().Seconds(), "Mevents/s")
}
