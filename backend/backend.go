// Package backend defines what gpuprof needs from a GPU vendor, and the errors
// that all vendors share. Programs that profile use package profiler.
package backend

import (
	"errors"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// Backend is one vendor's tracing library within this process. It is safe for
// concurrent use. Only this module implements it, so it can gain methods.
type Backend interface {
	// Open loads the vendor's libraries and prepares for what is reserved, if
	// anything. It may be called again.
	Open(Reservation) error
	// Info has only its Vendor and Gaps until Open has succeeded.
	Info() Info
	// Domains describes the loaded library, or before Open the newest release
	// that gpuprof knows. It needs no library and no build tag.
	Domains() []tracing.DomainInfo
	// Devices needs Open.
	Devices() ([]tracing.Device, error)
	// Counters lists what the device of that ordinal can count, and Passes is how often
	// it runs a kernel to collect some. Both need Open.
	Counters(device int) ([]tracing.Counter, error)
	Passes(device int, names []string) (int, error)
	// StallReasons lists what PC sampling tells apart on a device. It needs Open.
	StallReasons(device int) ([]tracing.StallReason, error)
	// ChipCounters is Counters for a chip such as "GH100" or "gfx942". It needs the
	// vendor's library, but no GPU and no Open.
	ChipCounters(chip string) ([]tracing.Counter, error)

	// These three are for this module. Their types are internal, and no promise
	// covers them. Collector and Injector are nil in a program built without the backend.
	Collector() capture.Collector
	NewDecoder() capture.Decoder
	Injector() capture.Injector

	capture.Sealed
}

// Reservation is what later recordings will want.
type Reservation struct {
	// Domains selects what either delivery may ask for.
	Domains tracing.Filter
	// Hardware has the settings of profiler.Options for counters, PC sampling and thread trace.
	capture.Hardware
}

// Info describes a backend.
type Info struct {
	// Vendor is the prefix of the backend's native domains.
	Vendor tracing.Vendor
	// Library is the path of the tracing library, and Version its release.
	Library, Version string
	// Driver is the version of the vendor's API that the driver offers, if it tells.
	Driver string
	// Gaps lists the neutral domains for which this vendor has no records.
	Gaps []tracing.Domain
	// Notices are sentences for the user about this set-up.
	Notices []string
}

// An error from a backend wraps one of these, and its text names the call, the
// vendor's code and the remedy.
var (
	// ErrNoBackend means that the program was built without the backend.
	ErrNoBackend = errors.New("no GPU backend in this build")
	// ErrUnavailable means that there is no usable driver, library or device.
	ErrUnavailable = errors.New("GPU profiling is unavailable")
	// ErrUnsupported means that this vendor, release or device lacks a feature.
	ErrUnsupported = errors.New("not supported")
	// ErrPermission means that the driver denies the feature to this user.
	ErrPermission = errors.New("permission denied")
	// ErrBusy means that another profiler has the library, or that the recording cannot
	// share it with one that is running.
	ErrBusy = capture.ErrBusy
	// ErrLocked means that the vendor's library can no longer be configured.
	ErrLocked = errors.New("the configuration is locked")
	// ErrInvalidConfig means that the settings are wrong in themselves.
	ErrInvalidConfig = errors.New("invalid configuration")
)
