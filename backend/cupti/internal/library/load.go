//go:build cupti && linux && cgo

package library

import (
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

var process struct {
	sync.Mutex
	library *Library
}

// Load returns the process's one CUPTI, which it loads at first use. A failure is not remembered.
func Load() (l *Library, err error) {
	process.Lock()
	defer process.Unlock()
	if process.library == nil {
		process.library, err = load()
	}
	return process.library, err
}

// load starts with the driver, because libcupti 13.2 overflows its stack on any
// call in a process that has none.
func load() (l *Library, err error) {
	l = new(Library)
	if l.Driver, err = loader.Open(DriverName); err != nil {
		return nil, Unavailable("load the NVIDIA driver from the dynamic loader's path: %v: "+
			"install it, or give the container a GPU", err)
	}
	if err := l.CallDriver("cuInit", 0); err != nil {
		return nil, err
	}
	if err := l.CallDriver("cuDriverGetVersion", uintptr(unsafe.Pointer(&l.DriverVersion))); err != nil {
		return nil, err
	}
	if l.CUPTI, err = Search(int(l.DriverVersion / 1000)).Find(); err != nil {
		return nil, NotFound(err)
	}
	if err := l.identify(); err != nil {
		return nil, err
	}
	return l, nil
}

// identify asks CUPTI for its version.
func (l *Library) identify() (err error) {
	getVersion := l.CUPTI.Proc("cuptiGetVersion")
	if getVersion == 0 {
		return Unavailable("%s is not CUPTI: it has no cuptiGetVersion", l.CUPTI.Path)
	}
	if result := uint32(getVersion.Call(uintptr(unsafe.Pointer(&l.Version)))); result != 0 {
		return Unavailable("cuptiGetVersion in %s: %s", l.CUPTI.Path, resultName(result))
	}
	l.View, err = ViewOf(l.CUPTI.Path, l.Version)
	return err
}

// resultName stands in for cupti.Result's String, since that package imports this one.
func resultName(result uint32) string {
	for _, e := range tables.ABI.Latest().Enum("CUptiResult") {
		if e.Value == int64(result) {
			return e.Name
		}
	}
	return fmt.Sprintf("CUptiResult(%d)", result)
}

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
