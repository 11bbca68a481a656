//go:build cupti && linux && cgo

package profiler

import "github.com/gpuprof/gpuprof/backend/cupti"

func init() { backends = append(backends, cupti.Backend()) }
