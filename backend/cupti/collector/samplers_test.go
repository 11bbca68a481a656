//go:build cupti && linux && cgo

package collector_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func samplingBlocks(period time.Duration) profiler.Config {
	return profiler.Config{SampleCounters: tracing.CounterSampling{Names: []string{blocksLaunched}, Period: period}}
}

func TestAStopThatTimesOutLeavesNoProfilerOn(t *testing.T) {
	for function, c := range map[string]profiler.Config{
		"cuptiPCSamplingStart":    sampling(tracing.PCSampling{}),
		"cuptiPmSamplingStart":    samplingBlocks(time.Millisecond),
		"cuptiRangeProfilerStart": counting(blocksLaunched),
	} {
		t.Run(function, func(t *testing.T) {
			t.Parallel()
			gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
				p, q := setUp(t)
				objects := func() uint32 { return uint32(double.Proc("double_objects").Call()) }
				work := func(q *queue) {
					q.Launch(1, 32, 0)
					q.Spin(5 * time.Millisecond)
					q.Synchronize()
				}
				clean := conformance.Record(t, p, c, func() { work(q) })
				require.True(t, clean.Stats.Lost.Complete(), "%+v", clean.Stats)
				idle := objects()

				hasty := c
				hasty.Output, hasty.StopTimeout = io.Discard, time.Millisecond
				rec, err := p.Start(hasty)
				require.NoError(t, err)
				double.Fail(function, gputest.Block)
				launched := make(chan struct{})
				go func() {
					defer close(launched)
					other := q.newQueue()
					defer other.Close()
					other.Launch(1, 32, 0)
				}()
				require.Eventually(t, double.Blocks, time.Minute, time.Millisecond)
				stats, _ := rec.Stop() // on a slow machine it gives up waiting
				assert.True(t, stats.Lost.Unknown)
				double.Fail("", 0)
				<-launched
				const subscription = 1 // which lasts until the next recording has ended
				require.Eventually(t, func() bool { return objects() == idle+subscription },
					time.Minute, time.Millisecond)

				next := conformance.Record(t, p, c, func() { work(q) })
				assert.True(t, next.Stats.Lost.Complete(), "%+v", next.Stats)
				assert.Len(t, next.In(tracing.PCSample), len(clean.In(tracing.PCSample)))
				assert.Equal(t, clean.In(tracing.Sample) == nil, next.In(tracing.Sample) == nil)
				assert.Equal(t, idle, objects())
			})
		})
	}
}

func TestDefaultPCSamplingKeepsUpWithABusyGPU(t *testing.T) {
	t.Parallel()
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, _ gputest.Double) {
		p, q := setUp(t)
		work := func() {
			q.Spin(1500 * time.Millisecond)
			q.Synchronize()
		}
		assert.True(t, conformance.Record(t, p, sampling(tracing.PCSampling{}), work).Stats.Lost.Complete())
		assert.False(t, conformance.Record(t, p, sampling(tracing.PCSampling{Period: 10}), work).Stats.Lost.Complete())
	})
}

// A flush waits for a graph's launch, which waits for room in the GPU's queue.
func TestCountersAreSampledWhileAFlushWaits(t *testing.T) {
	t.Parallel()
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		trace := conformance.Record(t, p, samplingBlocks(time.Millisecond), func() {
			double.Fail("cuptiActivityFlushAll", gputest.Block)
			for range 20 {
				q.Launch(1, 32, 0)
				time.Sleep(100 * time.Millisecond)
			}
			double.Fail("", 0)
		})
		assert.True(t, trace.Stats.Lost.Complete(), "%+v", trace.Stats)
		var blocks float64
		for _, e := range trace.In(tracing.Sample) {
			blocks += e.Counters[0].Value
		}
		assert.EqualValues(t, 20, blocks)
	})
}
