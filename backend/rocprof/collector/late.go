//go:build rocm && linux && cgo

package collector

import (
	"slices"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
)

func tooLate(what string) error {
	return capture.Errorf(backend.ErrLocked, "rocprof: HIP or HSA has started already, and %s: %s",
		what, library.OpenEarly)
}

// checkLate is for configuring the SDK after HSA has started. The SDK would accept any plan. But it does not name
// the kernels that are loaded by then, and nothing tells whether it sees the queues that exist.
func (p *planner) checkLate(plan *wire.Plan) error {
	if !p.CanJoinLate() {
		return tooLate("its work cannot be traced")
	}
	if !needsOnlyCalls(p.Release, plan) {
		return tooLate("only calls and markers can be traced now")
	}
	return nil
}

// needsOnlyCalls reports whether all that a plan traces comes through the runtimes' tables of functions.
func needsOnlyCalls(r *release.Release, p *wire.Plan) bool {
	if p.ThreadTrace || p.Counters || p.PCSampling || slices.Contains(p.Buffered[:], true) {
		return false
	}
	for _, k := range r.Kinds {
		hasTable := k.IsAPI() && k.Name != "ompt" // OpenMP looks for its tool only as it starts
		if !k.Buffered && !hasTable && slices.ContainsFunc(p.Operations[k.ID][:], needsCallback) {
			return false
		}
	}
	return true
}
