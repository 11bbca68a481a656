//go:build rocm && linux && cgo

package profiler

import "github.com/gpuprof/gpuprof/backend/rocprof"

func init() { backends = append(backends, rocprof.Backend()) }
