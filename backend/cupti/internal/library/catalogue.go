//go:build cupti && linux && cgo

package library

import (
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// symbolSince132 tells the releases that cannot be called without a driver.
// Asking them for their version would already overflow the stack.
const symbolSince132 = "cuptiActivityEnable_v2"

// LoadCatalogue returns a CUPTI that can be asked what it knows, with or without a GPU.
// With a GPU, that is the one of Load, because two copies would fight over the driver.
// Without, it is the first of the usual search that needs no driver. If prefer is not nil,
// those whose path it accepts come first.
func LoadCatalogue(prefer func(path string) bool) (*Library, error) {
	if l, err := Load(); err == nil {
		return l, nil
	}
	search := Search(int(tables.ABI.Latest().Release.Version / 10000))
	found, err := search.FindIn(driverless{loader.Self, prefer})
	if err != nil && prefer != nil {
		found, err = search.FindIn(driverless{loader.Self, nil})
	}
	if err != nil {
		return nil, NotFound(err)
	}
	l := &Library{CUPTI: found}
	if err := l.identify(); err != nil {
		return nil, err
	}
	return l, nil
}

// driverless is this process, but it refuses the libraries that need a driver or that accept rejects.
type driverless struct {
	loader.Process
	accept func(path string) bool
}

func (p driverless) Load(name string, onlyIfLoaded bool) (*loader.Library, error) {
	// A library is never unloaded, so one whose path is known is checked before it is loaded.
	isPath := strings.Contains(name, "/")
	if isPath {
		if err := p.checkPath(name); err != nil {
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
		if err := p.checkPath(library.Path); err != nil {
			return nil, err
		}
	}
	return library, nil
}

func (p driverless) checkPath(path string) error {
	if p.accept != nil && !p.accept(path) {
		return fmt.Errorf("%s lacks this catalogue", path)
	}
	return nil
}
