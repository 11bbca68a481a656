//go:build cupti && linux && cgo

package collector

import (
	"github.com/gpuprof/gpuprof/backend/cupti/metrics"
	"github.com/gpuprof/gpuprof/tracing"
)

func (b *cuptiBackend) Counters(device int) ([]tracing.Counter, error) {
	if _, err := b.opened(); err != nil {
		return nil, err
	}
	return metrics.Counters(device)
}

func (b *cuptiBackend) Passes(device int, names []string) (int, error) {
	if _, err := b.opened(); err != nil {
		return 0, err
	}
	return metrics.Passes(device, names)
}

func (b *cuptiBackend) StallReasons(device int) ([]tracing.StallReason, error) {
	if _, err := b.opened(); err != nil {
		return nil, err
	}
	return metrics.StallReasons(device)
}

func (*cuptiBackend) ChipCounters(chip string) ([]tracing.Counter, error) {
	return metrics.ChipCounters(chip)
}
