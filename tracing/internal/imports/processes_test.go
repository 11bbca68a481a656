package imports_test

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// kernelsByRegion counts the kernels of each region, process and GPU.
func kernelsByRegion(trace tracetest.Trace) map[string]int {
	counts := map[string]int{}
	for _, e := range trace.In(tracing.Kernel) {
		var regions []string
		if e.Origin != nil {
			regions = e.Origin.Regions
		}
		counts[fmt.Sprintf("%s %d/%d", strings.Join(regions, "/"), e.Process, e.Device)]++
	}
	return counts
}

func TestRanksThatAScriptMerged(t *testing.T) {
	file := sample(t, "faults/merged_ranks.json")
	pid := regexp.MustCompile(`"\[TP0(\d)\] (\d+)"`)
	for _, form := range []string{"$0", `"rank${1}_$2"`, `"${2}_rank$1"`, `"$2 (rank $1)"`, `"$2"`, "$2", "$2.0"} {
		trace := read(t, pid.ReplaceAllString(file, form))
		assert.Equal(t, map[string]int{"prefill 400/0": 6, "decode 401/1": 6}, kernelsByRegion(trace), form)
		assert.Zero(t, trace.Stats.Lost)
		assert.Empty(t, trace.Stats.Notices)
	}

	// Two containers have the same pid, and each knows its GPU as 0.
	trace := read(t, strings.NewReplacer("] 401", "] 400", `] 1"`, `] 0"`, `"device": 1`, `"device": 0`).Replace(file))
	require.Len(t, trace.Processes, 2)
	second := trace.Processes[1]
	assert.Equal(t, tracing.Process{ID: second.ID, PID: 400, Name: "[TP01]", Vendor: tracing.CUDA}, second)
	assert.Equal(t, map[string]int{"prefill 400/0": 6, fmt.Sprintf("decode %d/0", second.ID): 6},
		kernelsByRegion(trace))
}

// rankEvents has a step of a rank, with a launch and its kernel.
func rankEvents(pid, gpu, step string, at int) []string {
	place := strings.NewReplacer(`"pid": 9`, `"pid": `+pid, `"pid": 0`, `"pid": `+gpu).Replace
	annotation := fmt.Sprintf(
		`{"ph": "X", "cat": "user_annotation", "name": %q, "pid": 9, "tid": 9, "ts": %d, "dur": 100}`,
		step, torchStart+at)
	return []string{
		place(annotation), place(torchCall("cudaLaunchKernel", 1, at+10)), place(torchKernel(7, 1, at+20, 10)),
	}
}

func TestTheOrderOfMergedEvents(t *testing.T) {
	want := map[string]int{"ProfilerStep#1 1/0": 1, "ProfilerStep#2 2/0": 1}
	a, b := rankEvents(`"a 1"`, `"a 0"`, "ProfilerStep#1", 0), rankEvents(`"b 2"`, `"b 0"`, "ProfilerStep#2", 1)
	trace := read(t, torchFile(b[2], a[2], a[0], b[0], b[1], a[1]))
	assert.Equal(t, want, kernelsByRegion(trace))
	assert.Empty(t, trace.Stats.Notices)

	// Without labels, nothing in a file that was sorted says whose a kernel is.
	a, b = rankEvents("1", "0", "ProfilerStep#1", 0), rankEvents("2", "0", "ProfilerStep#2", 1)
	trace = read(t, torchFile(a[0], b[0], a[1], a[2], b[1], b[2]))
	assert.Equal(t, want, kernelsByRegion(trace))
	assert.Contains(t, trace.Stats.Notices[0], "give each process's own file")

	// A file of one process can name its rows in any way.
	trace = read(t, torchFile(rankEvents(`"CPU 1"`, `"GPU 0"`, "step", 0)...))
	assert.Equal(t, map[string]int{"step 1/0": 1}, kernelsByRegion(trace))
}

func TestProcessesThatCannotBeToldApartGetANotice(t *testing.T) {
	table := sample(t, "kernel_trace.csv")
	ranks := append(rankEvents("1", "0", "a", 0), rankEvents("1", "0", "b", 50)...)
	twice := append(rankEvents("1", "0", "a", 0), rankEvents("1", "0", "a", 0)...)
	for _, file := range []string{table + table, torchFile(ranks...), torchFile(twice...)} {
		assert.Contains(t, strings.Join(drain(t, open(t, file)).Stats.Notices, " "), "it may hold several processes")
	}
}

func TestEachGuidIsAProcess(t *testing.T) {
	kernels := sample(t, "faults/rocpd_two_hosts_kernel_trace.csv")
	trace := read(t, kernels)
	assert.Len(t, trace.Processes, 2)
	assert.Len(t, trace.Devices, 2)
	assert.Len(t, trace.In(tracing.Kernel), 12)

	// The run's other files are joined by it, whatever their order.
	markers := "Guid,Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n" +
		"bb-02,MARKER_CORE_API,second,900,900,1,999999999001,999999999901\n" +
		"aa-01,MARKER_CORE_API,first,900,900,2,999999999001,999999999901\n"
	trace = joined(t, kernels, markers)
	require.Len(t, trace.Processes, 2)
	other := trace.Processes[1]
	assert.EqualValues(t, 900, other.PID)
	want := map[string]int{
		"first 900/4": 1, " 900/4": 5, fmt.Sprintf("second %d/4", other.ID): 1, fmt.Sprintf(" %d/4", other.ID): 5,
	}
	assert.Equal(t, want, kernelsByRegion(trace))
}

func TestTheLimitOnProcessesIsTheStatedOne(t *testing.T) {
	var table strings.Builder
	table.WriteString("Guid,Agent_Id,Queue_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n")
	for i := range tracing.MaxProcesses {
		fmt.Fprintf(&table, "g%d,1,1,k,1001,2001\n", i)
	}
	reader := open(t, table.String())
	var err error
	for err == nil {
		_, err = reader.Next()
	}
	require.Equal(t, io.EOF, err)
	assert.EqualValues(t, tracing.MaxProcesses, reader.Stats().Events)

	var torch []string
	for i := range tracing.MaxProcesses + 1 {
		torch = append(torch, fmt.Sprintf(`{"ph": "X", "cat": "cpu_op", "pid": %d}`, i+1))
	}
	for _, file := range []string{
		table.String() + "last,1,1,k,1001,2001\n",
		torchFile(torch...),
		`{"rocprofiler-sdk-tool": [` + strings.Repeat("{},", tracing.MaxProcesses) + "{}]}",
	} {
		assert.Contains(t, refusal(t, file), "more processes than the limit of 131072")
	}
}
