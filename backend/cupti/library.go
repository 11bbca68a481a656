//go:build cupti && linux && cgo

package cupti

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
)

const (
	driverName       = "libcuda.so.1"
	overrideVariable = "GPUPROF_CUPTI_LIBRARY"
	oldestMajor      = 12
)

// library is the loaded driver and CUPTI.
type library struct {
	driver, cupti *loader.Library
	driverVersion int32 // 1000 times the major number, plus 10 times the minor
	calls         *calls
	ring          *spool.Ring
	setting       setting
}

func unavailable(format string, args ...any) error {
	return capture.Errorf(backend.ErrUnavailable, "cupti: "+format, args...)
}

// load starts with the driver, because libcupti 13.2 overflows its stack on any
// call in a process that has none.
func load() (l *library, err error) {
	l = new(library)
	if l.driver, err = loader.Open(driverName); err != nil {
		return nil, unavailable("load the NVIDIA driver from the dynamic loader's path: %v: "+
			"install it, or give the container a GPU", err)
	}
	initialise, getVersion := l.driver.Proc("cuInit"), l.driver.Proc("cuDriverGetVersion")
	if initialise == 0 || getVersion == 0 {
		return nil, unavailable("%s is not the NVIDIA driver: it lacks cuInit or cuDriverGetVersion", l.driver.Path)
	}
	if code := uint32(initialise.Call(0)); code != 0 {
		return nil, unavailable("cuInit in %s: %s: check nvidia-smi and CUDA_VISIBLE_DEVICES",
			l.driver.Path, l.driverError(code))
	}
	if code := uint32(getVersion.Call(uintptr(unsafe.Pointer(&l.driverVersion)))); code != 0 {
		return nil, unavailable("cuDriverGetVersion in %s: %s", l.driver.Path, l.driverError(code))
	}

	if l.cupti, err = search(int(l.driverVersion / 1000)).Find(); err != nil {
		return nil, notFound(err)
	}
	l.calls = loadCalls(l.cupti)
	return l, nil
}

func notFound(err error) error {
	return unavailable("%v: install CUPTI (it comes with the CUDA toolkit, "+
		"conda's cuda-cupti and pip's nvidia-cuda-cupti), or name it in %s",
		err, overrideVariable)
}

// A driver serves CUPTI of its own major version and of earlier ones.
func search(driverMajor int) loader.Search {
	s := loader.Search{Override: overrideVariable}
	for major := max(driverMajor, oldestMajor); major >= oldestMajor; major-- {
		s.Names = append(s.Names, fmt.Sprintf("libcupti.so.%d", major))
	}
	toolkit := func(roots ...string) (folders []string) {
		for _, root := range roots {
			folders = append(folders, root+"/lib64", root+"/extras/CUPTI/lib64", root+"/targets/*/lib")
		}
		return folders
	}
	s.Before = toolkit("$CUDA_HOME", "$CUDA_PATH")
	s.After = append(toolkit("/usr/local/cuda", "/opt/cuda"), "$CONDA_PREFIX/lib")
	for _, prefix := range []string{"$VIRTUAL_ENV", "$CONDA_PREFIX", "$HOME/.local", "/usr/local"} {
		s.After = append(s.After, prefix+"/lib/python3*/*-packages/nvidia/cu*/lib")
	}
	return s
}

// cudaName spells a driver's version as the release of CUDA that it is for.
func cudaName(driverVersion int32) string {
	return fmt.Sprintf("%d.%d", driverVersion/1000, driverVersion%1000/10)
}

func (l *library) driverError(code uint32) string {
	var name uintptr
	if getName := l.driver.Proc("cuGetErrorName"); getName != 0 {
		getName.Call(uintptr(code), uintptr(unsafe.Pointer(&name)))
	}
	if name == 0 {
		return fmt.Sprintf("CUDA error %d", code)
	}
	return loader.String(name)
}

// driverDevice returns the driver's CUdevice.
func (l *library) driverDevice(ordinal int) (device int32, err error) {
	const invalidDevice = 101
	get, code := l.driver.Proc("cuDeviceGet"), uint32(invalidDevice)
	if get == 0 {
		return 0, unavailable("%s is not the NVIDIA driver: it lacks cuDeviceGet", l.driver.Path)
	}
	if int(int32(ordinal)) == ordinal {
		code = uint32(get.Call(uintptr(unsafe.Pointer(&device)), uintptr(ordinal)))
	}
	switch code {
	case 0:
		return device, nil
	case invalidDevice:
		return 0, capture.Errorf(backend.ErrInvalidConfig,
			"cupti: there is no device %d: see 'gpuprof list devices'", ordinal)
	}
	return 0, unavailable("cuDeviceGet for device %d: %s", ordinal, l.driverError(code))
}

// describe asks the library what it is.
func (l *library) describe() (*release, error) {
	var version uint32
	if result := l.calls.getVersion(&version); result == resultMissing {
		return nil, unavailable("%s is not CUPTI: it has no cuptiGetVersion", l.cupti.Path)
	} else if result != Success {
		return nil, unavailable("cuptiGetVersion in %s: %v", l.cupti.Path, result)
	}
	return describeLibrary(l.cupti.Path, version, func(domain CallbackDomain, id uint32) string {
		var name *byte
		if l.calls.getCallbackName(domain, id, &name) != Success {
			return ""
		}
		return unix.BytePtrToString(name)
	})
}

// describeLibrary asks for the names of API functions if the tables may lack some:
// one of those may launch kernels.
func describeLibrary(path string, version uint32, name func(CallbackDomain, uint32) string) (*release, error) {
	view, err := viewOf(version)
	if err != nil {
		return nil, unavailable("%s: %v: name a newer one in %s", path, err, overrideVariable)
	}
	r := describe(view, version, nil)
	if view.Exact {
		return r, nil
	}
	var extra []extraCallback
	for _, domain := range []CallbackDomain{CallbackDomainDriverAPI, CallbackDomainRuntimeAPI} {
		for id := uint32(1); id < planCallbacks; id++ {
			text := name(domain, id)
			if text == "" {
				continue
			}
			known := r.lookup(uint8(domain), uint16(id))
			if known == nil || string(known.native.Operation) != versionSuffix.ReplaceAllString(text, "") {
				extra = append(extra, extraCallback{domain, id, text})
			}
		}
	}
	return describe(view, version, extra), nil
}
