package conformance

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
	gpupprof "github.com/gpuprof/gpuprof/tracing/pprof"
	"github.com/gpuprof/gpuprof/tracing/report"
)

// Regions joins the regions of an origin, which may be nil.
func Regions(o *tracing.Origin) string {
	if o == nil {
		return ""
	}
	return strings.Join(o.Regions, "/")
}

// calls reports whether an origin's stack has a function whose name ends so.
func calls(o *tracing.Origin, function string) bool {
	return o != nil && slices.ContainsFunc(o.Stack, func(f tracing.Frame) bool {
		return strings.HasSuffix(f.Function, function)
	})
}

func (s suite) recordStacks(t *testing.T, work func()) *tracetest.Trace {
	t.Helper()
	trace := Record(t, s.Profiler, profiler.Config{Stacks: true}, work)
	require.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
	return trace
}

// changeThread has another goroutine take the queue's thread until it has a new one.
func changeThread(q Queue) {
	for before := q.Thread(); q.Thread() == before; {
		taken, release := make(chan struct{}), make(chan struct{})
		q.Unbound(func() {
			go func() {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				close(taken)
				<-release
			}()
			<-taken
		})
		close(release)
	}
}

func launchEven(q Queue, blocks int) { q.Launch(blocks, 2, 0) }
func launchOdd(q Queue, blocks int)  { q.Launch(blocks, 1, 0) }

// A kernel's grid says which goroutine launched it, and its block from where.
func (s suite) labelsAcrossThreads(t *testing.T) {
	const goroutines = 64
	each := 100
	if s.Real {
		each = 1000
	}
	ids := make(chan int, goroutines)
	for id := range goroutines {
		ids <- 1 + id
	}
	trace := s.recordStacks(t, func() {
		s.spread(t, goroutines, func(q Queue) {
			id := <-ids
			for i := range each { // each new label set is garbage soon, and its memory another's
				pprof.Do(t.Context(), pprof.Labels("id", fmt.Sprint(id)), func(ctx context.Context) {
					profiler.Do(ctx, fmt.Sprint("worker ", id), func(context.Context) {
						if i%20 == 0 {
							changeThread(q)
						}
						[]func(Queue, int){launchEven, launchOdd}[i%2](q, id)
					})
				})
				if i == id && id%16 == 0 {
					runtime.GC()
				}
			}
		})
	})
	kernels, launches := trace.In(tracing.Kernel), Launches(trace)
	require.Equal(t, goroutines*each, len(kernels))
	threads := map[[2]uint32]bool{}
	for _, k := range kernels {
		id, launch := fmt.Sprint(k.Grid[0]), launches[k.Correlation]
		require.NotNil(t, k.Origin, "%+v", k)
		require.Equal(t, []tracing.Label{{Key: "id", Value: id}}, k.Origin.Labels)
		require.Equal(t, []string{"worker " + id}, k.Origin.Regions)
		require.True(t, calls(k.Origin, []string{".launchEven", ".launchOdd"}[k.Block[0]%2]), "%+v", k.Origin)
		require.Equal(t, k.Origin, launch.Origin)
		threads[[2]uint32{k.Grid[0], launch.Thread}] = true
	}
	assert.GreaterOrEqual(t, len(threads), 2*goroutines)
	assert.Len(t, trace.In(tracing.Marker), goroutines*each)
	t.Logf("%d kernels; a goroutine launched from %d threads on average; pprof and the report have %v", len(kernels),
		len(threads)/goroutines, sameTotals(t, trace))
}

func sameTotals(t *testing.T, trace *tracetest.Trace) time.Duration {
	summary, err := report.Write(io.Discard, tracetest.NewReader(trace.Header, trace.Events), report.Options{})
	require.NoError(t, err)
	var file bytes.Buffer
	w, err := gpupprof.NewWriter(&file, trace.Header)
	require.NoError(t, err)
	require.NoError(t, w.Write(&tracing.Batch{Events: trace.Events}))
	require.NoError(t, w.Close(trace.Stats))
	p, err := profile.Parse(&file)
	require.NoError(t, err)
	index, err := p.SampleIndexByName("kernel_time")
	require.NoError(t, err)
	var total time.Duration
	for _, sample := range p.Sample {
		total += time.Duration(sample.Value[index])
	}
	assert.Positive(t, total)
	assert.Equal(t, summary.KernelTime, total)
	return total
}

func (s suite) regions(t *testing.T) {
	q := s.queue(t)
	entered, leave, left := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var late sync.WaitGroup
	stopped := make(chan struct{})
	go profiler.Do(t.Context(), "early", func(context.Context) {
		close(entered)
		<-leave
		s.spread(t, 1, func(q Queue) { q.Launch(1, 1, 0) })
		time.AfterFunc(10*time.Millisecond, func() { close(left) })
	})
	<-entered
	trace := s.record(t, "", func() {
		close(leave)
		<-left
		q.Launch(2, 1, 0)
		pprof.Do(t.Context(), pprof.Labels("user", "é"), func(ctx context.Context) {
			profiler.Do(ctx, "outer;\\", func(ctx context.Context) {
				assert.Panics(t, func() { profiler.Do(ctx, "panics", func(context.Context) { panic("through Do") }) })
				q.Launch(3, 1, 0)
				profiler.Do(ctx, "inner", func(ctx context.Context) {
					q.Push("library")
					q.Push("function")
					q.Launch(4, 1, 0)
					q.Pop()
					q.Transfer(LargeCopy)
					s.spread(t, 1, func(q Queue) { q.Launch(5, 1, 0) })
					q.Pop()
					q.Launch(6, 1, 0)
				})
			})
		})
		open := make(chan struct{})
		late.Go(func() {
			profiler.Do(t.Context(), "late", func(context.Context) {
				close(open)
				<-stopped
			})
		})
		<-open
	})
	close(stopped)
	late.Wait()

	got := map[uint32]string{}
	for _, k := range trace.In(tracing.Kernel) {
		if k.Name == EmptyKernel { // HIP clears memory with a kernel
			got[k.Grid[0]] = Regions(k.Origin)
		}
		assert.True(t, k.Origin == nil || k.Origin.Stack == nil, "no stacks were asked for")
	}
	const inner = "outer;\\/inner"
	assert.Equal(t, map[uint32]string{1: "early", 2: "", 3: "outer;\\", 4: inner + "/library/function",
		5: inner, 6: inner}, got)
	user := []tracing.Label{{Key: "user", Value: "é"}}
	require.NotEmpty(t, trace.In(tracing.Copy))
	for _, e := range trace.In(tracing.Copy, tracing.Memset) {
		assert.Equal(t, &tracing.Origin{Regions: []string{"outer;\\", "inner", "library"}, Labels: user},
			e.Origin, e.Domain)
	}

	spans := map[string]tracing.Event{}
	for _, e := range trace.In(tracing.Marker) {
		spans[e.Name] = e
	}
	require.Len(t, spans, 7)
	outer, within := spans["outer;\\"], spans["inner"]
	assert.IsNonDecreasing(t, []int64{
		outer.Start, spans["panics"].End, within.Start, spans["library"].Start,
		spans["library"].End, within.End, outer.End,
	})
	assert.Equal(t, outer.Stream, within.Stream)
	assert.Equal(t, &tracing.Origin{Regions: []string{"outer;\\"}, Labels: user}, within.Origin)
	assert.Equal(t, trace.Header.Start, spans["early"].Start)
	assert.Equal(t, tracing.Unfinished, spans["late"].Flags)

	kernels := s.record(t, "kernel", func() {
		profiler.Do(t.Context(), "unlisted", func(context.Context) { q.Launch(1, 1, 0) })
	})
	assert.Empty(t, kernels.In(tracing.Marker))
	assert.Equal(t, "unlisted", Regions(kernels.In(tracing.Kernel)[0].Origin))
}

// CaptureLayers makes a graph with a kernel in each of ten regions. The kernel of
// "layer n" has n+1 blocks.
func CaptureLayers(ctx context.Context, q Queue) (replay func()) {
	pprof.Do(ctx, pprof.Labels("request", "the first"), func(ctx context.Context) {
		profiler.Do(ctx, "model", func(ctx context.Context) {
			replay = q.CaptureAround(0, func() {
				for layer := range 10 {
					profiler.Do(ctx, fmt.Sprint("layer ", layer), func(context.Context) {
						q.Push("library")
						q.Launch(1+layer, 1, 0)
						q.Pop()
					})
				}
			})
		})
	})
	return replay
}

// CheckLayers checks the kernels of replays, in a region "replay", of CaptureLayers' graph.
func CheckLayers(t *testing.T, trace *tracetest.Trace, replays int, nodes bool) {
	t.Helper()
	kernels := trace.In(tracing.Kernel)
	require.Equal(t, 10*replays, len(kernels))
	for _, k := range kernels {
		require.Equal(t, "replay", Regions(k.Origin))
		if !nodes {
			require.Nil(t, k.Capture)
			continue
		}
		require.Equal(t, fmt.Sprint("model/layer ", k.Grid[0]-1, "/library"), Regions(k.Capture))
		require.True(t, calls(k.Capture, ".CaptureLayers"), "%+v", k.Capture)
		require.Empty(t, k.Capture.Labels, "they were another request's")
	}
}

func (s suite) graphOrigins(t *testing.T) {
	q := s.queue(t)
	nodes := !slices.Contains(s.Info().Gaps, tracing.Graph)
	unseen := CaptureLayers(t.Context(), q)
	var seen func()
	replay := func(graph *func()) func() {
		return func() {
			for range 3 {
				profiler.Do(t.Context(), "replay", func(context.Context) { (*graph)() })
			}
		}
	}
	CheckLayers(t, s.recordStacks(t, func() {
		seen = CaptureLayers(t.Context(), q)
		replay(&seen)()
	}), 3, nodes)
	CheckLayers(t, s.record(t, "kernel", replay(&seen)), 3, nodes)
	CheckLayers(t, s.recordStacks(t, replay(&unseen)), 3, false)
}

// goTools runs Go's own profiler, tracer and signals within a recording.
func (s suite) goTools(t *testing.T) {
	q := s.queue(t)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	defer signal.Stop(signals)
	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)

	var cpu, execution bytes.Buffer
	launches, each := 0, 300
	if s.Real {
		each = 10_000
	}
	recorded := s.recordStacks(t, func() {
		require.NoError(t, pprof.StartCPUProfile(&cpu))
		defer pprof.StopCPUProfile()
		require.NoError(t, trace.Start(&execution))
		defer trace.Stop()
		profiler.Do(t.Context(), "busy", func(ctx context.Context) {
			for range 10 {
				require.NoError(t, self.Signal(syscall.SIGHUP))
				trace.Log(ctx, "conformance", "in the execution trace")
				for until := launches + each; launches < until; launches++ {
					q.Launch(1, 1, 0)
					if !s.Real {
						sha256.Sum256(make([]byte, 100<<10)) // for the CPU profile
					}
				}
				<-signals
			}
		})
	})
	kernels := recorded.In(tracing.Kernel)
	require.Equal(t, launches, len(kernels))
	for _, k := range kernels {
		require.Equal(t, "busy", Regions(k.Origin))
		require.True(t, calls(k.Origin, ".goTools"))
	}
	assert.Contains(t, execution.String(), "in the execution trace")
	p, err := profile.Parse(&cpu)
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(p.Sample,
		func(s *profile.Sample) bool { return s.HasLabel("gpuprof_region", "busy") }), "%d CPU samples", len(p.Sample))
}
