package conformance

import (
	"bytes"
	"context"
	"fmt"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
	gpupprof "github.com/gpuprof/gpuprof/tracing/pprof"
)

// tenantShares are in percent.
var tenantShares = map[string]float64{"large": 90, "medium": 9, "small": 1}

// batchOf returns requests whose weights give the tenants their shares. The smallest comes first.
func batchOf(ctx context.Context, number int) (requests []profiler.Request) {
	add := func(tenant string, count int, weight float64) {
		for range count {
			labels := pprof.Labels("tenant", tenant, "request", fmt.Sprint(number, ".", len(requests)))
			requests = append(requests, profiler.Request{Context: pprof.WithLabels(ctx, labels), Weight: weight})
		}
	}
	add("small", 1, 1)
	add("medium", 3, 3)
	add("large", 6, 15)
	return requests
}

func assertShares(t *testing.T, totals map[string]int64, want int64, what string) {
	t.Helper()
	var sum int64
	for tenant, total := range totals {
		sum += total
		assert.InDelta(t, tenantShares[tenant], 100*float64(total)/float64(want), 1, "%s of %q", what, tenant)
	}
	assert.Equal(t, want, sum, "the total of %s is exact", what)
}

func (s suite) tenants(t *testing.T) {
	const batches, nodes = 100, 4
	q := s.queue(t)
	replay := q.Capture(nodes)
	totals, err := s.StartAggregate(profiler.Config{Stacks: true, StopTimeout: time.Minute})
	require.NoError(t, err)
	defer totals.Stop() //nolint:errcheck // only for a test that fails
	trace := s.record(t, "", func() {
		for i := range batches {
			requests := batchOf(t.Context(), i)
			// This is the trap: the goroutine has the labels of the request that came first.
			profiler.Do(requests[0].Context, "step", func(ctx context.Context) {
				profiler.DoBatch(ctx, requests, func(context.Context) {
					q.Spin(100 * time.Microsecond)
					replay()
					q.Synchronize()
				})
			})
		}
	})
	_, err = totals.Stop()
	require.NoError(t, err)

	var kernelTime int64
	for _, k := range trace.In(tracing.Kernel) {
		kernelTime += k.End - k.Start
		require.Equal(t, "step", Regions(k.Origin))
		require.Len(t, k.Origin.Shares(), 10)
	}
	var live, exported bytes.Buffer
	_, err = totals.WriteTo(&live)
	require.NoError(t, err)
	export, err := gpupprof.NewWriter(&exported, trace.Header)
	require.NoError(t, err)
	require.NoError(t, export.Write(&tracing.Batch{Events: trace.Events}))
	require.NoError(t, export.Close(trace.Stats))
	for _, data := range [][]byte{live.Bytes(), exported.Bytes()} {
		byTenant := Totals(t, bytes.NewReader(data), "kernel_time", "tenant")
		t.Log(byTenant)
		assertShares(t, byTenant, kernelTime, "the time")
		assertShares(t, Totals(t, bytes.NewReader(data), "kernel_count", "tenant"), batches*(1+nodes), "the count")
		assert.Len(t, Totals(t, bytes.NewReader(data), "kernel_time", "request"), 10*batches)
	}
}
