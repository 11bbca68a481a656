//go:build cupti && linux && cgo

package gpubench

import (
	"flag"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
)

// The figures themselves are tested in backend/cupti, where a GPU can check them.
func TestNoWrongFigures(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		require.NoError(t, flag.Set("test.benchtime", "1x"))
		run := func(op func(stop func())) (failed bool) {
			result := testing.Benchmark(func(b *testing.B) {
				b.Cleanup(func() { failed = b.Failed() })
				stop := Measure(b)
				for b.Loop() {
					op(stop)
				}
			})
			assert.Equal(t, failed, len(result.Extra) == 0, "%v", result)
			return failed
		}
		assert.False(t, run(func(func()) {}))
		assert.True(t, run(func(stop func()) { stop() }), "stopped within the loop")

		rec, err := profiler.Start(profiler.Config{Output: io.Discard})
		require.NoError(t, err)
		assert.False(t, run(func(func()) {}), "another recording is no obstacle")
		_, err = rec.Stop()
		require.NoError(t, err)

		assert.True(t, run(func(func()) { double.Fail("cuptiActivityFlushAll", 999) }), "records may be lost")
	})
}

func TestWithoutAGPU(t *testing.T) {
	if !gputest.InChild(t, append(gputest.DoubleEnv(t, gputest.CUPTI132), "DOUBLE_CUINIT_RESULT=100")...) {
		return
	}
	if _, err := profiler.Open(profiler.Options{ListOnly: true}); err == nil {
		t.Skip("skipped: another vendor has a GPU")
	}
	require.NoError(t, flag.Set("test.benchtime", "3x"))
	result := testing.Benchmark(func(b *testing.B) { Measure(b) })
	assert.Equal(t, 3, result.N)
	assert.Empty(t, result.Extra)
}
