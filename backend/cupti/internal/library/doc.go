// package library finds and loads NVIDIA's driver and CUPTI, once for the process.
package library

import (
	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
)

// ErrNotBuilt is what a program gets that was built without the backend.
var ErrNotBuilt = capture.Errorf(backend.ErrNoBackend,
	"cupti: not in this program: build it for Linux with cgo and -tags cupti")
