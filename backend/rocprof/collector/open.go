//go:build rocm && linux && cgo

package collector

import (
	"os"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/tracing"
)

// The backend's lock guards these.
var (
	// loaded plans for this process, once Open has succeeded.
	loaded *planner
	// configureErr is why the SDK could not be configured. There is no second attempt.
	configureErr error
)

var errNotOpen = library.Unavailable("the backend is not open: call Open first")

func (b *rocprofBackend) Open(reserve backend.Reservation) error {
	b.Lock()
	defer b.Unlock()
	if loaded == nil {
		p, err := load()
		if err != nil {
			return err
		}
		loaded, b.ListDomains = p, p.Release.Domains
		b.About.Library, b.About.Version, b.Notices = p.SDK.Path, p.Name(), p.notices
	}
	request := capture.Request{Trace: reserve.Domains, Hardware: reserve.Hardware}
	if request.Trace.IsZero() && !request.UsesHardware() {
		return nil
	}
	_, err := b.prepare(request)
	return err
}

// load configures nothing.
func load() (*planner, error) {
	l, err := library.Load()
	if err != nil {
		return nil, err
	}
	l.Ask = askCollector
	program, _ := os.Executable() // a process without a name is still recorded
	p := &planner{Library: l, tryCounters: tryCounters, process: uint32(os.Getpid()), program: program}
	if err := l.Survey(p.process, func() error { return attach(l) }); err != nil {
		return nil, err
	}
	p.notices = append(origin.Notices(), l.Notices()...)
	return p, nil
}

// prepare plans a recording of this process, and configures the SDK for it if nothing has yet.
func (b *rocprofBackend) prepare(request capture.Request) (*recording, error) {
	r, err := loaded.plan(request)
	switch {
	case err != nil || loaded.reserved != nil:
		return r, err
	case configureErr != nil:
		return nil, configureErr
	}
	late := library.HSAHasStarted()
	if late {
		if err := loaded.checkLate(r.plan); err != nil {
			return nil, err
		}
	}
	loader.DefaultEnv(library.RegisterVariable, loaded.SDK.Path)
	configureErr = configureCollector(r.reservation(loaded.Release, false))
	if configureErr != nil {
		return nil, configureErr
	}
	connected := library.ConnectEarlyLibraries()
	if late && !connected {
		configureErr = tooLate("rocprofiler-register could not hand it to the SDK")
		return nil, configureErr
	}
	loaded.reserved = r
	if !connected {
		text := "This ROCm cannot connect a library that was used before Open: if ROCTx was, its markers are missing."
		notice := tracing.Notice{Code: tracing.NoticeNotRecorded, Text: text}
		loaded.notices, r.setup.Notices = append(loaded.notices, notice), append(r.setup.Notices, notice)
		b.Notices = loaded.notices
	}
	return r, nil
}

func (b *rocprofBackend) Devices() (devices []tracing.Device, err error) {
	b.Lock()
	defer b.Unlock()
	if loaded == nil {
		return nil, errNotOpen
	}
	for _, g := range loaded.GPUs {
		devices = append(devices, g.Device)
	}
	return devices, nil
}
