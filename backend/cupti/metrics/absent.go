//go:build !(cupti && linux && cgo)

package metrics

import "github.com/gpuprof/gpuprof/backend/cupti/internal/library"

// Base lists the base metrics of a device, by name.
func Base(device int) ([]Metric, error) { return nil, library.ErrNotBuilt }
