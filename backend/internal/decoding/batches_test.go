package decoding

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

// noticeOf returns the one notice about a launch in a batch of one request, which has these labels.
func noticeOf(t *testing.T, labels ...string) string {
	k := Common{Origins: Origins{Local: true}}
	request := region.Request{Labels: region.LabelsOf(pprof.WithLabels(t.Context(), pprof.Labels(labels...)))}
	region.DoBatch(t.Context(), []region.Request{request}, func(ctx context.Context) {
		k.Origin(origin.Append(nil, nil, func(visit func(key, value string) bool) { pprof.ForLabels(ctx, visit) }), "")
	})
	require.Len(t, k.Stats().Notices, 1)
	return k.Stats().Notices[0]
}

func TestALongLabelIsNotBlamedOnTheBatch(t *testing.T) {
	assert.Contains(t, noticeOf(t, "title", strings.Repeat("中", 500)), "a request's labels have room for 4 KiB")
}

func TestAForgottenBatchWithinABatchHasANotice(t *testing.T) {
	assert.Contains(t, noticeOf(t, tracing.BatchKey, "0"), "lack the requests of other batches")
}
