//go:build cupti && linux && cgo

package profiler

import cuda "github.com/gpuprof/gpuprof/backend/cupti/collector"

func init() { backends = append(backends, cuda.Backend()) }
