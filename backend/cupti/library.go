//go:build cupti && linux && cgo

package cupti

import (
	"strings"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
)

func openLibrary() (*eventAPI, error) {
	// CUPTI 13 has the functions but refuses them all, so it comes last.
	found, err := library.LoadCatalogue(func(path string) bool { return !strings.Contains(path, "libcupti.so.13") })
	if err != nil {
		return nil, err
	}
	l := &eventAPI{calls: loadCalls(found.CUPTI), view: found.View}
	withDriver, err := library.Load()
	l.driver, l.noDriver = driver{withDriver}, err
	return l, nil
}

type driver struct{ *library.Library }

func (l driver) deviceHandle(ordinal int) (int32, error) {
	get := l.Driver.Proc("cuDeviceGet")
	if get == 0 {
		return 0, library.Unavailable("%s is not the NVIDIA driver: it lacks cuDeviceGet", l.Driver.Path)
	}
	var device int32
	if code := uint32(get.Call(uintptr(unsafe.Pointer(&device)), uintptr(ordinal))); code != 0 {
		return 0, library.Unavailable("cuDeviceGet(%d): %s: choose a device that `gpuprof list devices` shows",
			ordinal, l.DriverError(code))
	}
	return device, nil
}

func (l driver) currentContext() (Context, error) {
	get := l.Driver.Proc("cuCtxGetCurrent")
	if get == 0 {
		return 0, library.Unavailable("%s is not the NVIDIA driver: it lacks cuCtxGetCurrent", l.Driver.Path)
	}
	var context Context
	if code := uint32(get.Call(uintptr(unsafe.Pointer(&context)))); code != 0 {
		return 0, library.Unavailable("cuCtxGetCurrent: %s: check nvidia-smi", l.DriverError(code))
	}
	if context == 0 {
		return 0, library.Unavailable("this thread has no CUDA context: call runtime.LockOSThread, " +
			"then make one current")
	}
	return context, nil
}
