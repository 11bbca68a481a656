//go:build cupti && linux && cgo

package cupti

import (
	"errors"
	"slices"
	"strings"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

// These are collector.h's.
const (
	doPCs      = 1 << 25
	doDrainPCs = 1 << 26
	doCubin    = 1 << 27
)

func (p *plan) keepCubins(keep bool) {
	for _, id := range []ResourceCallbackID{ResourceCallbackModuleLoaded, ResourceCallbackModuleUnloadStarting} {
		p.callbacks[CallbackDomainResource][id] |= when(keep, doCubin)
	}
}

func (r *release) planPCs(p *plan, settings *tracing.PCSampling) error {
	switch {
	case settings == nil:
		return nil
	case r.view.Newer: // the size of an array's element has changed before
		return capture.Errorf(backend.ErrUnsupported,
			"cupti: PC sampling: its layout in CUPTI %s is unknown: update gpuprof, or regenerate its tables", r.name())
	case settings.Method != "":
		return capture.Errorf(backend.ErrUnsupported,
			"cupti: PC sampling: the method %s is AMD's: leave it out", settings.Method)
	case !p.kinds[ActivityKindConcurrentKernel].on && !p.kinds[ActivityKindKernel].on:
		return capture.Errorf(backend.ErrInvalidConfig,
			"cupti: PC sampling needs the domain kernel among the traced events")
	}
	s := stalls.WithDefaults(*settings)
	element, _ := r.view.Struct("CUpti_PCSamplingPCData")
	p.pcs = pcPlan{
		hardwareBuffer: uint64(s.HardwareBuffer), scratchBuffer: uint64(s.ScratchBuffer),
		period: uint32(s.Period), perDrain: uint32(s.PCsPerDrain), serialize: when(s.Serialize, 1),
		stride: uint32(element.Size),
	}
	if len(s.StallReasons) > 0 {
		names := []string{"smsp__pcsamp_sample_count", "smsp__pcsamp_samples_data_dropped"}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(s.StallReasons))) {
			names = append(names, stallPrefix+name, stallPrefix+name+notIssuedSuffix)
		}
		copy(p.pcs.reasons[:planReasons-2], strings.Join(names, "\x00"))
	}
	p.keepCubins(true)
	p.callbacks[CallbackDomainResource][ResourceCallbackContextDestroyStarting] |= doPCs
	for id, call := range r.callbacks[CallbackDomainDriverAPI] {
		todo, drain := &p.callbacks[CallbackDomainDriverAPI][id], when(s.Serialize, doDrainPCs)
		switch name := string(call.native.Operation); {
		case name == "cuLaunchKernel" || name == "cuLaunchCooperativeKernel" || name == "cuLaunchKernelEx" ||
			call.launches == tracing.Graph:
			*todo |= doPCs | drain
		case strings.HasPrefix(name, "cuStreamBeginCapture"):
			*todo |= doPCs
		}
	}
	return nil
}

// checkPCs finds out what can be known before a recording, by the first device.
func (l *library) checkPCs(r *release, s *tracing.PCSampling) error {
	if s == nil {
		return nil
	}
	if l.calls.cuptiPmSamplingGetCounterAvailability != 0 {
		if err := l.withHostAPI(r, hostAPI.checkPermission); err != nil {
			return err
		}
	}
	if len(s.StallReasons) == 0 {
		return nil
	}
	offered, err := l.stallReasons(r, 0)
	if err != nil {
		return err
	}
	if err := stalls.CheckReasons(s.StallReasons, offered); err != nil {
		return capture.Errorf(backend.ErrInvalidConfig, "cupti: %w", err)
	}
	return nil
}

func (b *cuptiBackend) StallReasons(device int) ([]tracing.StallReason, error) {
	l, r, err := b.opened()
	if err != nil {
		return nil, err
	}
	return l.stallReasons(r, device)
}

// knownReasons is by device, and needs hostLock.
var knownReasons = map[int][]tracing.StallReason{}

// stallReasons enables sampling in the device's primary context for a moment.
func (l *library) stallReasons(r *release, ordinal int) (reasons []tracing.StallReason, err error) {
	hostLock.Lock()
	defer hostLock.Unlock()
	if known, ok := knownReasons[ordinal]; ok {
		return slices.Clone(known), nil
	}
	if !busy.CompareAndSwap(false, true) {
		return nil, capture.Errorf(backend.ErrBusy,
			"cupti: list stall reasons: this process is recording: ask before it starts")
	}
	defer busy.Store(false)
	device, err := l.driverDevice(ordinal)
	if err != nil {
		return nil, err
	}
	var context uintptr
	if code := uint32(l.driver.Proc("cuDevicePrimaryCtxRetain").Call(uintptr(unsafe.Pointer(&context)),
		uintptr(device))); code != 0 {
		return nil, unavailable("cuDevicePrimaryCtxRetain for device %d: %s", ordinal, l.driverError(code))
	}
	defer l.driver.Proc("cuDevicePrimaryCtxRelease_v2").Call(uintptr(device))

	h := hostAPI{l, r}
	err = h.check("cuptiPCSamplingEnable", h.pcParams("Enable", context).pass(l.calls.pcSamplingEnable))
	if err != nil {
		return nil, err
	}
	reasons, err = h.stallReasons(context)
	if err = errors.Join(err, h.check("cuptiPCSamplingDisable",
		h.pcParams("Disable", context).pass(l.calls.pcSamplingDisable))); err != nil {
		return nil, err
	}
	knownReasons[ordinal] = reasons
	return slices.Clone(reasons), nil
}

func (h hostAPI) pcParams(function string, context uintptr) *paramBlock {
	return newParamBlock(h.release.view, "CUpti_PCSampling"+function+"Params").setNumber("ctx", uint64(context))
}

func (h hostAPI) stallReasons(context uintptr) (reasons []tracing.StallReason, err error) {
	const most, nameSize = 256, 128
	p, count := h.pcParams("GetNumStallReasons", context), new(uint64)
	p.setNumber("numStallReasons", p.address(unsafe.Pointer(count)))
	if err := h.check("cuptiPCSamplingGetNumStallReasons", p.pass(h.calls.pcSamplingGetNumStallReasons)); err != nil {
		return nil, err
	}
	names, addresses := make([][nameSize]byte, min(*count, most)), make([]uint64, most)
	p = h.pcParams("GetStallReasons", context)
	for i := range names {
		addresses[i] = p.address(unsafe.Pointer(&names[i]))
	}
	p.setNumber("numStallReasons", uint64(len(names))).setBytes("stallReasonIndex", make([]byte, 4*most))
	p.setNumber("stallReasons", p.address(unsafe.Pointer(&addresses[0])))
	if err := h.check("cuptiPCSamplingGetStallReasons", p.pass(h.calls.pcSamplingGetStallReasons)); err != nil {
		return nil, err
	}
	for _, native := range names {
		if reason, ok := stallNamed(decoding.CString(native[:])); ok && !reason.notIssued {
			reasons = append(reasons, tracing.StallReason{Name: reason.name, Group: stalls.Group(reason.name)})
		}
	}
	slices.SortFunc(reasons, func(a, b tracing.StallReason) int { return strings.Compare(a.Name, b.Name) })
	return reasons, nil
}
