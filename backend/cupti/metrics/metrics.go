// Package metrics is the catalogue of what NVIDIA's GPUs can count, as CUPTI lists it.
//
// Its functions load CUPTI at first use, and are safe for concurrent use. They need
// Linux, cgo and the build tag cupti. A device is named by its ordinal.
package metrics

import "github.com/gpuprof/gpuprof/tracing"

// Metric is a base metric: its Name has no suffix such as ".sum".
type Metric struct {
	tracing.Counter
	// Type is "counter", "ratio" or "throughput".
	Type string
}
