//go:build rocm && linux && cgo

package collector_test

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestThreadTraceOfDispatches(t *testing.T) {
	eachDouble(t, gputest.ROCmReleases, func(t *testing.T, double gputest.Double) {
		settings := tracing.ThreadTrace{
			Kernel: "^spin$", ComputeUnit: new(0), ShaderEngines: 0b101, BufferSize: 32 << 20,
			SIMD: new(3), SerializeAll: true,
			Counters: []tracing.ThreadTraceCounter{{Name: "SQ_WAVES", SIMDMask: 6}}, CounterPeriod: 4,
		}
		p := open(t, "", settings)
		for kind, want := range map[rocprof.ThreadTraceParameterType]uintptr{
			rocprof.ThreadTraceParameterTargetCU: 0, rocprof.ThreadTraceParameterShaderEngineMask: 5,
			rocprof.ThreadTraceParameterBufferSize: 32 << 20,
			rocprof.ThreadTraceParameterSIMDSelect: 3, rocprof.ThreadTraceParameterPerfcountersCtrl: 4,
			rocprof.ThreadTraceParameterSerializeAll: 1,
			200:                                      6, // the first counter's mask
		} {
			assert.Equal(t, want, double.Proc("double_thread_trace_parameter").Call(0, uintptr(kind)), kind)
		}
		q := startHIP(t)
		work := func() {
			q.Launch(1, 1, 0)
			q.Spin(20 * time.Millisecond) // it is still running at Stop
		}

		trace := conformance.Record(t, p, profiler.Config{ThreadTrace: []tracing.ThreadTrace{settings}}, work)
		require.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
		require.Len(t, trace.ThreadTraces, 2)
		for i, data := range trace.ThreadTraces {
			assert.Equal(t, "spin", data.Dispatch.Kernel)
			assert.Equal(t, trace.In(tracing.Kernel)[1].Correlation, data.Correlation)
			assert.Contains(t, string(data.Data), fmt.Sprintf("gpu 0 engine %d dispatch %d\n", 2*i, data.Dispatch.ID))
			assert.False(t, data.MaybeTruncated)
		}
		require.NotEmpty(t, trace.CodeObjects)
		assert.NotEmpty(t, trace.CodeObjects[0].Data)

		double.Proc("double_fill").Call(1)
		settings.Kernel, settings.Choose = "", func(d tracing.Dispatch) bool { return d.Kernel == "empty" }
		trace = conformance.Record(t,
			p, profiler.Config{ThreadTrace: []tracing.ThreadTrace{settings}, StopTimeout: time.Minute}, work)
		require.Len(t, trace.ThreadTraces, 2)
		assert.Equal(t, "empty", trace.ThreadTraces[0].Dispatch.Kernel)
		assert.Greater(t, len(trace.ThreadTraces[1].Data), 15<<20, "more than the spool holds")
		assert.True(t, trace.ThreadTraces[1].MaybeTruncated)
		assert.NotEmpty(t, trace.CodeObjects, "each recording has its own")
		assert.Empty(t, record(t, p, "", work).ThreadTraces)

		settings.Choose = func(tracing.Dispatch) bool { panic("from Choose") }
		rec, err := p.Start(profiler.Config{Output: io.Discard, ThreadTrace: []tracing.ThreadTrace{settings}})
		require.NoError(t, err)
		work()
		_, err = rec.Stop()
		assert.ErrorContains(t, err, "from Choose")

		settings.ComputeUnit = new(2)
		_, err = p.Start(profiler.Config{Output: io.Discard, ThreadTrace: []tracing.ThreadTrace{settings}})
		assert.ErrorIs(t, err, profiler.ErrLocked)
	})
}

func TestThreadTraceOfDevices(t *testing.T) {
	eachDouble(t, gputest.ROCmReleases, func(t *testing.T, _ gputest.Double) {
		c := profiler.Config{
			Output:      io.Discard,
			ThreadTrace: []tracing.ThreadTrace{{Device: new(0)}, {Device: new(1), ShaderEngines: 2}},
		}
		p := open(t, "", c.ThreadTrace...)
		_, err := p.Start(c)
		require.ErrorContains(t, err, "needs a running HIP")
		q := startHIP(t)
		var got []string
		for _, data := range conformance.Record(t, p, c, func() { q.Launch(1, 1, 0) }).ThreadTraces {
			assert.Contains(t, string(data.Data), fmt.Sprintf("gpu %d engine %d ", data.Dispatch.Device, data.Engine))
			got = append(got, fmt.Sprint(data.Dispatch.Device, data.Engine))
		}
		assert.ElementsMatch(t, []string{"0 0", "1 1"}, got)
	})
}

func TestThreadTraceThatIsRefused(t *testing.T) {
	eachDouble(t, []string{"1.0-develop", "1.1"}, func(t *testing.T, _ gputest.Double) {
		for text, settings := range map[string]tracing.ThreadTrace{
			"Device is 2": {Device: new(2)},
			"SQ_NONESUCH": {
				Kernel: ".", Counters: []tracing.ThreadTraceCounter{{Name: "SQ_NONESUCH"}}, CounterPeriod: 1,
			},
			"from 1 MiB":      {Kernel: ".", BufferSize: 256 << 10},
			"ComputeUnit is ": {Kernel: ".", ComputeUnit: new(256)},
		} {
			_, err := profiler.Open(profiler.Options{
				Vendor: tracing.ROCm, ThreadTrace: []tracing.ThreadTrace{settings},
			})
			require.ErrorIs(t, err, profiler.ErrInvalidConfig, text)
			assert.ErrorContains(t, err, text)
		}
		open(t, "", tracing.ThreadTrace{Kernel: "."}) // none of that has locked the SDK
	})
}

func TestThreadTraceOfAReleaseWhoseHeadersAreUnknown(t *testing.T) {
	gputest.WithROCmDouble(t, "future", func(t *testing.T, _ gputest.Double) {
		_, err := profiler.Open(profiler.Options{
			Vendor: tracing.ROCm, ThreadTrace: []tracing.ThreadTrace{{Kernel: "."}},
		})
		require.ErrorIs(t, err, profiler.ErrUnsupported)
		assert.ErrorContains(t, err, "regenerate")
	}, "DOUBLE_ROCPROFILER_VERSION=10500")
}

// These are the arguments of double_thread_trace_form.
const (
	plainForm = iota + 1
	flaggedForm
	structForm
	unknownForm
)

// eachTraceMode runs test in a process of its own for dispatches and for a device.
func eachTraceMode(t *testing.T, test func(*testing.T, gputest.Double, *profiler.Profiler, profiler.Config)) {
	for mode, settings := range map[string]tracing.ThreadTrace{
		"dispatch": {Kernel: ".", ShaderEngines: 0b100},
		"device":   {Device: new(0), ShaderEngines: 0b100},
	} {
		t.Run(mode, func(t *testing.T) {
			gputest.WithROCmDouble(t, "1.1", func(t *testing.T, double gputest.Double) {
				test(t, double, open(t, "", settings), profiler.Config{ThreadTrace: []tracing.ThreadTrace{settings}})
			})
		})
	}
}

// The version stays the same here, as it does in AMD's builds between releases.
func TestEveryFormOfTheThreadTraceCallback(t *testing.T) {
	const gpuBufferFull, cpuBufferFull = 2, 4
	eachTraceMode(t, func(t *testing.T, double gputest.Double, p *profiler.Profiler, c profiler.Config) {
		q := startHIP(t)
		for _, form := range []uintptr{plainForm, flaggedForm, structForm} {
			for _, flags := range []uintptr{0, gpuBufferFull, cpuBufferFull} {
				double.Proc("double_thread_trace_form").Call(form)
				double.Proc("double_thread_trace_flags").Call(flags)
				trace := conformance.Record(t, p, c, func() { q.Launch(1, 1, 0) })
				require.True(t, trace.Stats.Lost.Complete(), "form %d: %+v", form, trace.Stats)
				require.Len(t, trace.ThreadTraces, 1, "form %d", form)
				got := trace.ThreadTraces[0]
				assert.Equal(t, fmt.Sprintf("gpu 0 engine 2 dispatch %d\n", got.Dispatch.ID), string(got.Data))
				assert.EqualValues(t, 2, got.Engine)
				assert.Equal(t, flags != 0 && form != plainForm, got.MaybeTruncated, "form %d, flags %d", form, flags)
			}
		}
	})
}

func TestAnUnknownFormOfTheThreadTraceCallback(t *testing.T) {
	eachTraceMode(t, func(t *testing.T, double gputest.Double, p *profiler.Profiler, c profiler.Config) {
		q := startHIP(t)
		double.Proc("double_thread_trace_form").Call(unknownForm)
		c.StopTimeout = time.Hour // Stop must not wait for the data
		trace := conformance.Record(t, p, c, func() { q.Launch(1, 1, 0) })
		assert.Empty(t, trace.ThreadTraces)
		assert.Len(t, trace.In(tracing.Kernel), 1)
		assert.True(t, trace.Stats.Lost.Unknown)
		assert.Contains(t, fmt.Sprint(trace.Stats.Notices), "in a form that gpuprof does not know")

		c.Output = io.Discard
		_, err := p.Start(c)
		require.ErrorIs(t, err, profiler.ErrUnsupported)
		assert.ErrorContains(t, err, "this SDK's form")
		assert.Len(t, record(t, p, "", func() { q.Launch(1, 1, 0) }).In(tracing.Kernel), 1)
	})
}
