//go:build cupti && linux && cgo

package cupti

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/tracing"
)

// loaded is set with the backend's release, under its lock.
var loaded *library

func (b *cuptiBackend) Open(reserve backend.Reservation) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if loaded == nil {
		l, err := load()
		if err != nil {
			return err
		}
		r, err := l.describe()
		if err != nil {
			return err
		}
		if err := l.attach(); err != nil {
			return err
		}
		loaded, b.release = l, r
		b.info.Library, b.info.Version, b.info.Notices = l.cupti.Path, r.name(), append(r.notices(),
			origin.Notices()...)
		b.info.Driver = cudaName(l.driverVersion)
	}
	if len(reserve.ThreadTrace) > 0 {
		return errThreadTrace
	}
	s, err := b.release.resolve(reserve.Domains)
	if err != nil {
		return err
	}
	b.connectNVTX(s)
	var notSetUp error // unless captures are to be watched, the first recording can try again
	if len(s.Domains()) > 0 {
		notSetUp = loaded.setUp()
	}
	if cubins := reserve.PCSampling != nil; reserve.Captures && !theWatcher.on || cubins && !theWatcher.cubins {
		if notSetUp != nil {
			return notSetUp
		}
		return theWatcher.start(b.release, loaded.ring, cubins)
	}
	return nil
}

func (r *release) notices() []string {
	if !r.view.Newer {
		return nil
	}
	return []string{fmt.Sprintf("CUPTI %s is newer than this build's tables, and is read as %s: "+
		"update gpuprof, or regenerate them, to see what it adds.",
		r.name(), r.view.Release.Name)}
}

var nvtxDomains = []tracing.Domain{tracing.Marker, native("marker"), native("nvtx")}

const nvtxVariable = "NVTX_INJECTION64_PATH"

func needsNVTX(s tracing.Selection) bool {
	return slices.ContainsFunc(s.Domains(), func(d tracing.Domain) bool { return slices.Contains(nvtxDomains, d) })
}

// connectNVTX tells NVTX where its calls go, if s needs them. Each library that
// uses NVTX reads the variable once, at its first NVTX call.
func (b *cuptiBackend) connectNVTX(s tracing.Selection) {
	if !needsNVTX(s) {
		return
	}
	notice := "NVTX markers are not recorded: this program was linked so that it does not export " +
		"InitializeInjectionNvtx2."
	if ours, found := nvtxPath(); found {
		theirs := loader.DefaultEnv(nvtxVariable, ours)
		if theirs == ours {
			return
		}
		notice = fmt.Sprintf("NVTX markers are not recorded: %s names another library, %s.", nvtxVariable, theirs)
	}
	if !slices.Contains(b.info.Notices, notice) {
		b.info.Notices = append(b.info.Notices, notice)
	}
}

// opened returns what Open has loaded.
func (b *cuptiBackend) opened() (*library, *release, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if loaded == nil {
		return nil, nil, unavailable("the backend is not open: call Open first")
	}
	return loaded, b.release, nil
}

func (b *cuptiBackend) Devices() ([]tracing.Device, error) {
	l, _, err := b.opened()
	if err != nil {
		return nil, err
	}
	var count int32
	if getCount := l.driver.Proc("cuDeviceGetCount"); getCount != 0 {
		if code := uint32(getCount.Call(uintptr(unsafe.Pointer(&count)))); code != 0 {
			return nil, unavailable("cuDeviceGetCount: %s", l.driverError(code))
		}
	}
	devices := make([]tracing.Device, count)
	for ordinal := range devices {
		if devices[ordinal], err = l.device(ordinal); err != nil {
			return nil, err
		}
	}
	return devices, nil
}
