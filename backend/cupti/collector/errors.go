//go:build cupti && linux && cgo

package collector

import (
	"fmt"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/decoder"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/internal/capture"
)

var errThreadTrace = library.Unsupported("NVIDIA GPUs have no thread trace: PC sampling is their nearest equivalent")

var errOverlap = library.Unsupported("start: %s", decoder.OverlapAdvice)

// startError explains why the collector's named call failed. kindID is that of
// the kind that it was enabling, or zero.
func startError(r *release.Release, function string, result cupti.Result, kindID uint32) error {
	if function == "trace overlapping graphs" {
		return errOverlap
	}
	for _, k := range r.Kinds {
		if k.ID == kindID {
			function += fmt.Sprintf("(%s)", k.Native)
		}
	}
	class := backend.ErrUnavailable
	remedy := fmt.Sprintf("check that CUPTI %s suits the driver and the device", r.Name())
	switch result {
	case cupti.ErrorMultipleSubscribersNotSupported:
		class = backend.ErrBusy
		remedy = "another profiler or debugger has this process, perhaps gpuprof record: stop it first"
	case cupti.ErrorInsufficientPrivileges, cupti.ErrorVirtualizedDeviceInsufficientPrivileges:
		class, remedy = backend.ErrPermission, "run as root or allow profiling in the driver"
	case cupti.ErrorOutOfMemory:
		remedy = "free some memory, or raise the process's limits"
	default:
		if kindID != 0 {
			class = backend.ErrUnsupported
			remedy = "this library or device does not offer it, or not with the other domains: " +
				"leave it out of the filter"
		}
	}
	return capture.Errorf(class, "cupti: %s: %v: %s", function, result, remedy)
}
