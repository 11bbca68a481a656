package analysis

import (
	"cmp"

	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// NoRegion names the row of the kernels that were launched outside all regions.
const NoRegion = "(no region)"

// regionRows finds the rows of region paths without joining names for each kernel.
type regionRows struct {
	// depth is how many of a path's outermost regions count.
	depth int
	paths memo.Cache[tracing.Origin, string]
	rows  map[[2]string]*Row // by the paths of the call and of the capture
	room  room
}

func (r *regionRows) path(o *tracing.Origin) string {
	if o == nil {
		return ""
	}
	path, ok := r.paths.Get(memo.One(o))
	if !ok {
		path = names.Path(o.Regions)
		r.paths.Put(memo.One(o), path)
	}
	return path
}

func (r *regionRows) row(rows *rowSet, e *tracing.Event) *Row {
	key := [2]string{r.path(e.Origin), r.path(e.Capture)}
	row := r.rows[key]
	if row == nil {
		regions := names.Regions(e)
		row = rows.named(cmp.Or(names.Path(regions[:min(len(regions), r.depth)]), NoRegion))
		if r.rows == nil || !r.room.take(len(key[0])+len(key[1])) {
			r.rows, r.room = map[[2]string]*Row{}, room{}
		}
		r.rows[key] = row
	}
	return row
}
