package imports_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// torchFile is a PyTorch trace of some events, whose times are microseconds from 100 s.
func torchFile(events ...string) string {
	return `{"schemaVersion": 1, "deviceProperties": [], "traceEvents": [` + strings.Join(events, ",\n") + "]}"
}

const torchStart = 100_000_000

func torchCall(name string, correlation, at int) string {
	return fmt.Sprintf(`{"ph": "X", "cat": "cuda_runtime", "name": %q, "pid": 9, "tid": 9, "ts": %d, "dur": 5, `+
		`"args": {"correlation": %d}}`, name, torchStart+at, correlation)
}

func torchKernel(stream, correlation, at, duration int) string {
	return fmt.Sprintf(`{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": %d, "dur": %d, `+
		`"args": {"device": 0, "stream": %d, "correlation": %d}}`, torchStart+at, duration, stream, correlation)
}

// torchSteps has a call each millisecond, one for each letter: k is a launch with its kernel,
// - one without, ( and ) begin and end a capture, d and s wait for the device and for a
// stream, h launches a function on the host, ? asks for the last error, and ! for its text.
func torchSteps(steps string) string {
	names := map[rune]string{
		'k': "cudaLaunchKernel", '-': "cudaLaunchKernelExC", '(': "cudaStreamBeginCapture", ')': "cudaStreamEndCapture",
		'd': "cudaDeviceSynchronize", 's': "cudaStreamSynchronize", 'h': "cudaLaunchHostFunc",
		'?': "cudaPeekAtLastError", '!': "cudaGetErrorString",
	}
	var events []string
	for i, step := range steps {
		events = append(events, torchCall(names[step], i+1, 1000*i))
		if step == 'k' {
			events = append(events, torchKernel(7, i+1, 1000*i+10, 100))
		}
	}
	return torchFile(events...)
}

func kernelTime(trace tracetest.Trace) (total time.Duration) {
	for _, e := range trace.In(tracing.Kernel) {
		total += time.Duration(e.End - e.Start)
	}
	return total
}

func TestFilesWithLosses(t *testing.T) {
	for name, want := range map[string]struct {
		kernels int
		untimed uint64
		span    time.Duration
		notice  string
	}{
		"zero_times_epoch":         {4, 2, 6 * time.Millisecond, ""},
		"launches_without_kernels": {2, 30, 32 * time.Millisecond, "lacks the work of 30 of its launches"},
		"steps_without_kernels":    {2, 30, 32 * time.Millisecond, "lacks the work of 30 of its launches"},
		"overrun": {
			5, 1, 6 * time.Millisecond, `The kernel "gemm" at 1.02ms claims to have run for 1.5s`,
		},
		"unfinished_cpu": {6, 0, 5120 * time.Microsecond, ""},
	} {
		t.Run(name, func(t *testing.T) {
			trace := read(t, sample(t, "faults/"+name+".json"))
			assert.Equal(t, tracing.Loss{Untimed: want.untimed}, trace.Stats.Lost)
			assert.Equal(t, want.span, trace.Stats.Duration)
			assert.Equal(t, time.Duration(want.kernels)*100*time.Microsecond, kernelTime(trace))
			assert.Contains(t, strings.Join(trace.Stats.Notices, " "), want.notice)
			require.Len(t, trace.In(tracing.Kernel), want.kernels)
			for _, e := range trace.In(tracing.Kernel) {
				assert.Equal(t, []string{"fwd"}, e.Origin.Regions)
			}
		})
	}
}

func TestWhichLaunchesAreLosses(t *testing.T) {
	for steps, lost := range map[string]uint64{
		"kk-kk":           1,
		"kkhkk":           0,
		"kkkk--":          0, // the window's end
		"--kkkk":          0, // its start
		"kkkk--d":         2,
		"kkkk--s":         2,
		"kkkk-d-":         1,
		"kk----------":    10,
		"----------kk":    10,
		"----------":      10,
		"k(---)kd":        0,
		"k(---)-k":        1,
		"k(-(-)-)k":       0,
		"----------)kk-k": 1, // The capture began before the window.
		"kk(----------":   0,
		"kk-!kk":          0, // It failed.
		"kk-?!!kk":        0,
		"kkkk-!d":         0,
		"kk--?!kk":        1,
		"kk-?kk":          1,
		"kk-k!k":          1,
	} {
		assert.Equal(t, tracing.Loss{Untimed: lost}, read(t, torchSteps(steps)).Stats.Lost, steps)
	}
	assert.Equal(t, tracing.Captured, read(t, torchSteps("(-)")).Events[1].Flags)
}

func TestALaunchOfAnInvalidShapeFailed(t *testing.T) {
	for shape, lost := range map[string]uint64{
		`"grid": [0, 1, 1], "block": [256, 1, 1]`:  0,
		`"grid": [1, 1, 1], "block": [64, 32, 1]`:  0,
		`"grid": [1, 1, 1], "block": [1024, 1, 1]`: 1,
		`"grid": [0, 0, 0], "block": [0, 0, 0]`:    1,
	} {
		file := strings.Replace(torchSteps("k-k"), `"correlation": 2`, `"correlation": 2, `+shape, 1)
		assert.Equal(t, tracing.Loss{Untimed: lost}, read(t, file).Stats.Lost, shape)
	}
}

func TestWorkThatWasStillQueuedIsNoLoss(t *testing.T) {
	const launch = "cudaLaunchKernel"
	behind := []string{torchCall(launch, 1, 0), torchKernel(7, 1, 10, 50_000), torchCall(launch, 2, 20)}
	assert.Zero(t, read(t, torchFile(behind...)).Stats.Lost)

	otherStream := append(behind, torchCall(launch, 3, 40), torchKernel(8, 3, 50, 10))
	assert.Zero(t, read(t, torchFile(otherStream...)).Stats.Lost)

	overtaken := append(otherStream, torchCall(launch, 4, 60), torchKernel(7, 4, 50_010, 10))
	assert.Equal(t, tracing.Loss{Untimed: 1}, read(t, torchFile(overtaken...)).Stats.Lost)
}

func TestLaunchesInRocprofv3(t *testing.T) {
	calls, kernels := "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n", ""
	for i := 1; i <= 3; i++ {
		calls += fmt.Sprintf("HIP_RUNTIME_API,hipLaunchKernel,7,7,%d,%d001,%[2]d011\n", i, i)
		if i != 2 {
			kernels += fmt.Sprintf("4,1,k,%d,%d021,%[2]d031\n", i, i)
		}
	}
	kernels = "Agent_Id,Queue_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n" + kernels
	assert.Zero(t, read(t, calls).Stats.Lost, "Kernels were not traced.")
	assert.Equal(t, tracing.Loss{Untimed: 1}, joined(t, calls, kernels).Stats.Lost)
	assert.Equal(t, tracing.Loss{Untimed: 1}, joined(t, calls, kernels+"4,1,k,2,0,0\n").Stats.Lost, "It counts once.")
	const errorText = "HIP_RUNTIME_API,hipGetErrorString,7,%d,9,2013,2015\n"
	assert.Zero(t, joined(t, calls+fmt.Sprintf(errorText, 7), kernels).Stats.Lost, "The launch failed.")
	assert.NotZero(t, joined(t, calls+fmt.Sprintf(errorText, 8), kernels).Stats.Lost, "Another thread asks.")

	file := func(result int) string {
		return fmt.Sprintf(`{"rocprofiler-sdk-tool": [{
		"strings": {"buffer_records": [{"kind": "HIP_RUNTIME_API_EXT", "operations": ["hipLaunchKernel"]}]},
		"buffer_records": {"hip_api": [
			{"correlation_id": {"internal": 1}, "start_timestamp": 10, "end_timestamp": 11},
			{"correlation_id": {"internal": 2}, "start_timestamp": 20, "end_timestamp": 21,
			"retval": {"hipError_t_retval": %d}},
			{"correlation_id": {"internal": 3}, "start_timestamp": 30, "end_timestamp": 31}],
		"kernel_dispatch": [
			{"correlation_id": {"internal": 1}, "start_timestamp": 12, "end_timestamp": 13},
			{"correlation_id": {"internal": 3}, "start_timestamp": 32, "end_timestamp": 33}]}}]}`, result)
	}
	assert.Equal(t, tracing.Loss{Untimed: 1}, read(t, file(0)).Stats.Lost)
	assert.Zero(t, read(t, file(9)).Stats.Lost, "The launch failed.")
}

func TestWhichDurationsAreImpossible(t *testing.T) {
	later := func(stream, correlation int) []string {
		var events []string
		for i := 1; i <= 4; i++ {
			events = append(events, torchKernel(stream, max(correlation*i, 1), 100*i, 50))
		}
		return events
	}
	otherGPU := strings.Replace(torchKernel(7, 2, 10, 10), `"device": 0`, `"device": 1`, 1)
	for name, c := range map[string]struct {
		duration int
		others   []string
		lost     uint64
	}{
		"over four later ones":      {1000, later(7, 2), 1},
		"over one, and far beyond":  {2_000_000, later(7, 2)[:1], 1},
		"for days":                  {1e12, []string{torchCall("cudaFree", 2, 50)}, 1},
		"past a wait for the GPU":   {2_000_000, []string{torchCall("cudaDeviceSynchronize", 2, 50)}, 1},
		"after a wait for the GPU":  {2_000_000, []string{torchCall("cudaDeviceSynchronize", 0, -50)}, 0},
		"past another call":         {2_000_000, []string{torchCall("cudaStreamQuery", 2, 50)}, 0},
		"a little past a wait":      {120, []string{torchCall("cudaDeviceSynchronize", 2, 50)}, 0},
		"past another GPU's wait":   {2_000_000, []string{otherGPU, torchCall("cudaDeviceSynchronize", 3, 50)}, 0},
		"a little into the next":    {120, later(7, 2), 0},
		"over two":                  {260, later(7, 2), 0},
		"beside another stream":     {2_000_000, later(8, 2), 0},
		"beside its graph's others": {1000, later(7, 0), 0},
	} {
		trace := read(t, torchFile(append(c.others, torchKernel(7, 1, 0, c.duration))...))
		assert.Equal(t, tracing.Loss{Untimed: c.lost}, trace.Stats.Lost, name)
	}

	const rows = "4,1,slow,1,1001,9000000001\n4,1,k,2,2001,2011\n4,1,k,3,3001,3011\n"
	const header = "Agent_Id,Queue_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n"
	trace := read(t, header+rows)
	assert.Equal(t, tracing.Loss{Untimed: 1}, trace.Stats.Lost)
	assert.Contains(t, trace.Stats.Notices[0], `"slow"`)
	assert.Zero(t, read(t, strings.Replace(header, "Queue_Id", "Other", 1)+rows).Stats.Lost, "The streams are unknown.")
}

func TestTimesOfZero(t *testing.T) {
	// A kernel's start can be missing where its end is not, and so can a call's.
	file := torchFile(
		torchCall("cudaLaunchKernel", 1, 0), torchKernel(7, 1, -torchStart, torchStart+50),
		torchCall("cudaFree", 2, -torchStart), torchCall("cudaLaunchKernel", 3, 100), torchKernel(7, 3, 110, 10),
	)
	trace := read(t, file)
	assert.Equal(t, tracing.Loss{Untimed: 2}, trace.Stats.Lost)
	assert.Equal(t, 120*time.Microsecond, trace.Stats.Duration)

	// On a clock that has only just begun, the kernel's launch shows that its start is missing.
	early := func(first int) string {
		const at = 5000 - torchStart
		return torchFile(torchCall("cudaLaunchKernel", 2, at), torchKernel(7, first, -torchStart, 10),
			torchCall("cudaLaunchKernel", 3, at+100), torchKernel(7, 3, at+110, 10))
	}
	trace = read(t, early(2))
	assert.Equal(t, tracing.Loss{Untimed: 1}, trace.Stats.Lost)
	assert.Equal(t, 120*time.Microsecond, trace.Stats.Duration)
	assert.Len(t, drain(t, open(t, early(1))).Events, 4, "It was launched before the window.")

	// A script has moved this trace to begin at zero.
	trace = drain(t, open(t, torchFile(torchKernel(7, 1, -torchStart, 10), torchKernel(7, 2, 500-torchStart, 10))))
	assert.Zero(t, trace.Stats.Lost)
	assert.Len(t, trace.Events, 2)
	assert.Equal(t, 510*time.Microsecond, trace.Stats.Duration)
}

func TestWhatWasStillOpenLastsToTheEnd(t *testing.T) {
	wait := strings.Replace(torchCall("cudaDeviceSynchronize", 2, 20), `"dur": 5`, `"dur": -1`, 1)
	annotation := `{"ph": "X", "cat": "gpu_user_annotation", "name": "a", ` +
		`"pid": 0, "tid": 7, "ts": 100000005, "dur": -1}`
	trace := read(t, torchFile(torchCall("cudaLaunchKernel", 1, 0), torchKernel(7, 1, 10, 90), wait, annotation))
	assert.Zero(t, trace.Stats.Lost)
	open := trace.In(tracing.Runtime)[1]
	assert.Equal(t, tracing.Unfinished, open.Flags)
	assert.EqualValues(t, 80_000, open.End-open.Start)

	unknown := strings.Replace(wait, `"dur": -1`, `"dur": null`, 1)
	assert.Equal(t, tracing.Loss{Untimed: 1}, read(t, torchFile(unknown)).Stats.Lost)
}

func TestAFileWithNoGPUWorkIsEmpty(t *testing.T) {
	header, _, _ := strings.Cut(sample(t, "kernel_trace.csv"), "\n")
	for _, c := range [][2]string{
		{"The PyTorch trace of rank 1 has no GPU work", sample(t, "faults/cpu_rank1.json")},
		{"add ProfilerActivity.CUDA",
			`{"traceEvents": [{"ph": "X", "cat": "cpu_op", "name": "mm", "ts": 1, "dur": 1}]}`},
		{"has no GPU work", torchFile()},
		{"rank 1 has no GPU work", `{"schemaVersion": 1, "distributedInfo": {"rank": 1}, "traceEvents": []}`},
		{"has no GPU work.", torchSteps("d")},
		{"rocprofv3's JSON has no records", `{"rocprofiler-sdk-tool": [{"buffer_records": {"hip_api": []}}]}`},
		{"a header and no rows", header + "\n"},
	} {
		trace := read(t, c[1])
		assert.Empty(t, trace.In(tracing.Kernel))
		assert.Zero(t, trace.Stats.Lost)
		assert.Contains(t, strings.Join(trace.Stats.Notices, " "), c[0])

		both := joined(t, c[1], sample(t, "kineto.json"))
		assert.Len(t, both.In(tracing.Kernel), 3)
		assert.Zero(t, both.Stats.Lost)
	}
}
