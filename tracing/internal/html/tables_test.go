package html

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

func TestWorkWithNoOriginHasATable(t *testing.T) {
	b := analysis.New(tracing.Header{}, byKernel)
	require.NoError(t, b.Write(&tracing.Batch{Events: []tracing.Event{
		{Domain: tracing.Kernel, End: 9, Origin: &tracing.Origin{Regions: []string{"serve"}}},
		{Domain: tracing.Copy, End: 5, Origin: &tracing.Origin{Thread: tracing.Thread{ID: 4, Name: "loader"}}},
	}}))
	b.Close(tracing.Stats{})
	all := tables(b.Report(), new(display.Names))
	i := slices.IndexFunc(all, func(t *table) bool { return t.ID == "no-origin" })
	require.GreaterOrEqual(t, i, 0)
	want := []any{"thread loader, id 4", time.Duration(5), uint64(0), uint64(1), uint64(0)}
	assert.Equal(t, []row{{Cells: want}}, all[i].Rows)
}
