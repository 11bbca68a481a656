package analysis_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/render"
)

func reportFrom(t *testing.T, by analysis.By, origins ...*tracing.Origin) (r *analysis.Report, table string) {
	var batch tracing.Batch
	for _, o := range origins {
		e := kernel("k", 1, 0, 10)
		e.Origin = o
		batch.Events = append(batch.Events, e, tracing.Event{Domain: tracing.Copy, End: 5, Origin: o})
	}
	b := analysis.NewBuilder(by, "")
	add(t, b, batch, tracing.Stats{})
	var text strings.Builder
	require.NoError(t, render.ReportTable(&text, b.Report(), 0))
	return b.Report(), text.String()
}

func TestWorkWithNoOriginIsListedByThread(t *testing.T) {
	loader := &tracing.Origin{Thread: tracing.Thread{ID: 7, Name: "load\x1b"}}
	inRegion := &tracing.Origin{Regions: []string{"step"}}

	r, table := reportFrom(t, analysis.ByRegion, loader, loader, nil)
	assert.Equal(t, []analysis.Row{{Name: "(no region)", Count: 3, Total: 30, Min: 10, Max: 10}}, sums(r.Rows))
	assert.Equal(t, []analysis.ThreadWork{{
		Name: "thread load\x1b, id 7", ThreadID: 7, ThreadName: "load\x1b",
		Total: 30, Kernels: 2, KernelTime: 20, Copies: 2,
	}}, r.NoOrigin)
	assert.Regexp(t, `NO ORIGIN.*\n30 ns +2 +2 +0  thread load\\x1b, id 7\n`, table)

	_, table = reportFrom(t, analysis.ByKernel, loader, inRegion)
	assert.Contains(t, table, "NO ORIGIN")
	_, table = reportFrom(t, analysis.ByKernel, loader)
	assert.NotContains(t, table, "NO ORIGIN", "the program has no origins at all")
}

func TestManyThreadsKeepTheirTotal(t *testing.T) {
	var origins []*tracing.Origin
	for id := range uint32(1200) {
		origins = append(origins, &tracing.Origin{Thread: tracing.Thread{ID: id + 1}})
	}
	r, table := reportFrom(t, analysis.ByRegion, origins...)
	require.Len(t, r.NoOrigin, 1001)
	assert.Equal(t, "(other threads)", r.NoOrigin[0].Name)
	assert.EqualValues(t, 200, r.NoOrigin[0].Kernels)
	assert.Regexp(t, ` 992 +992 +0  \(992 more`, table)
}
