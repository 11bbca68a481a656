package report_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/report"
)

const (
	micro, milli = time.Microsecond, time.Millisecond
	everything   = "kernel,copy,memset,marker,sync,memory"
	onlyWork     = "kernel,copy,memset,marker"
)

type script = tracetest.Script

// loop runs 21 steps after a slow set-up. Each begins with a kernel of its own on line 1.
func loop(s *script, step func(s *script, i int)) *script {
	s.Kernel(99, "init", micro).Sampled(98, time.Second)
	for i := range 21 {
		step(s.Kernel(1, "embed", 10*micro), i)
	}
	return s
}

// model launches 20 ms of kernels from line 2, in 0.1 ms.
func model(s *script) *script {
	for range 20 {
		s.Kernel(2, "gemm", milli)
	}
	return s
}

// onAnotherThread moves the last launch there, and lets the host go on when its kernel ends.
func onAnotherThread(s *script) {
	s.Events[len(s.Events)-2].Thread++
	s.Host = s.GPU
}

// inBackground launches a short kernel from line 9 on another thread, in the pause that the script has just made.
func inBackground(s *script, ago time.Duration) *script {
	now := s.Host
	s.Host -= int64(ago)
	s.Kernel(9, "norm", 20*micro)
	s.Events[len(s.Events)-2].Thread++
	s.Host = max(s.Host, now)
	return s
}

func summaryOf(t *testing.T, filter string, events []tracing.Event) (*report.Summary, string) {
	var text strings.Builder
	s, err := report.Write(&text, tracetest.NewReader(tracing.Header{Filter: filter}, events), report.Options{})
	require.NoError(t, err)
	return s, strings.Join(strings.Fields(text.String()), " ")
}

func kindsAndLines(s *report.Summary) (found []string) {
	for _, f := range s.Findings {
		found = append(found, fmt.Sprint(f.Kind, " ", f.Line))
	}
	return found
}

func TestEachRule(t *testing.T) {
	for name, c := range map[string]struct {
		step   func(s *script, i int)
		filter string
		want   []string
	}{
		"a healthy run":            {step: func(s *script, _ int) { model(s) }},
		"a loader that overlaps":   {step: func(s *script, _ int) { model(s).Sampled(5, 15*milli) }},
		"a wait that costs little": {step: func(s *script, _ int) { model(s).Item(4).Compute(100 * micro) }},
		"one pause": {step: func(s *script, i int) {
			if model(s).Wait(4); i == 9 {
				s.Sampled(5, 9*milli)
			}
		}},
		"a checkpoint": {step: func(s *script, i int) {
			if model(s); i%10 == 5 {
				s.Wait(4).Sampled(5, time.Second)
			}
		}},
		"work that is missing from a graph": {step: func(s *script, _ int) { model(model(s).Stall(60 * milli)) }},

		"work on the host between all launches": {step: func(s *script, _ int) {
			for range 100 {
				s.Compute(200*micro).Kernel(3, "add", 100*micro)
			}
		}},
		"a slow loader": {
			want: []string{"host_bound 5"}, step: func(s *script, _ int) { model(s).Sampled(5, 45*milli) },
		},
		"a loader that is seldom sampled": {want: []string{"host_bound 5"}, step: func(s *script, i int) {
			if s.Kernel(2, "gemm", milli); i%3 == 0 {
				s.Sampled(5, 12*milli)
			} else {
				s.Compute(12 * milli)
			}
		}},
		"a short pause that is seldom sampled": {want: []string{"host_bound 5"}, step: func(s *script, i int) {
			// The thread is busy for long enough to be sampled, and the GPU for most of that time.
			if s.Kernel(2, "gemm", 7*milli); i%3 == 0 {
				s.Sampled(5, 10*milli)
			} else {
				s.Compute(10 * milli)
			}
		}},
		"a pause that is sampled only once": {want: []string{"host_bound 1"}, step: func(s *script, i int) {
			if s.Kernel(2, "gemm", 7*milli); i == 10 {
				s.Sampled(6, 10*milli)
			} else {
				s.Compute(10 * milli)
			}
		}},
		"short and long pauses before one launch": {
			want: []string{"host_bound 5", "host_bound 6"},
			step: func(s *script, i int) {
				for j := range 10 {
					if s.Kernel(2, "gemm", 7*milli); (i+j)%4 == 0 {
						s.Sampled(5, 10*milli)
					} else {
						s.Compute(10 * milli)
					}
				}
				s.Kernel(2, "gemm", 2*milli).Sampled(6, 20*milli).Kernel(2, "gemm", micro)
			},
		},
		"a rare pause, beside a short one in each step": {step: func(s *script, i int) {
			if s.Kernel(2, "gemm", 100*milli).Compute(101200 * micro); i%10 == 5 {
				s.Sampled(7, 40*milli)
			}
		}},
		"a pause that is spread over many lines": {want: []string{"host_bound 1"}, step: func(s *script, i int) {
			s.Kernel(2, "gemm", milli).Sampled(100+i, 10*milli)
		}},
		"a stray sample in a short pause": {want: []string{"host_bound 5"}, step: func(s *script, i int) {
			switch s.Kernel(2, "gemm", 7*milli); {
			case i == 10:
				s.Sampled(6, 10*milli)
			case i%4 == 0:
				s.Sampled(5, 10*milli)
			default:
				s.Compute(10 * milli)
			}
		}},
		"a monitor that launches in the loader's pause": {want: []string{"host_bound 5"}, step: func(s *script, _ int) {
			inBackground(inBackground(model(s).Sampled(5, 70*milli), 35*milli), 15*milli)
		}},
		"a thread that fetches the input": {want: []string{"host_bound 9"}, step: func(s *script, _ int) {
			inBackground(model(s).Compute(60*milli), 0)
		}},
		"a pause with no samples": {want: []string{"host_bound 1"}, step: func(s *script, _ int) {
			s.Kernel(2, "gemm", milli).Compute(4 * milli)
		}},
		"the start of a backward pass": {step: func(s *script, _ int) {
			onAnotherThread(s.Kernel(2, "gemm", 20*milli).Compute(21500*micro).Kernel(3, "gemm", 20*milli))
		}},
		"as long a pause on one thread": {want: []string{"host_bound 3"}, step: func(s *script, _ int) {
			s.Kernel(2, "gemm", 20*milli).Compute(21500*micro).Kernel(3, "gemm", 20*milli).Compute(20 * milli)
		}},
		"slow code before a backward pass": {want: []string{"host_bound 3"}, step: func(s *script, _ int) {
			onAnotherThread(s.Kernel(2, "gemm", 20*milli).Compute(24*milli).Kernel(3, "gemm", 20*milli))
		}},
		"workers that fall behind together": {want: []string{"host_bound 5"}, step: func(s *script, i int) {
			if model(s); i%4 == 1 {
				s.Sampled(5, 200*milli)
			}
		}},
		"short kernels": {want: []string{"launch_bound 3"}, step: func(s *script, _ int) {
			for range 100 {
				s.Compute(20*micro).Kernel(3, "add", 2*micro)
			}
		}},
		"short kernels on a shared GPU": {want: []string{"launch_bound 3"}, step: func(s *script, _ int) {
			for i := range 100 {
				if i%25 == 0 {
					s.GPU = s.Host + int64(600*micro)
				}
				s.Compute(20*micro).Kernel(3, "add", 2*micro)
			}
		}},
		"a wait after each launch": {want: []string{"synchronisation 4"}, step: func(s *script, _ int) {
			for range 100 {
				s.Kernel(3, "add", 25*micro).Wait(4)
			}
		}},
		"the same, with no record of waits": {filter: onlyWork, step: func(s *script, _ int) {
			s.NoWaits = true
			for range 100 {
				s.Kernel(3, "add", 25*micro).Wait(4)
			}
		}},
		"a value that is read in each step": {
			filter: onlyWork, want: []string{"synchronisation 4", "host_bound 1"},
			step: func(s *script, _ int) { model(s).Item(4).Compute(3 * milli) },
		},
		"a pageable copy": {want: []string{"pageable_copy 6"}, step: func(s *script, _ int) {
			model(s.Upload(6, 64<<20, 6*milli))
		}},
		"a copy that was not recorded": {
			filter: "kernel", step: func(s *script, _ int) { model(s).Compute(30 * milli) },
		},
		"a leak": {want: []string{"memory_growth 7"}, step: func(s *script, i int) {
			model(s.Allocate(7, uint64(i+1), 8<<20).Allocate(8, 100, 1<<30).Allocate(9, 100, 0)).Wait(4)
		}},
		"a leak far ahead of the GPU": {want: []string{"memory_growth 7"}, step: func(s *script, i int) {
			model(s.Allocate(7, uint64(i+1), 8<<20))
		}},
		"a pool that stops growing": {step: func(s *script, i int) {
			model(s.Allocate(7, uint64(min(i, 9)+1), 8<<20)).Wait(4)
		}},
		"frees that are reported first": {step: func(s *script, i int) {
			s.Allocate(7, uint64(i+1), 8<<20).Compute(micro).Allocate(7, uint64(i+1), 0)
			slices.Reverse(s.Events[len(s.Events)-2:])
			model(s).Wait(4)
		}},
		"frees that were not recorded": {filter: onlyWork + ",memory:allocate", step: func(s *script, i int) {
			model(s.Allocate(7, uint64(i+1), 8<<20)).Wait(4)
		}},
		"an exposed collective": {want: []string{"exposed_communication 8"}, step: func(s *script, _ int) {
			model(s).Kernel(8, "ncclDevKernel_AllReduce_Sum_bf16_RING_LL", 5*milli)
		}},
		"expert parallelism": {want: []string{"exposed_communication 8"}, step: func(s *script, _ int) {
			model(s).Kernel(8, "EpDispatchIntraNodeKernel", 5*milli)
		}},
		"compute that is named after a collective": {step: func(s *script, _ int) {
			model(s).Kernel(8, "triton_poi_fused_all_gather_into_tensor_0", 5*milli)
		}},
		"a hidden collective": {step: func(s *script, _ int) {
			start := s.GPU
			s.Kernel(8, "ncclDevKernel_AllReduce_Sum_bf16_RING_LL", 5*milli).GPU = start
			model(s)
		}},
	} {
		if c.filter == "" {
			c.filter = everything
		}
		s, text := summaryOf(t, c.filter, loop(new(script), c.step).Events)
		assert.NotZero(t, s.Steps, name)
		assert.ElementsMatch(t, c.want, kindsAndLines(s), "%s: %s", name, text)
		if c.want == nil {
			assert.Contains(t, text, "Findings: none in", name)
		}
	}
}

func TestACostIsWhatRemovingItsProblemSaves(t *testing.T) {
	train := func(without string) *report.Summary {
		s, _ := summaryOf(t, everything, loop(new(script), func(s *script, _ int) {
			for range 20 {
				s.Compute(100*micro).Kernel(2, "gemm", 500*micro)
			}
			if without != "synchronisation" {
				s.Item(4)
			}
			if without != "host_bound" {
				s.Sampled(5, 33*milli)
			}
			if without != "pageable_copy" {
				s.Upload(6, 64<<20, 7*milli)
			}
		}).Events)
		return s
	}
	all := train("")
	require.Equal(t, []string{"host_bound 5", "synchronisation 4", "pageable_copy 6"}, kindsAndLines(all))
	for _, f := range all.Findings {
		const examined = 20
		assert.InEpsilon(t, all.MedianStep-train(f.Kind).MedianStep, f.Cost/examined, 0.02, f.Kind)
	}
}

// ranks runs a job whose ranks compute for some milliseconds, and then meet in a collective of 0.1 ms.
func ranks(compute func(rank, step int) time.Duration) (events []tracing.Event) {
	scripts := []*script{{Process: 1}, {Process: 2}, {Process: 3}}
	for step := range 20 {
		var last int64
		for rank, s := range scripts {
			last = max(last, s.Kernel(1, "embed", micro).Kernel(2, "gemm", compute(rank, step)*milli).GPU)
		}
		for _, s := range scripts {
			s.Kernel(8, "ncclDevKernel_AllReduce", time.Duration(last-s.GPU)+100*micro)
		}
	}
	return slices.Concat(scripts[0].Events, scripts[1].Events, scripts[2].Events)
}

func TestStepsWithNegativeTimes(t *testing.T) {
	start := int64(-time.Minute)
	s, text := summaryOf(t, everything, loop(&script{Host: start, GPU: start}, func(s *script, _ int) {
		model(s).Sampled(5, 45*milli)
	}).Events)
	assert.Equal(t, 21, s.Steps)
	assert.Equal(t, []string{"host_bound 5"}, kindsAndLines(s), text)
}

func TestARankThatTheOthersWaitFor(t *testing.T) {
	s, text := summaryOf(t, everything, ranks(func(rank, _ int) time.Duration {
		return []time.Duration{20, 26, 21}[rank]
	}))
	assert.Equal(t, []string{"straggler 8"}, kindsAndLines(s))
	assert.Contains(t, text, "for GPU (device 0 of pid 2), by at least 5.00 ms a step. It works for longer")

	s, _ = summaryOf(t, everything, ranks(func(int, int) time.Duration { return 20 }))
	assert.Empty(t, s.Findings)

	s, _ = summaryOf(t, everything, ranks(func(rank, step int) time.Duration {
		return time.Duration(20 + 3*((rank+step)%3))
	}))
	assert.Equal(t, []string{"exposed_communication 8"}, kindsAndLines(s), "the ranks take turns")
}

func TestAGPUThatWaitsForItsProcessesOtherGPUIsNoFaultOfTheHost(t *testing.T) {
	s, text := summaryOf(t, onlyWork, loop(&script{NoWaits: true}, func(s *script, _ int) {
		model(s).Wait(4).Device = 1
		model(s).Wait(4).Device = 0
	}).Events)
	assert.Empty(t, s.Findings, text)
}

func TestFindingsWithoutSteps(t *testing.T) {
	s := new(script).Kernel(99, "init", micro).Sampled(98, time.Second)
	for range 5000 {
		s.Compute(10*micro).Kernel(3, "add", 2*micro)
	}
	summary, _ := summaryOf(t, everything, s.Events)
	assert.Zero(t, summary.Steps)
	assert.Equal(t, []string{"launch_bound 3"}, kindsAndLines(summary))

	s = new(script)
	for i := range 500 {
		s.Compute(2*milli).Kernel(3, fmt.Sprint("candidate", i/20), 2*micro)
	}
	_, text := summaryOf(t, everything, s.Events)
	assert.Contains(t, text, "Findings: not looked for. The trace has no steps", "autotuning")
}

func TestATraceThatMisleadsHasNoFindings(t *testing.T) {
	events := loop(new(script), func(s *script, _ int) { model(s).Sampled(5, 45*milli) }).Events
	var text strings.Builder
	file := tracetest.Encode(t, tracing.Header{}, tracing.Stats{Lost: tracing.Loss{Dropped: 1}},
		tracing.Batch{Events: events})
	s, err := report.Write(&text, open(t, file), report.Options{})
	require.NoError(t, err)
	assert.Empty(t, s.Findings)
	assert.Contains(t, text.String(), "Findings: not looked for. The trace is incomplete")

	events[1].Flags |= tracing.Distorted
	s, _ = summaryOf(t, everything, events)
	assert.Empty(t, s.Findings)
}

func TestAFindingInTheTableAndInJSON(t *testing.T) {
	events := loop(new(script), func(s *script, i int) {
		model(s.Allocate(7, uint64(i+1), 8<<20)).Sampled(5, 40*milli)
	}).Events
	text := write(t, events, report.Options{})
	assert.True(t, strings.HasPrefix(text, `Findings: 2 problems in 20 steps after any warm-up.
1. The host is the bottleneck: 50% of the time, train.py:5
   The GPU has no work for 20.09 ms a step while the host is busy at train.py:5. Unless the host
`), text)
	assert.Contains(t, strings.Join(strings.Fields(write(t, events, report.Options{Format: report.JSON})), " "),
		`{ "kind": "memory_growth", "cost_ns": null, "share": null, "file": "train.py", "line": 7, "text": "The GPU's`)

	healthy := loop(new(script), func(s *script, _ int) { model(s) }).Events
	assert.Contains(t, write(t, healthy, report.Options{Format: report.JSON}), `"findings": []`)
}

func TestPyTorchsTracesTellOfPageableMemoryAndTheSizeOfACollective(t *testing.T) {
	var events []string
	for step := range 5 {
		events = append(events, strings.NewReplacer("@", fmt.Sprint(step+1)).Replace(`
			{"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#@", "pid": 9, "tid": 9,
				"ts": @000, "dur": 1000},
			{"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD (Pageable -> Device)", "pid": 0, "tid": 7,
				"ts": @000, "dur": 300, "args": {"bytes": 1048576}},
			{"ph": "X", "cat": "kernel", "name": "ncclDevKernel_AllGather_RING_LL", "pid": 0, "tid": 7,
				"ts": @300, "dur": 700, "args": {"In msg nelems": 1024, "dtype": "BFloat16"}}`))
	}
	file := `{"schemaVersion": 1, "traceEvents": [` + strings.Join(events, ",") + "]}"
	s, err := report.Write(io.Discard, open(t, []byte(file)), report.Options{})
	require.NoError(t, err)
	require.Len(t, s.Findings, 2)
	assert.Contains(t, s.Findings[0].Text, "AllGather of 2.00 KiB on average, which runs once a step")
	assert.Contains(t, s.Findings[1].Text, "300.00 µs a step while the host copies 1.00 MiB of pageable memory")
}

func TestFindingsOfRealTraces(t *testing.T) {
	if testing.Short() {
		t.Skip("large traces")
	}
	for name, want := range map[string][]string{
		// Its long gaps lie within replays of graphs, and are no fault of the host's pageable copies.
		"kineto_a100_cudagraph.json.gz":   {"exposed_communication 0"},
		"kineto_mi300_resnet_ddp.json.gz": {"host_bound 41"},
		"rocprofv3_mi350x.json.gz":        {"exposed_communication 0"},
		"kineto_h100_qwen.json.gz":        nil, "kineto_mi300x_qwen.json.gz": nil, "nsys_h100_2gpu.sqlite": nil,
		"kineto_amd_vllm_hipgraph.json.gz": nil,
	} {
		s, err := report.Write(io.Discard, open(t, sdktest.ReadShared(t, "traces/"+name)), report.Options{})
		require.NoError(t, err)
		assert.Equal(t, want, kindsAndLines(s), name)
	}
}

func TestAStraySampleDoesNotPutAPauseOnTheLaunchingLine(t *testing.T) {
	s := loop(new(script), func(s *script, i int) {
		if s.Kernel(2, "gemm", 7*milli); i == 10 {
			s.Sampled(1, 10*milli)
		} else {
			s.Compute(10 * milli)
		}
	})
	_, text := summaryOf(t, everything, s.Events)
	assert.Contains(t, text, "while the host is busy before the launch at train.py:1.")
}
