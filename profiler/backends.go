package profiler

import "github.com/gpuprof/gpuprof/backend"

// backends holds those that the build tags bring in.
var backends []backend.Backend
