//go:build rocm && linux && cgo

package collector_test

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// graphsOfKernels records two graphs that were made before the recording, around a plain launch.
func graphsOfKernels(t *testing.T) (graphs []uint64) {
	p := open(t, "kernel")
	q := startHIP(t)
	first, second := q.Capture(2), q.Capture(1)
	trace := record(t, p, "kernel", func() {
		first()
		q.Launch(1, 1, 0)
		second()
		first()
	})
	kernels := trace.In(tracing.Kernel)
	slices.SortFunc(kernels, func(a, b tracing.Event) int { return cmp.Compare(a.Start, b.Start) })
	for _, k := range kernels {
		assert.Contains(t, conformance.Launches(trace), k.Correlation)
		graphs = append(graphs, k.Graph)
	}
	return graphs
}

func TestKernelsHaveTheirGraph(t *testing.T) {
	eachDouble(t, []string{"1.3", "future"}, func(t *testing.T, _ gputest.Double) {
		assert.Equal(t, []uint64{1, 1, 0, 2, 1, 1}, graphsOfKernels(t))
	})
}

// Asking for a kind that the library lacks would abort the process.
func TestALibraryWithoutGraphRecordsIsNotAskedForThem(t *testing.T) {
	gputest.WithROCmDouble(t, "1.1", func(t *testing.T, _ gputest.Double) {
		assert.Equal(t, make([]uint64, 6), graphsOfKernels(t))
	}, "DOUBLE_ROCPROFILER_VERSION=10300")
}

func TestCompletionsFromSeveralThreads(t *testing.T) {
	gputest.WithROCmDouble(t, "1.3", func(t *testing.T, _ gputest.Double) {
		const launches = 500
		p := open(t, "kernel")
		q := startHIP(t)
		// The thread that reports first is held until the pool's others have reported all the rest.
		var reported atomic.Int32
		var overtaken atomic.Bool
		rest := make(chan struct{})
		onCall := func(tracing.Call) {
			switch reported.Add(1) {
			case 1:
				select {
				case <-rest:
					overtaken.Store(true)
				case <-time.After(10 * time.Second):
				}
			case launches:
				close(rest)
			}
		}
		c := profiler.Config{
			Trace: conformance.Filter(t, "kernel"),
			Calls: conformance.Filter(t, "rocm.kernel_dispatch:KERNEL_DISPATCH_COMPLETE"), OnCall: onCall,
		}
		trace := conformance.Record(t, p, c, func() {
			for i := range launches {
				profiler.Do(t.Context(), strconv.Itoa(i+1), func(context.Context) { q.Launch(i+1, 1, 0) })
			}
			<-rest
		})
		assert.True(t, overtaken.Load())
		require.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
		calls := conformance.Launches(trace)
		require.Len(t, trace.In(tracing.Kernel), launches)
		for _, k := range trace.In(tracing.Kernel) {
			require.Contains(t, calls, k.Correlation)
			delete(calls, k.Correlation)
			require.Equal(t, []string{strconv.Itoa(int(k.Grid[0]))}, k.Origin.Regions)
		}
	})
}

func openLate(t *testing.T, reserve string) error {
	_, err := profiler.Open(profiler.Options{Vendor: tracing.ROCm, Reserve: conformance.Filter(t, reserve)})
	return err
}

func TestALateOpenTracesCallsAndMarkers(t *testing.T) {
	gputest.WithROCmDouble(t, "1.3", func(t *testing.T, _ gputest.Double) {
		q := startHIP(t)
		q.Mark("early")
		for _, more := range []string{"kernel", "copy", "memory", "rocm.correlation_id_retirement"} {
			err := openLate(t, "runtime,"+more)
			require.ErrorIs(t, err, profiler.ErrLocked, more)
			assert.ErrorContains(t, err, "only calls and markers")
		}
		p := open(t, "runtime,marker")
		trace := record(t, p, "runtime:hipModuleLaunchKernel,marker", func() {
			q.Mark("late")
			q.Launch(1, 1, 0)
		})
		assert.Equal(t, map[string]int{"runtime:hipModuleLaunchKernel": 1, "marker:mark": 1},
			conformance.Operations(trace.Events))
		_, err := p.Start(profiler.Config{Output: io.Discard, Trace: conformance.Filter(t, "kernel")})
		assert.ErrorIs(t, err, profiler.ErrLocked)
	})
}

func TestALateOpenThatCannotTraceCalls(t *testing.T) {
	for name, c := range map[string]struct {
		release string
		prepare func(gputest.Double)
		says    string
	}{
		"an older SDK": {"1.1", func(gputest.Double) {}, "its work cannot be traced"},
		"another tool came first": {
			"1.3", func(d gputest.Double) { d.Proc("rocprofiler_force_configure").Call(0) },
			"its work cannot be traced",
		},
		"the tables are not handed over": {
			"1.3", func(d gputest.Double) { d.Fail("rocprofiler_register_invoke_nonpropagated_registrations", 1) },
			"could not hand it to the SDK",
		},
	} {
		t.Run(name, func(t *testing.T) {
			gputest.WithROCmDouble(t, c.release, func(t *testing.T, double gputest.Double) {
				c.prepare(double)
				startHIP(t)
				for range 2 {
					err := openLate(t, "runtime")
					require.ErrorIs(t, err, profiler.ErrLocked)
					assert.ErrorContains(t, err, c.says)
				}
			})
		})
	}
}
