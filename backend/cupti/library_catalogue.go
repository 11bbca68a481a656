//go:build cupti && linux && cgo

package cupti

import (
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// symbolSince132 tells the releases that cannot be called without a driver.
// Asking them for their version would already overflow the stack.
const symbolSince132 = "cuptiActivityEnable_v2"

// loadCatalogueLibrary returns a CUPTI that can be asked what it knows, with or
// without a GPU. With one, that is the backend's own, whatever accept would say:
// two copies fight over the driver. Without, it is the first that the usual search
// finds, that needs no driver and that accept, unless nil, agrees to.
func loadCatalogueLibrary(accept func(path string) bool) (*loader.Library, error) {
	if theBackend.Open(backend.Reservation{}) == nil {
		l, _, err := theBackend.opened()
		if err != nil {
			return nil, err
		}
		return l.cupti, nil
	}
	newestMajor := int(tables.ABI.Latest().Release.Version / 10000)
	cupti, err := search(newestMajor).FindIn(driverless{loader.Self, accept})
	if err != nil {
		return nil, notFound(err)
	}
	return cupti, nil
}

// driverless is this process, less the libraries that are of no use in it.
type driverless struct {
	loader.Process
	accept func(path string) bool
}

func (p driverless) Load(name string, onlyIfLoaded bool) (*loader.Library, error) {
	// A library is never unloaded, so one whose path is known is judged first.
	isPath := strings.Contains(name, "/")
	if isPath {
		if err := p.judge(name); err != nil {
			return nil, err
		}
	}
	library, err := p.Process.Load(name, onlyIfLoaded)
	switch {
	case err != nil:
		return nil, err
	case library.Proc(symbolSince132) != 0:
		return nil, fmt.Errorf("%s is CUPTI 13.2 or later, which needs a driver and a GPU, "+
			"so use an earlier release here", library.Path)
	case !isPath:
		if err := p.judge(library.Path); err != nil {
			return nil, err
		}
	}
	return library, nil
}

func (p driverless) judge(path string) error {
	if p.accept != nil && !p.accept(path) {
		return fmt.Errorf("%s lacks this catalogue", path)
	}
	return nil
}
