//go:build rocm && linux && cgo

package profiler

import rocm "github.com/gpuprof/gpuprof/backend/rocprof/collector"

func init() { backends = append(backends, rocm.Backend()) }
