//go:build !(rocm && linux && cgo)

package collector

import (
	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

var errNotBuilt = capture.Errorf(backend.ErrNoBackend,
	"rocprof: not in this program: build it for Linux with cgo and -tags rocm")

func (*rocprofBackend) Open(backend.Reservation) error                  { return errNotBuilt }
func (*rocprofBackend) Devices() ([]tracing.Device, error)              { return nil, errNotBuilt }
func (*rocprofBackend) Collector() capture.Collector                    { return nil }
func (*rocprofBackend) Injector() capture.Injector                      { return nil }
func (*rocprofBackend) Counters(int) ([]tracing.Counter, error)         { return nil, errNotBuilt }
func (*rocprofBackend) ChipCounters(string) ([]tracing.Counter, error)  { return nil, errNotBuilt }
func (*rocprofBackend) Passes(int, []string) (int, error)               { return 0, errNotBuilt }
func (*rocprofBackend) StallReasons(int) ([]tracing.StallReason, error) { return nil, errNotBuilt }
