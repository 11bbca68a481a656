package origin_test

import (
	"context"
	"math"
	"runtime/pprof"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestWhoseLabelsABatchHas(t *testing.T) {
	request := func(weight float64, labels ...string) region.Request {
		ctx := pprof.WithLabels(t.Context(), pprof.Labels(labels...))
		return region.Request{Labels: region.LabelsOf(ctx), Weight: weight}
	}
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

func TestOldBatchesAreForgotten(t *testing.T) {
	var number string
	region.DoBatch(t.Context(), make([]region.Request, 1), func(ctx context.Context) {
		number, _ = pprof.Label(ctx, tracing.BatchKey)
	})
	flags := func() uint16 {
		_, flags := origin.Labelled([]tracing.Label{{Key: tracing.BatchKey, Value: number}}, true)
		return flags
	}
	assert.Zero(t, flags())
	for range 70 {
		region.DoBatch(t.Context(), make([]region.Request, 1000), func(context.Context) {})
	}
	assert.EqualValues(t, origin.BatchForgotten, flags())
}
