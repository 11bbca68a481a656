//go:build rocm && linux && cgo

package library

import (
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/internal/capture"
)

// OpenEarly is the remedy for an SDK that can no longer be configured.
const OpenEarly = "call profiler.Open early in main, before HIP starts, " +
	"with Options that name all that later recordings need"

// Unavailable returns an error that wraps backend.ErrUnavailable.
func Unavailable(format string, args ...any) error {
	return capture.Errorf(backend.ErrUnavailable, "rocprof: "+format, args...)
}

// InvalidCounters returns an error about a list of counters, which wraps backend.ErrInvalidConfig.
func InvalidCounters(format string, args ...any) error {
	return capture.Errorf(backend.ErrInvalidConfig, "rocprof: counters: "+format, args...)
}

// SDKError explains why the collector's named call failed.
func SDKError(function string, status rocprof.Status) error {
	class, remedy := backend.ErrUnavailable, "check that the SDK suits the driver and the device"
	switch status {
	case rocprof.StatusErrorConfigurationLocked:
		class, remedy = backend.ErrLocked, "another profiler has configured the SDK, or "+OpenEarly
	case rocprof.StatusErrorContextConflict:
		class, remedy = backend.ErrBusy, "another profiler is using the service: stop it first"
		if function == "await earlier kernels" {
			return capture.Errorf(class,
				"rocprof: kernels from an earlier recording have not reported, "+
					"and would block counted or traced ones: start again when they have ended")
		}
	case rocprof.StatusErrorPermissionDenied:
		class, remedy = backend.ErrPermission,
			"run as a member of the groups render and video, and for sampled counters with CAP_PERFMON"
	case rocprof.StatusErrorNotImplemented, rocprof.StatusErrorNotAvailable,
		rocprof.StatusErrorAgentArchNotSupported, rocprof.StatusErrorKindNotFound:
		class, remedy = backend.ErrUnsupported, "this SDK or device lacks it: leave it out"
	}
	if strings.Contains(function, "pc_sampling") {
		switch {
		case status == rocprof.StatusErrorNotImplemented:
			remedy = "unset " + BetaVariable + ", or set it to 1"
		case status == rocprof.StatusErrorIncompatibleKernel:
			class = backend.ErrUnsupported
			remedy = "the amdgpu driver is too old for PC sampling on this device: update it"
		case status == rocprof.StatusErrorServiceAlreadyConfigured,
			status == rocprof.StatusErrorNotAvailable && strings.Contains(function, "configure_"):
			class = backend.ErrBusy
			remedy = "another profiler or a debugger has the device's PC sampling: stop it first"
		case status == rocprof.StatusErrorNotAvailable:
			remedy = "this device or runtime has no PC sampling, or a debugger is attached: leave it out"
		}
	}
	return capture.Errorf(class, "rocprof: %s: %v: %s", function, status, remedy)
}
