package imports_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
)

func TestKineto(t *testing.T) {
	trace := read(t, sample(t, "kineto.json"))
	const start = 1751410836000000000 + 6520488433000000
	assert.Equal(t, tracing.Header{Host: "node7", Start: start, Wall: time.Unix(0, start).UTC()}, trace.Header)
	assert.Equal(t, []tracing.Process{{ID: 40, Name: "python3", Vendor: tracing.CUDA, Rank: 3, HasRank: true}},
		trace.Processes)
	assert.Equal(t, []tracing.Device{{
		Process: 40, Ordinal: 1, Vendor: tracing.CUDA, Name: "NVIDIA H100", Architecture: "sm_90",
		Processors: 132, Memory: 1024,
	}}, trace.Devices)
	assert.Equal(t, []string{
		"0+100000 marker range ProfilerStep#2 thread=40",
		"2000+1000 kernel execute orphan gpu=1/7 in earlier",
		"10000+10000 marker range forward thread=40",
		"11000+5000 marker operator aten::mm thread=40",
		"12000+2000 runtime cudaLaunchKernel thread=40 launch in ProfilerStep#2/forward",
		"30001+10499 kernel execute gemm gpu=1/7 [4 2 1][128 1 1] r32 s512 in ProfilerStep#2/forward",
		"50000+2000 driver cuLaunchKernel thread=41 launch in ProfilerStep#2",
		"60000+1000 kernel execute gemm_backward gpu=1/7 in ProfilerStep#2",
		"70000+2000 copy host_to_device gpu=1/7 4096B",
		"73000+1000 memset fill gpu=1/7 8B",
		"75000+3000 sync wait_stream gpu=1/7",
		"80000+0 sample read_counters gemm gpu=1/0 [{dram__bytes_read.sum 64 false} " +
			"{sm__throughput.avg.pct 12.5 true}]",
	}, describe(trace))
	assert.True(t, trace.Stats.Lost.Complete())
}

func TestKinetoWithOldNamesOnAMD(t *testing.T) {
	trace := read(t, sample(t, "kineto_old.json"))
	assert.Equal(t, time.UnixMicro(1623142623000000).UTC(), trace.Header.Wall)
	assert.Equal(t, []tracing.Process{{ID: 9, Vendor: tracing.ROCm}}, trace.Processes)
	assert.Equal(t, []string{
		"0+50000 marker range ProfilerStep#1 thread=9",
		"1000+9000 marker operator aten::add thread=9",
		"2000+3000 runtime hipLaunchKernel thread=9 launch in ProfilerStep#1",
		"10000+4000 kernel execute add gpu=2/7 in ProfilerStep#1",
		"20000+1000 copy device_to_host gpu=2/7 16B in download",
		"30000+1000 memset fill gpu=2/7 4B in clear",
	}, describe(trace))
}

func TestKinetoTellsLosses(t *testing.T) {
	for _, c := range []struct {
		from, to string
		want     tracing.Loss
	}{
		{`"dur": 10.499`, `"dur": -1`, tracing.Loss{Untimed: 1}},
		{`"dur": 10.499`, `"dur": 1e30`, tracing.Loss{Untimed: 1}},
		{`"traceName"`, `"WARNING": ["Exceeded max GPU buffer count (33 > 32) - terminating tracing"], "traceName"`,
			tracing.Loss{Unknown: true}},
		{`"traceName"`, `"WARNING": ["Dropped 7 activity records"], "traceName"`, tracing.Loss{Unknown: true}},
	} {
		assert.Equal(t, c.want, read(t, strings.Replace(sample(t, "kineto.json"), c.from, c.to, 1)).Stats.Lost, c.to)
	}
}

func TestKinetoTellsOfUnknownCategories(t *testing.T) {
	for _, c := range []struct {
		file, category string
		complete       bool
	}{{"kineto_old.json", `"Kernel"`, false}, {"kineto.json", `"gpu_memset"`, false},
		{"kineto.json", `"cpu_op"`, true}} {
		stats := read(t, strings.Replace(sample(t, c.file), c.category, `"novel"`, 1)).Stats
		assert.Contains(t, strings.Join(stats.Notices, " "), `Events of the unknown category "novel" are left out`)
		assert.Equal(t, c.complete, stats.Lost.Complete(), c.category)
	}
}

func TestOperatorsChangeNeitherSpanNorLosses(t *testing.T) {
	const operator = `"ts": 6520488433011.000, "dur": 5.000`
	want := read(t, sample(t, "kineto.json"))
	for _, times := range []string{`"ts": 1, "dur": 5`, `"ts": 6520488434000, "dur": 5`,
		`"ts": 6520488433011, "dur": 1e6`, `"ts": 6520488433011, "dur": -1`} {
		got := read(t, strings.Replace(sample(t, "kineto.json"), operator, times, 1))
		assert.Equal(t, want.Header, got.Header, times)
		assert.Equal(t, want.Stats.Duration, got.Stats.Duration, times)
		assert.True(t, got.Stats.Lost.Complete(), times)
	}
}

// manyKernels has the last launch first, and all kernels after all calls.
func manyKernels(n int) string {
	var b strings.Builder
	b.WriteString(`[{"ph":"X","cat":"user_annotation","name":"all","pid":1,"tid":1,"ts":1,"dur":1e9}`)
	for i := 2 * n; i > 0; i-- {
		category, launch := "cuda_runtime", (i-1)%n+1
		if i <= n {
			category = "kernel"
		}
		fmt.Fprintf(&b, `,{"ph":"X","cat":%q,"name":"k","pid":1,"tid":1,"ts":%d,"dur":1,"args":{"correlation":%d}}`,
			category, 10*launch-i/(n+1), launch)
	}
	return b.String() + "]"
}

func TestMoreEventsThanMemoryHolds(t *testing.T) {
	const n = 18_000
	file := manyKernels(n)
	trace := read(t, file)
	kernels := trace.In(tracing.Kernel)
	require.Len(t, kernels, n)
	for i, e := range kernels {
		if e.Correlation != uint64(i+1) || e.Origin == nil {
			require.Failf(t, "out of order, or in no region", "kernel %d is %+v", i, e)
		}
	}

	missing := t.TempDir() + "/missing"
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing)
	_, err := load.NewReader(strings.NewReader(file))
	assert.ErrorContains(t, err, "TMPDIR chooses its folder")
}
