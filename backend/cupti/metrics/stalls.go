package metrics

import (
	"errors"
	"slices"
	"strings"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

// knownReasons is by device, and needs hostLock.
var knownReasons = map[int][]tracing.StallReason{}

// StallReasons lists what PC sampling tells apart on a device. To find out, it enables sampling in the
// device's primary context for a moment, so the first call for a device fails during a recording.
func StallReasons(ordinal int) (reasons []tracing.StallReason, err error) {
	l, err := library.Load()
	if err != nil {
		return nil, err
	}
	hostLock.Lock()
	defer hostLock.Unlock()
	if known, ok := knownReasons[ordinal]; ok {
		return slices.Clone(known), nil
	}
	if !library.Busy.CompareAndSwap(false, true) {
		return nil, capture.Errorf(backend.ErrBusy,
			"cupti: list stall reasons: this process is recording: ask before it starts")
	}
	defer library.Busy.Store(false)
	device, err := l.DriverDevice(ordinal)
	if err != nil {
		return nil, err
	}
	var context uintptr
	if err := l.CallDriver("cuDevicePrimaryCtxRetain", uintptr(unsafe.Pointer(&context)), uintptr(device)); err != nil {
		return nil, err
	}
	defer l.Driver.Proc("cuDevicePrimaryCtxRelease_v2").Call(uintptr(device))

	h := hostAPI{l}
	err = h.call("cuptiPCSamplingEnable", h.pcParams("Enable", context))
	if err != nil {
		return nil, err
	}
	reasons, err = h.stallReasons(context)
	if err = errors.Join(err, h.call("cuptiPCSamplingDisable", h.pcParams("Disable", context))); err != nil {
		return nil, err
	}
	knownReasons[ordinal] = reasons
	return slices.Clone(reasons), nil
}

func (h hostAPI) pcParams(function string, context uintptr) *library.Params {
	return h.Params("CUpti_PCSampling"+function+"Params").SetNumber("ctx", uint64(context))
}

func (h hostAPI) stallReasons(context uintptr) (reasons []tracing.StallReason, err error) {
	const most, nameSize = 256, 128
	p, count := h.pcParams("GetNumStallReasons", context), new(uint64)
	p.SetNumber("numStallReasons", p.Address(unsafe.Pointer(count)))
	if err := h.call("cuptiPCSamplingGetNumStallReasons", p); err != nil {
		return nil, err
	}
	names, addresses := make([][nameSize]byte, min(*count, most)), make([]uint64, most)
	p = h.pcParams("GetStallReasons", context)
	for i := range names {
		addresses[i] = p.Address(unsafe.Pointer(&names[i]))
	}
	p.SetNumber("numStallReasons", uint64(len(names))).SetBytes("stallReasonIndex", make([]byte, 4*most))
	p.SetNumber("stallReasons", p.Address(unsafe.Pointer(&addresses[0])))
	if err := h.call("cuptiPCSamplingGetStallReasons", p); err != nil {
		return nil, err
	}
	for _, native := range names {
		if reason, ok := release.StallNamed(decoding.CString(native[:])); ok && !reason.NotIssued {
			reasons = append(reasons, tracing.StallReason{Name: reason.Name, Group: stalls.Group(reason.Name)})
		}
	}
	slices.SortFunc(reasons, func(a, b tracing.StallReason) int { return strings.Compare(a.Name, b.Name) })
	return reasons, nil
}
