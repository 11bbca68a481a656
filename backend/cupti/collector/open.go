//go:build cupti && linux && cgo

package collector

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

// local is the CUPTI of this process, with the collector attached.
type local struct {
	*library.Library
	ring           *spool.Ring
	initialization initialization
}

// loaded is set with the backend's release, under its lock.
var loaded *local

func (b *cuptiBackend) Open(reserve backend.Reservation) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if loaded == nil {
		found, err := library.Load()
		if err != nil {
			return err
		}
		l := &local{Library: found}
		r := release.OfLibrary(l.View, l.Version, func(domain cupti.CallbackDomain, id uint32) string {
			return l.CallbackName(uint32(domain), id)
		})
		if err := l.attach(); err != nil {
			return err
		}
		loaded, b.release = l, r
		b.info.Library, b.info.Version = l.CUPTI.Path, r.Name()
		b.info.Notices = append(releaseNotices(r), origin.Notices()...)
		b.info.Driver = library.CUDAName(l.DriverVersion)
	}
	if len(reserve.ThreadTrace) > 0 {
		return errThreadTrace
	}
	s, err := b.release.Resolve(reserve.Domains)
	if err != nil {
		return err
	}
	b.connectNVTX(s)
	if len(s.Domains()) > 0 {
		_ = loaded.setUp() // the first recording tries again, and reports a failure
	}
	return nil
}

func releaseNotices(r *release.Release) []string {
	if !r.View.Newer {
		return nil
	}
	return []string{fmt.Sprintf("CUPTI %s is newer than this build's tables, and is read as %s: "+
		"update gpuprof, or regenerate them, to see what it adds.",
		r.Name(), r.View.Release.Name)}
}

var nvtxDomains = []tracing.Domain{tracing.Marker, release.Native("marker"), release.Native("nvtx")}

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
func (b *cuptiBackend) opened() (*local, *release.Release, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if loaded == nil {
		return nil, nil, library.Unavailable("the backend is not open: call Open first")
	}
	return loaded, b.release, nil
}

func (b *cuptiBackend) Devices() ([]tracing.Device, error) {
	l, _, err := b.opened()
	if err != nil {
		return nil, err
	}
	var count int32
	if getCount := l.Driver.Proc("cuDeviceGetCount"); getCount != 0 {
		if code := uint32(getCount.Call(uintptr(unsafe.Pointer(&count)))); code != 0 {
			return nil, library.Unavailable("cuDeviceGetCount: %s", l.DriverError(code))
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

func (l *local) planner(r *release.Release) *planner {
	program, _ := os.Executable() // a process without a name is still recorded
	return &planner{
		release:          r,
		driverVersion:    l.DriverVersion,
		program:          filepath.Base(program),
		hasUnifiedMemory: l.hasUnifiedMemory,
	}
}
