package imports_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
)

func TestRocprofv3JSON(t *testing.T) {
	file := sample(t, "rocprofv3.json")
	trace := read(t, file)
	assert.Equal(t, tracing.Header{Host: "node9", Start: 900}, trace.Header)
	assert.Equal(t, []tracing.Process{{ID: 70, Name: "train", Vendor: tracing.ROCm}}, trace.Processes)
	assert.Equal(t, []tracing.Device{{
		Process: 70, Ordinal: 4, Vendor: tracing.ROCm, Name: "AMD Instinct MI300X", UUID: "GPU-ff00000000000201",
		PCIAddress: "0000:95:00.0", Architecture: "gfx942", Processors: 304, Memory: 2048,
	}}, trace.Devices)
	assert.Equal(t, []string{
		"0+3100 marker range epoch thread=70",
		"100+500 marker range step thread=70",
		"150+10 driver hsa_init thread=70",
		"200+100 runtime hipLaunchKernel thread=70 launch in step",
		"400+0 marker mark here thread=70",
		"700+100 rocm.rccl_api ncclAllReduce thread=70",
		"900+10 memory allocate thread=70 gpu=4/0 64B @255",
		"1100+500 kernel execute _Z5saxpyv gpu=4/1 [3 2 1][64 1 1] r8 s512 [{SQ_WAVES 16 false} {VALUUtilization 0.5 " +
			"true}] in step",
		"1200+0 pc_sample sampled _Z5saxpyv gpu=4/0 @16 [{waitcnt 1 false}] [{file 0 /src/a.h} {line 5 }] in step",
		"1200+0 pc_sample not_issued _Z5saxpyv gpu=4/0 @16 [{waitcnt 1 false}] [{file 0 /src/a.h} {line 5 }] in step",
		"1300+0 pc_sample sampled (unknown kernel) gpu=4/0 @32 [{unknown 1 false}] [{no_line 0 rocprofv3 did not " +
			"know its code object}]",
		"2100+100 copy host_to_device gpu=4/0 4096B",
		"4100+1 kernel execute renamed gpu=4/0",
	}, describe(trace))

	// With sorted keys, the records come before their names.
	var value map[string][]any
	require.NoError(t, json.Unmarshal([]byte(file), &value))
	sorted, err := json.Marshal(value)
	require.NoError(t, err)
	assert.Equal(t, trace, read(t, string(sorted)))

	value["rocprofiler-sdk-tool"] = append(value["rocprofiler-sdk-tool"], value["rocprofiler-sdk-tool"][0])
	twice, err := json.Marshal(value)
	require.NoError(t, err)
	both := read(t, string(twice))
	assert.Len(t, both.Events, 2*len(trace.Events))
	assert.Equal(t, uint32(70), both.Processes[1].PID)
}

func TestRocprofv3CSV(t *testing.T) {
	for name, want := range map[string][]string{
		"kernel_trace": {
			"0+501 kernel execute saxpy gpu=4/1 [3 2 1][64 1 1] r8 s512",
			"1000+203 kernel execute scale(float*, int) gpu=4/1 [16 1 1][64 1 1] r8 s0",
		},
		"hip_api_trace": {
			"0+11 rocm.hip_compiler_api __hipPushCallConfiguration thread=70",
			"50+101 runtime hipLaunchKernel thread=70",
		},
		"marker_api_trace": {
			`0+501 marker range the "first" step thread=70`, "300+0 marker mark here thread=70",
		},
		"memory_copy_trace":       {"0+101 copy host_to_device gpu=4/0", "1000+101 copy peer_to_peer gpu=4/0"},
		"memory_allocation_trace": {"0+11 memory allocate 64B @255", "1000+11 memory free @255"},
		"scratch_memory_trace":    {"0+11 rocm.scratch_memory SCRATCH_MEMORY_ALLOC thread=70 gpu=4/0 1024B"},
		"counter_collection": {
			"0+501 kernel execute saxpy gpu=4/1 [4 1 1][64 1 1] r0 s0 [{SQ_WAVES 16384 false} " +
				"{VALUUtilization 0.5 true}]",
		},
		"pc_sampling_host_trap": {
			"0+0 pc_sample sampled (unknown kernel) gpu=0/0 [{unknown 1 false}] [{file 0 /src/a.cpp} {line 9 }]",
			"101+0 pc_sample sampled (unknown kernel) gpu=0/0 [{unknown 1 false}] [{no_line 0 rocprofv3 did not know " +
				"its code object}]",
		},
	} {
		assert.Equal(t, want, describe(read(t, sample(t, name+".csv"))), name)
	}
}

func TestCountersWithoutTimes(t *testing.T) {
	trace := drain(t, open(t, "Correlation_Id,Dispatch_Id,Agent_Id,Kernel_Name,Counter_Name,Counter_Value\n"+
		"1,1,2,k.kd,A,3\n1,1,2,k.kd,A,4\n"))
	assert.Equal(t, []string{"0+0 kernel execute k gpu=2/0 [{A 7 false}]"}, describe(trace))
	assert.Contains(t, trace.Stats.Notices[0], "without times")
}

func joined(t *testing.T, files ...string) tracetest.Trace {
	var readers []tracing.Reader
	for _, file := range files {
		readers = append(readers, open(t, file))
	}
	trace := drain(t, load.Merge(readers...))
	trace.Check(t, trace.Stats)
	return trace
}

func TestTheFilesOfOneRunAreJoined(t *testing.T) {
	kernels, calls, markers := sample(t, "kernel_trace.csv"), sample(t,
		"hip_api_trace.csv"), sample(t, "marker_api_trace.csv")
	trace := joined(t, kernels, sample(t, "counter_collection.csv"), calls, markers,
		sample(t, "pc_sampling_host_trap.csv"))
	assert.Equal(t, []tracing.Process{{ID: 70, Vendor: tracing.ROCm}}, trace.Processes)
	assert.Len(t, trace.In(tracing.Kernel), 2)
	assert.Subset(t, describe(trace), []string{
		`1000+501 kernel execute saxpy gpu=4/1 [3 2 1][64 1 1] r8 s512 ` +
			`[{SQ_WAVES 16384 false} {VALUUtilization 0.5 true}] in the "first" step`,
		`1100+0 pc_sample sampled saxpy gpu=4/0 [{unknown 1 false}] ` +
			`[{file 0 /src/a.cpp} {line 9 }] in the "first" step`,
	})
	assert.True(t, trace.Stats.Lost.Complete())

	// A second process's files are told by their threads.
	other := strings.NewReplacer(",70,70,", ",71,71,", ",70,", ",71,", "saxpy", "other").Replace
	trace = joined(t, kernels, other(kernels), other(calls), calls)
	processes := map[string]uint32{}
	for _, e := range trace.In(tracing.Kernel) {
		processes[e.Name] = e.Process
	}
	assert.Subset(t, processes, map[string]uint32{"saxpy": 70, "other": 71})

	// Those of another day are not joined, and a cut one is not forgotten.
	trace = joined(t, kernels, strings.ReplaceAll(markers, "15501", "15509"), calls[:len(calls)-30])
	assert.Nil(t, trace.In(tracing.Kernel)[0].Origin)
	assert.ErrorContains(t, trace.Incomplete, "cut short")
}
