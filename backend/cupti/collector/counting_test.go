//go:build cupti && linux && cgo

package collector_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// The double aborts if the counted kernel has a serial record.
func TestACountedKernelAfterACopy(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, _ gputest.Double) {
		p, q := setUp(t)
		work := func() {
			q.Count()
			q.Launch(3, 64, 128)
		}
		plain, counted := record(t, p, "", work), conformance.Record(t, p, counting(blocksLaunched), work)
		assert.True(t, counted.Stats.Lost.Complete(), "%+v", counted.Stats)
		assert.Equal(t, conformance.Operations(plain.Events), conformance.Operations(counted.Events))
		want, got := plain.In(tracing.Kernel)[0], counted.In(tracing.Kernel)[0]
		want.Start, want.End, want.Correlation, want.Counters = got.Start, got.End, got.Correlation, got.Counters
		want.Flags |= tracing.Distorted
		assert.Equal(t, want, got, "it is described as its record would have it")
	})
}

func TestEmptyingTheCacheLeavesNoSign(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		c := counting(tracing.DRAMWriteBytes)
		c.Trace = conformance.Filter(t, "kernel,sync,memory")
		launch := func() {
			for range 3 {
				q.Launch(1, 1, 0)
			}
		}

		t.Log("in the trace")
		trace := conformance.Record(t, p, c, func() {
			launch()
			q.Device.Synchronize()
		})
		assert.Len(t, trace.In(tracing.Kernel), 3)
		assert.Len(t, trace.In(tracing.Sync), 1)
		assert.Empty(t, trace.In(tracing.Memory))

		t.Log("in a capture")
		c.Output = io.Discard
		rec, err := p.Start(c)
		require.NoError(t, err)
		launch()
		q.CaptureAround(1, func() { _, err = rec.Stop() })
		require.NoError(t, err)
		require.NoError(t, q.Err())

		t.Log("after a failure")
		double.Fail("cuptiRangeProfilerStop", uint32(cupti.ErrorHardwareBusy))
		rec, err = p.Start(c)
		require.NoError(t, err)
		launch()
		stats, err := rec.Stop()
		require.NoError(t, err)
		assert.EqualValues(t, 3, stats.Domains[tracing.Kernel].Events)
		assert.Zero(t, stats.Domains[tracing.Kernel].Untimed)
	})
}

func TestThePlannersNoticesKeepTheirCodes(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, _ gputest.Double) {
		p, q := setUp(t)
		trace := conformance.Record(t, p, counting(tracing.DRAMWriteBytes, tracing.FLOPs), func() { q.Launch(1, 1, 0) })
		notices := trace.Stats.AllNotices()
		require.Len(t, notices, 2)
		assert.Contains(t, notices[0].Text, "passes")
		assert.Equal(t, tracing.NoticeSetup, notices[0].Code)
		assert.Contains(t, notices[1].Text, "DRAM writes")
		assert.Equal(t, tracing.NoticeSetup, notices[1].Code)
	})
}

func TestACacheThatIsNotEmptiedDistortsTheCounts(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		double.Fail("cuCtxGetDevice", 999)
		trace := conformance.Record(t, p, counting(tracing.DRAMWriteBytes), func() { q.Launch(1, 1, 0) })
		assert.Contains(t, trace.Stats.AllNotices(), tracing.Notice{
			Code: tracing.NoticeDistorted,
			Text: "cuCtxGetDevice failed with error 999: the cache was not emptied, " +
				"so kernels' DRAM writes include some of earlier kernels'.",
		})
	})
}
