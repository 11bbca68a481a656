package html

import (
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
)

// MarkUnrecorded takes from a closed recording the times that were not recorded, which must not show
// as idle.
func (t *Timeline) MarkUnrecorded(r *analysis.Recording) {
	for key, g := range t.groups {
		if key.gpu && key.hasDevice {
			g.unrecorded = r.UnrecordedOn(key.process, key.device)
		} else {
			g.unrecorded = r.Unrecorded(key.process)
		}
	}
}

// binsOf returns the runs of bins whose middles lie in the spans, counted from the first bin.
func (t *Timeline) binsOf(spans coverage.Spans) (runs [][2]int64) {
	g := t.grid
	nearestEdge := func(moment int64) int64 {
		edge := (clampTime(moment-t.header.Start) + g.width()/2) >> g.shift
		return min(max(edge, g.first()), g.last()+1) - g.first()
	}
	for _, s := range spans {
		first, end := nearestEdge(s.Start), nearestEdge(s.End)
		switch {
		case first == end:
		case len(runs) > 0 && runs[len(runs)-1][1] == first:
			runs[len(runs)-1][1] = end
		default:
			runs = append(runs, [2]int64{first, end})
		}
	}
	return runs
}
