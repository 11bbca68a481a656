//go:build cupti && linux && cgo

package cupti

import (
	"strings"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend"
)

func loadLegacy() (*legacyLibrary, error) {
	// CUPTI 13 has the functions but refuses them all, so it comes last.
	cupti, err := loadCatalogueLibrary(func(path string) bool { return !strings.Contains(path, "libcupti.so.13") })
	if err != nil {
		if cupti, err = loadCatalogueLibrary(nil); err != nil {
			return nil, err
		}
	}
	c := loadCalls(cupti)
	r, err := (&library{cupti: cupti, calls: c}).describe()
	if err != nil {
		return nil, err
	}
	l := &legacyLibrary{legacyCalls: c, view: r.view}
	if l.noDriver = theBackend.Open(backend.Reservation{}); l.noDriver == nil {
		l.driver, _, l.noDriver = theBackend.opened()
	}
	return l, nil
}

func (l *library) deviceHandle(ordinal int) (int32, error) {
	get := l.driver.Proc("cuDeviceGet")
	if get == 0 {
		return 0, unavailable("%s is not the NVIDIA driver: it lacks cuDeviceGet", l.driver.Path)
	}
	var device int32
	if code := uint32(get.Call(uintptr(unsafe.Pointer(&device)), uintptr(ordinal))); code != 0 {
		return 0, unavailable("cuDeviceGet(%d): %s: choose a device that `gpuprof list devices` shows",
			ordinal, l.driverError(code))
	}
	return device, nil
}

func (l *library) currentContext() (Context, error) {
	get := l.driver.Proc("cuCtxGetCurrent")
	if get == 0 {
		return 0, unavailable("%s is not the NVIDIA driver: it lacks cuCtxGetCurrent", l.driver.Path)
	}
	var context Context
	if code := uint32(get.Call(uintptr(unsafe.Pointer(&context)))); code != 0 {
		return 0, unavailable("cuCtxGetCurrent: %s: check nvidia-smi", l.driverError(code))
	}
	if context == 0 {
		return 0, unavailable("this thread has no CUDA context: call runtime.LockOSThread, then make one current")
	}
	return context, nil
}
