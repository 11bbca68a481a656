package origin_test

import (
	"context"
	"math"
	"runtime/pprof"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

func request(weight float64, labels ...string) region.Request {
	ctx := pprof.WithLabels(context.Background(), pprof.Labels(labels...))
	return region.Request{Labels: region.LabelsOf(ctx), Weight: weight}
}

// ended returns the context of a batch that has just ended.
func ended(tb testing.TB, requests ...region.Request) (batch context.Context) {
	region.DoBatch(tb.Context(), requests, func(ctx context.Context) { batch = ctx })
	return batch
}

// runBatches runs so many batches of 1,000 requests.
func runBatches(t *testing.T, n int) {
	requests := make([]region.Request, 1000)
	for range n {
		ended(t, requests...)
	}
}

func flagsOf(batch context.Context) uint16 {
	number, _ := pprof.Label(batch, tracing.BatchKey)
	_, flags := origin.Labelled([]tracing.Label{{Key: tracing.BatchKey, Value: number}}, true)
	return flags
}

func TestWhoseLabelsABatchHas(t *testing.T) {
	sharesOf := func(requests ...region.Request) (shares []tracing.Share) {
		first := pprof.WithLabels(t.Context(), pprof.Labels("model", "m", "tenant", "first"))
		region.DoBatch(first, requests, func(ctx context.Context) { shares = origin.OfCaller(ctx, 0).Shares() })
		return shares
	}
	model := tracing.Label{Key: "model", Value: "m"}
	of := func(tenant string) []tracing.Label { return []tracing.Label{model, {Key: "tenant", Value: tenant}} }

	assert.Equal(t, []tracing.Share{
		{Labels: of("a"), Fraction: 0.75}, {Labels: []tracing.Label{model}, Fraction: 0.25},
	},
		sharesOf(request(3, "tenant", "a"), request(1), request(math.NaN(), "tenant", "b"), request(-1)))
	assert.Equal(t, []tracing.Share{{Labels: of("a"), Fraction: 0.5}, {Labels: of("b"), Fraction: 0.5}},
		sharesOf(request(0, "tenant", "a"), request(0, "tenant", "b")))
	assert.Equal(t, []tracing.Share{{Labels: of("first"), Fraction: 1}}, sharesOf())
}

// byTenant returns each tenant's fraction of a batch.
func byTenant(batch context.Context) map[string]float64 {
	fractions := map[string]float64{}
	for _, share := range origin.OfCaller(batch, 0).Shares() {
		tenant := ""
		for _, l := range share.Labels {
			if l.Key == "tenant" {
				tenant = l.Value
			}
		}
		fractions[tenant] += share.Fraction
	}
	return fractions
}

func TestAnyFiniteWeightCounts(t *testing.T) {
	const most, least = math.MaxFloat64, math.SmallestNonzeroFloat64
	for _, c := range []struct{ a, b, want float64 }{
		{1e39, 1, 1}, {most, most, 2.0 / 3}, {most, 1, 1}, {least, 2 * least, 0.5}, {math.Inf(1), 1, 0},
	} {
		a, b := request(c.a, "tenant", "a"), request(c.b, "tenant", "b")
		got := byTenant(ended(t, a, a, b))
		assert.InDelta(t, c.want, got["a"], 1e-8, c)
		assert.InDelta(t, 1-c.want, got["b"], 1e-8, c)
		assert.Contains(t, got, "b", c)
	}
}

func TestABatchCanBeARequest(t *testing.T) {
	as := func(weight float64, batch context.Context) region.Request {
		return region.Request{Labels: region.LabelsOf(batch), Weight: weight}
	}
	first := ended(t, request(7, "tenant", "a"), request(7, "tenant", "b"), request(0, "tenant", "none"))
	second := ended(t, as(1, first), request(1, "tenant", "c"))
	assert.Equal(t, map[string]float64{"a": 0.25, "b": 0.25, "c": 0.5}, byTenant(second))
	assert.Equal(t, map[string]float64{"a": 0.125, "b": 0.125, "c": 0.25, "d": 0.5},
		byTenant(ended(t, as(0, second), request(0, "tenant", "d"))), "three stages, with equal parts")
	assert.Equal(t, map[string]float64{"c": 1}, byTenant(ended(t, as(0, first), request(1, "tenant", "c"))))
	assert.Equal(t, map[string]float64{"": 1}, byTenant(ended(t, as(1, ended(t)))))

	added := pprof.WithLabels(first, pprof.Labels("tenant", "added"))
	assert.Equal(t, map[string]float64{"added": 0.5, "c": 0.5},
		byTenant(ended(t, as(1, added), request(1, "tenant", "c"))), "a label that was added within the first")

	outer := pprof.WithLabels(t.Context(), pprof.Labels("tenant", "outer"))
	region.DoBatch(outer, []region.Request{as(1, first)}, func(ctx context.Context) {
		runBatches(t, 70)
		assert.Equal(t, map[string]float64{"a": 0.5, "b": 0.5}, byTenant(ctx), "once the first is forgotten")
		assert.Zero(t, flagsOf(ctx))
	})
	assert.EqualValues(t, origin.NestedMissing, flagsOf(ended(t, as(1, first))))
}

func TestBatchesOfBatchesAreBounded(t *testing.T) {
	batch := ended(t, request(1, "tenant", "a"))
	for range 64 {
		last := region.Request{Labels: region.LabelsOf(batch)}
		batch = ended(t, last, last)
	}
	assert.EqualValues(t, origin.NestedMissing, flagsOf(batch))
}

func TestOldBatchesAreForgotten(t *testing.T) {
	old := ended(t, request(1))
	runBatches(t, 70)
	recent := ended(t, request(1))
	assert.EqualValues(t, origin.BatchForgotten, flagsOf(old))
	assert.Zero(t, flagsOf(recent))
}

func TestTheRegionsOfABatchShareItsList(t *testing.T) {
	batch := ended(t, request(1, "tenant", "a"))
	listIn := func(name string) (list *byte) {
		region.Do(batch, name, func(ctx context.Context) {
			list = unsafe.StringData(origin.OfCaller(ctx, 0).Labels[0].Value)
		})
		return list
	}
	assert.Same(t, listIn("first"), listIn("second"))
}
