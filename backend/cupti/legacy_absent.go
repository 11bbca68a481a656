//go:build !(cupti && linux && cgo)

package cupti

import "github.com/gpuprof/gpuprof/backend/cupti/internal/library"

// What calls_gen.go declares under the build tag.
type (
	cuContext              uintptr
	eventGroup             uintptr
	kernelReplayUpdateFunc uintptr
)

func loadLegacy() (*legacyLibrary, error) { return nil, library.ErrNotBuilt }

func (*legacyLibrary) subscribeReplay(bool) error { return library.ErrNotBuilt }
