//go:build !(cupti && linux && cgo)

package collector

import (
	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

var errNotBuilt = library.ErrNotBuilt

func (*cuptiBackend) Open(backend.Reservation) error                  { return errNotBuilt }
func (*cuptiBackend) Devices() ([]tracing.Device, error)              { return nil, errNotBuilt }
func (*cuptiBackend) Collector() capture.Collector                    { return nil }
func (*cuptiBackend) Injector() capture.Injector                      { return nil }
func (*cuptiBackend) Counters(int) ([]tracing.Counter, error)         { return nil, errNotBuilt }
func (*cuptiBackend) ChipCounters(string) ([]tracing.Counter, error)  { return nil, errNotBuilt }
func (*cuptiBackend) Passes(int, []string) (int, error)               { return 0, errNotBuilt }
func (*cuptiBackend) StallReasons(int) ([]tracing.StallReason, error) { return nil, errNotBuilt }
