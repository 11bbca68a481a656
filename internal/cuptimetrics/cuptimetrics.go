// Package cuptimetrics gives this module's commands NVIDIA's catalogue in CUPTI's
// own terms, which backend/cupti does not export.
package cuptimetrics

import (
	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// Metric is a base metric: its Name has no suffix such as ".sum".
type Metric struct {
	tracing.Counter
	// Type is "counter", "ratio" or "throughput".
	Type string
}

var source func(device int) ([]Metric, error)

// Register is for backend/cupti to call as the program starts.
func Register(of func(device int) ([]Metric, error)) { source = of }

// Of opens the NVIDIA backend, and lists the base metrics of the device of that
// ordinal by name. The program must import backend/cupti.
func Of(device int) ([]Metric, error) {
	if source == nil {
		return nil, capture.Errorf(backend.ErrNoBackend,
			"cupti: not in this program: build it for Linux with cgo and -tags cupti")
	}
	return source(device)
}
