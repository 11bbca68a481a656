package tracetest

import (
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// TrainingSource is the script of Training.
const TrainingSource = `def step(batch):
    loss = model(batch)
    loss.backward()

for batch in loader:
    step(batch)
`

// Training returns three steps of a Python program in a file, as gpuprof record sees them. In each, the loader
// on line 5 leaves the GPU idle for about 10 ms. Then line 2 launches 2 ms of a kernel gemm, and line 3
// launches 4 ms of a kernel gemm_backward.
func Training(file string) (events []tracing.Event) {
	const torch = "/venv/lib/python3.12/site-packages/torch/"
	const ms, us = int64(time.Millisecond), int64(time.Microsecond)
	script := func(line int) tracing.Frame { return tracing.Frame{Function: "<module>", File: file, Line: line} }
	inStep := func(line int, inner ...tracing.Frame) *tracing.Origin {
		return &tracing.Origin{
			Stack: slices.Concat(inner, []tracing.Frame{{Function: "step", File: file, Line: line}, script(6)}),
		}
	}
	loading := &tracing.Origin{Stack: []tracing.Frame{
		{Function: "__next__", File: torch + "utils/data/dataloader.py", Line: 701}, script(5),
	}}
	forward := inStep(2, tracing.Frame{Function: "cublasGemmEx", File: "/usr/lib/libcublas.so.13"},
		tracing.Frame{Function: "aten::mm"}, tracing.Frame{
			Function: "forward", File: torch + "nn/modules/linear.py", Line: 125,
		})
	backward := inStep(3, tracing.Frame{Function: "aten::mm"}, tracing.Frame{Function: "MmBackward0"},
		tracing.Frame{Function: "backward", File: torch + "_tensor.py", Line: 581})

	launch := func(kernel string, o *tracing.Origin, thread uint32, at, start, duration int64) {
		id := uint64(len(events))
		events = append(events, tracing.Event{
			Domain: tracing.Runtime, Operation: "cudaLaunchKernel", Start: at, End: at + 5*us, Correlation: id,
			Process: 1, Thread: thread, Flags: tracing.Launch, Origin: o,
		}, tracing.Event{
			Domain: tracing.Kernel, Operation: tracing.Execute, Name: kernel, Start: start, End: start + duration,
			Correlation: id, Process: 1, Stream: 7, Flags: tracing.HasDevice, Origin: o,
		})
	}
	for start := int64(0); start < 48*ms; start += 16 * ms {
		for at := start; at < start+9*ms; at += 3 * ms {
			events = append(events, tracing.Event{
				Domain: tracing.HostSample, Operation: tracing.ReadStack, Start: at,
				End: at + 3*ms, Process: 1, Thread: 1,
				Origin: loading,
			})
		}
		launch("gemm", forward, 1, start+9900*us, start+10*ms, 2*ms)
		launch("gemm_backward", backward, 2, start+11*ms, start+12*ms, 4*ms)
	}
	return events
}
