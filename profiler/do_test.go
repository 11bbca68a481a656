package profiler_test

import (
	"bytes"
	"context"
	"fmt"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/profiler"
)

func ExampleDo() {
	profiler.Do(context.Background(), "request", func(ctx context.Context) {
		profiler.Do(ctx, "decode", func(ctx context.Context) {
			// GPU work that is launched here has the regions "request" and "decode".
			fmt.Println(pprof.Label(ctx, "gpuprof_region"))
		})
	})
	// Output: request;decode true
}

// BenchmarkDo compares Do, with no recording, to pprof.Do with one label. Each
// iteration is a short run of both, and the figures are medians.
func BenchmarkDo(b *testing.B) {
	const calls = 2000
	nothing := func(context.Context) {}
	compare := func(name string, ctx context.Context, names []string) {
		b.Run(name, func(b *testing.B) {
			var theirs, ratios []float64
			for next := 0; b.Loop(); next += calls {
				began := time.Now()
				for i := range calls {
					pprof.Do(ctx, pprof.Labels("gpuprof_region", names[(next+i)%len(names)]), nothing)
				}
				middle := time.Now()
				for i := range calls {
					profiler.Do(ctx, names[(next+i)%len(names)], nothing)
				}
				ratios = append(ratios, float64(time.Since(middle))/float64(middle.Sub(began)))
				theirs = append(theirs, float64(middle.Sub(began))/calls)
			}
			b.ReportMetric(slices.Sorted(slices.Values(theirs))[len(theirs)/2], "ns/op")
			b.ReportMetric(slices.Sorted(slices.Values(ratios))[len(ratios)/2], "Do/pprof.Do")
		})
	}
	names := make([]string, 100_000)
	for i := range names {
		names[i] = fmt.Sprint("layer ", i)
	}
	compare("outermost", b.Context(), names[:32])
	pprof.Do(b.Context(), pprof.Labels("route", "/v1/generate", "tenant", "acme"), func(ctx context.Context) {
		profiler.Do(ctx, "request", func(ctx context.Context) {
			profiler.Do(ctx, "decode", func(ctx context.Context) {
				compare("nested", ctx, names[:32])
				compare("never-repeated", ctx, names)
			})
		})
	})
}

func TestDoShowsInTheExecutionTrace(t *testing.T) {
	if trace.IsEnabled() {
		t.Skip("skipped: the test itself is being traced")
	}
	var file bytes.Buffer
	require.NoError(t, trace.Start(&file))
	profiler.Do(t.Context(), "a region of the GPU", func(context.Context) {})
	trace.Stop()
	assert.True(t, bytes.Contains(file.Bytes(), []byte("a region of the GPU")))
}
