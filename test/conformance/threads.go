//go:build (cupti || rocm) && linux && cgo

package conformance

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"runtime/pprof"
	"slices"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance/cthread"
	"github.com/gpuprof/gpuprof/tracing"
	gpupprof "github.com/gpuprof/gpuprof/tracing/pprof"
	"github.com/gpuprof/gpuprof/tracing/report"
)

// FillKernel is named like the kernel with which PyTorch begins a backward pass.
const FillKernel = "_ZN2at6native11elementwiseINS0_11FillFunctorIfEEEEvv"

// Library has a vendor's functions, for threads that run no Go to call.
type Library struct {
	Device *driver.Device
	// Bind takes the device's Target, and Launch the arguments of cuLaunchKernel.
	Bind, Launch, Push, Pop loader.Proc
	// Copy is called with CopyArguments.
	Copy          loader.Proc
	CopyArguments []uintptr
	// Empty is EmptyKernel, and Fill is FillKernel.
	Empty, Fill driver.Kernel
}

type threadSuite struct {
	Library
	*profiler.Profiler
}

// RunThreads tests the origins of work that a framework's own threads launch. The number
// of a kernel's blocks tells which launch it came from.
func RunThreads(t *testing.T, p *profiler.Profiler, library Library) {
	s := threadSuite{library, p}
	t.Run("TrainingLoop", s.trainingLoop)
	t.Run("TwoTrainers", s.twoTrainers)
	t.Run("TrainingFromGo", s.trainingFromGo)
	t.Run("ThreadsWithNoOrigin", s.threadsWithNoOrigin)
}

// worker is a thread that runs no Go.
type worker struct {
	*cthread.Thread
	t       *testing.T
	library *Library
}

func (s threadSuite) worker(t *testing.T, name string) worker {
	thread, err := cthread.Start(name)
	require.NoError(t, err)
	t.Cleanup(thread.Stop)
	w := worker{thread, t, &s.Library}
	w.must(s.Bind, s.Device.Target)
	return w
}

func (w worker) must(function loader.Proc, args ...uintptr) {
	require.Zero(w.t, uint32(w.Call(function, args...)))
}

func launchArguments(kernel driver.Kernel, blocks int) []uintptr {
	return []uintptr{uintptr(kernel), uintptr(blocks), 1, 1, 1, 1, 1, 0, 0, 0, 0}
}

func (w worker) launch(blocks int) {
	w.must(w.library.Launch, launchArguments(w.library.Empty, blocks)...)
}
func (w worker) seed()            { w.must(w.library.Launch, launchArguments(w.library.Fill, 1)...) }
func (w worker) copy()            { w.must(w.library.Copy, w.library.CopyArguments...) }
func (w worker) push(name string) { w.Call(w.library.Push, uintptr(driver.CString(name))) }
func (w worker) pop()             { w.Call(w.library.Pop) }

func (s threadSuite) record(t *testing.T, work func()) *tracetest.Trace {
	t.Helper()
	defer s.Device.Bind()()
	trace := Record(t, s.Profiler, profiler.Config{}, func() {
		work()
		s.Device.Synchronize()
	})
	require.NoError(t, s.Device.Err())
	require.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
	return trace
}

// originsByBlocks returns the origin that all of EmptyKernel's launches of one size share.
func originsByBlocks(t *testing.T, trace *tracetest.Trace) map[uint32]*tracing.Origin {
	origins, launches := map[uint32]*tracing.Origin{}, Launches(trace)
	for _, k := range trace.In(tracing.Kernel) {
		if k.Name != EmptyKernel {
			continue
		}
		require.Equal(t, launches[k.Correlation].Origin, k.Origin)
		if earlier, ok := origins[k.Grid[0]]; ok {
			require.Equal(t, earlier, k.Origin, "%d blocks", k.Grid[0])
		}
		origins[k.Grid[0]] = k.Origin
	}
	return origins
}

func regionsByBlocks(t *testing.T, trace *tracetest.Trace) map[uint32]string {
	regions := map[uint32]string{}
	for blocks, origin := range originsByBlocks(t, trace) {
		regions[blocks] = Regions(origin)
	}
	return regions
}

// The loop accumulates gradients on two GPUs, beside a loader that has a range open.
func (s threadSuite) trainingLoop(t *testing.T) {
	trainer, data := s.worker(t, "python"), s.worker(t, "pt_data_pin")
	first, second := s.worker(t, "pt_autograd_0"), s.worker(t, "pt_autograd_1")
	load := func() {
		data.launch(2)
		data.copy()
	}
	loop := func() {
		data.push("load")
		trainer.push("step")
		for batch := range 2 {
			trainer.push("forward")
			trainer.launch(3)
			trainer.pop()
			trainer.push(fmt.Sprint("backward ", batch))
			trainer.seed()
			load()
			first.launch(10 + batch)
			load()
			second.launch(10 + batch)
			first.push("all_reduce")
			first.launch(20 + batch)
			first.pop()
			trainer.pop()
		}
		trainer.launch(4)
		trainer.pop()
		data.pop()
	}
	for range 2 { // each recording must learn the names anew
		assert.Equal(t, map[uint32]string{
			2: "load", 3: "step/forward", 4: "step", 10: "step/backward 0", 11: "step/backward 1",
			20: "step/backward 0/all_reduce", 21: "step/backward 1/all_reduce",
		}, regionsByBlocks(t, s.record(t, loop)))
	}
}

func (s threadSuite) twoTrainers(t *testing.T) {
	a, b, autograd := s.worker(t, "python"), s.worker(t, "python"), s.worker(t, "pt_autograd_0")
	origins := originsByBlocks(t, s.record(t, func() {
		a.push("a")
		b.push("b")
		a.launch(2)
		a.seed()
		b.launch(3)
		autograd.launch(10)
		b.seed()
		autograd.launch(11)
		a.launch(2)
		autograd.launch(12)
		a.pop()
		b.pop()
	}))
	assert.Equal(t, &tracing.Origin{Regions: []string{"a"}}, origins[10])
	assert.Equal(t, &tracing.Origin{Thread: tracing.Thread{ID: autograd.ID(), Name: "pt_autograd_0"}}, origins[11])
	assert.Equal(t, &tracing.Origin{Regions: []string{"b"}}, origins[12])
}

func (s threadSuite) launchFromGo(t *testing.T, kernel driver.Kernel, blocks int) {
	require.Zero(t, uint32(s.Launch.Call(launchArguments(kernel, blocks)...)))
}

func (s threadSuite) trainingFromGo(t *testing.T) {
	autograd := s.worker(t, "pt_autograd_0")
	origins := originsByBlocks(t, s.record(t, func() {
		s.launchFromGo(t, s.Empty, 2)
		pprof.Do(t.Context(), pprof.Labels("job", "7"), func(ctx context.Context) {
			profiler.Do(ctx, "train", func(context.Context) {
				s.Push.Call(uintptr(driver.CString("backward")))
				s.launchFromGo(t, s.Fill, 1)
				autograd.launch(10)
				s.Pop.Call()
			})
		})
	}))
	want := &tracing.Origin{Regions: []string{"train", "backward"}, Labels: []tracing.Label{{Key: "job", Value: "7"}}}
	assert.Equal(t, want, origins[10])
}

// A library's thread works while a goroutine waits for it in a region, as XLA's do.
func (s threadSuite) threadsWithNoOrigin(t *testing.T) {
	library := s.worker(t, "xla_transfer")
	trace := s.record(t, func() {
		s.launchFromGo(t, s.Empty, 2)
		profiler.Do(t.Context(), "serve", func(context.Context) {
			s.launchFromGo(t, s.Empty, 3)
			library.copy()
			library.push("own")
			library.launch(4)
			library.pop()
		})
	})
	thread := tracing.Thread{ID: library.ID(), Name: "xla_transfer"}
	origins := originsByBlocks(t, trace)
	assert.Nil(t, origins[2], "a goroutine with no labels is no library's thread")
	assert.Equal(t, &tracing.Origin{Regions: []string{"own"}, Thread: thread}, origins[4])
	require.Len(t, trace.In(tracing.Copy), 1)
	assert.Equal(t, &tracing.Origin{Thread: thread}, trace.In(tracing.Copy)[0].Origin)

	name := fmt.Sprint("thread xla_transfer, id ", thread.ID)
	assert.Equal(t, []string{"[no origin] " + name, "[region] serve", EmptyKernel}, rootFrames(t, trace))
	var table bytes.Buffer
	_, err := report.Write(&table, tracetest.NewReader(trace.Header, trace.Events), report.Options{})
	require.NoError(t, err)
	assert.Regexp(t, `NO ORIGIN.*\n.* 1 +1 +0  `+name+`\n`, table.String())
}

// rootFrames returns, in order, the outermost frames of the work in a trace's profile.
func rootFrames(t *testing.T, trace *tracetest.Trace) []string {
	var file bytes.Buffer
	w, err := gpupprof.NewWriter(&file, trace.Header)
	require.NoError(t, err)
	require.NoError(t, w.Write(&tracing.Batch{Events: trace.Events}))
	require.NoError(t, w.Close(trace.Stats))
	p, err := profile.Parse(&file)
	require.NoError(t, err)
	idle, err := p.SampleIndexByName("idle_time")
	require.NoError(t, err)
	roots := map[string]bool{}
	for _, sample := range p.Sample {
		if sample.Value[idle] > 0 {
			continue
		}
		roots[sample.Location[len(sample.Location)-1].Line[0].Function.Name] = true
	}
	return slices.Sorted(maps.Keys(roots))
}
