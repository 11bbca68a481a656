package profiler

import (
	"context"

	"github.com/gpuprof/gpuprof/internal/capture/region"
)

// Do calls f in a region with the given name. GPU work that f launches, or that
// goroutines started by f do, has the region in its Origin, even if the recording
// starts later. The region is also a range on the timeline, and
// a region in Go's execution trace while that is running.
//
// Do is pprof.Do with one label, gpuprof_region, whose value is the names of the
// open regions joined by semicolons. As there, regions nest through ctx, so pass
// on the one that f is given. It needs no backend and no locked thread.
func Do(ctx context.Context, name string, f func(context.Context)) { region.Do(ctx, name, f) }
