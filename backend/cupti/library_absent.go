//go:build !(cupti && linux && cgo)

package cupti

import "github.com/gpuprof/gpuprof/backend/cupti/internal/library"

func openLibrary() (*eventAPI, error) { return nil, library.ErrNotBuilt }

func (*eventAPI) subscribeReplay(bool) error { return library.ErrNotBuilt }
