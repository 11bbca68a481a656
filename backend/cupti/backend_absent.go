//go:build !(cupti && linux && cgo)

package cupti

import (
	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

var errNotBuilt = capture.Errorf(backend.ErrNoBackend,
	"cupti: not in this program: build it for Linux with cgo and -tags cupti")

func (*cuptiBackend) Open(backend.Reservation) error                  { return errNotBuilt }
func (*cuptiBackend) Devices() ([]tracing.Device, error)              { return nil, errNotBuilt }
func (*cuptiBackend) Start(capture.Request) (capture.Session, error)  { return nil, errNotBuilt }
func (*cuptiBackend) Injector() capture.Injector                      { return nil }
func (*cuptiBackend) Counters(int) ([]tracing.Counter, error)         { return nil, errNotBuilt }
func (*cuptiBackend) ChipCounters(string) ([]tracing.Counter, error)  { return nil, errNotBuilt }
func (*cuptiBackend) Passes(int, []string) (int, error)               { return 0, errNotBuilt }
func (*cuptiBackend) StallReasons(int) ([]tracing.StallReason, error) { return nil, errNotBuilt }
