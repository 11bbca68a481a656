//go:build cupti && linux && cgo

package cupti

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// These are collector.h's.
const (
	doCount       = 1 << 20
	beginsCapture = 1 << 22
	endsCapture   = 1 << 23
	doSample      = 1 << 24
)

var dramWrites = regexp.MustCompile(`^dram.*write`)

func isTransfer(d tracing.Domain) bool { return d == tracing.Copy || d == tracing.Memset }

// checkCounters finds out all that can be known before a recording. It goes by the
// first device: another kind of GPU that lacks a counter fails as it is used.
func (l *library) checkCounters(r *release, request capture.Request) (c *counting, notices []string, err error) {
	names := request.Counters.Names
	c = &counting{Period: counters.Period(request.SampleCounters)}
	if len(names) > 0 {
		c.Period = 0
	} else if names = request.SampleCounters.Names; len(names) == 0 {
		return nil, nil, nil
	}
	var passes int
	if c.Set, passes, err = l.resolveCounters(r, 0, names, c.Period > 0); err != nil {
		return nil, nil, err
	}
	if size := len(strings.Join(c.Native, " ")); len(c.Native) > planMetrics || size >= planNames {
		return nil, nil, capture.Errorf(backend.ErrInvalidConfig,
			"cupti: the list stands for %d counters, which is too many: split it", len(c.Native))
	}
	if c.Period == 0 {
		runs := fmt.Sprintf("%d passes, so each chosen kernel runs %[1]d times", passes)
		if passes == 1 {
			runs = "1 pass"
		}
		notices = []string{"These counters need " + runs + "."}
		trace, _ := r.resolve(request.Trace) // the caller has checked it
		if slices.ContainsFunc(r.kinds, func(k *kind) bool { return isTransfer(k.domain) && k.selectedBy(trace) }) {
			notices = append(notices,
				"Copies and memsets are not traced while kernels are counted, as CUPTI can then crash the program.")
		}
		if passes > 1 && slices.ContainsFunc(c.Native, dramWrites.MatchString) {
			notices = append(notices,
				"Between passes CUPTI restores memory through the L2 cache, which adds up to that cache's size "+
					"to each kernel's DRAM writes. For a kernel's own, count them in a list that takes 1 pass.")
		}
	}
	return c, notices, l.withHostAPI(r, hostAPI.checkPermission)
}

// checkPermission asks which counters the device has free: that needs no context,
// but does need the hardware.
func (h hostAPI) checkPermission() error {
	const function = "cuptiPmSamplingGetCounterAvailability"
	p := newParamBlock(h.release.view, "CUpti_PmSampling_GetCounterAvailability_Params")
	result := p.pass(h.calls.pmSamplingGetCounterAvailability)
	if size := p.number("counterAvailabilityImageSize"); result == Success && size > 0 {
		result = p.setBytes("pCounterAvailabilityImage",
			make([]byte, size)).pass(h.calls.pmSamplingGetCounterAvailability)
	}
	if result == ErrorInsufficientPrivileges || result == ErrorVirtualizedDeviceInsufficientPrivileges {
		return h.check(function, result)
	}
	return nil // a device that cannot sample can still count kernels
}

// checkDriver refuses a driver under which even a bare client cannot count kernels: CUPTI 12
// finds no ranges, and 13.2 shuts itself down if it has ever traced kernels.
func (r *release) checkDriver(c *counting, driverVersion int32) error {
	unsuited := r.version < version13 && driverVersion >= 13000 ||
		r.version/100 == version132/100 && driverVersion < 13020
	if c == nil || c.Period > 0 || !unsuited {
		return nil
	}
	return capture.Errorf(backend.ErrUnsupported,
		"cupti: CUPTI %s cannot count single kernels under a driver for CUDA %s: "+
			"name the CUPTI of the driver's release in %s, or sample the counters",
		r.name(), cudaName(driverVersion), overrideVariable)
}

func (r *release) planCounters(p *plan, c *counting, k tracing.KernelCounters) error {
	if c == nil {
		return nil
	}
	if !p.kinds[ActivityKindConcurrentKernel].on && !p.kinds[ActivityKindKernel].on {
		return capture.Errorf(backend.ErrInvalidConfig,
			"cupti: counters need the domain kernel among the traced events")
	}
	p.metrics = metricsPlan{
		period: uint64(c.Period), count: uint32(len(c.Native)), launches: uint32(min(k.Launches, math.MaxUint32)),
		choose: when(k.Kernel != "", 1),
	}
	p.metrics.emptyCache = when(slices.ContainsFunc(c.Native,
		func(name string) bool { return strings.HasPrefix(name, "dram") }), 1)
	copy(p.metrics.names[:], strings.Join(c.Native, "\x00"))
	for id, call := range r.callbacks[CallbackDomainDriverAPI] {
		todo := &p.callbacks[CallbackDomainDriverAPI][id]
		if c.Period > 0 {
			*todo |= when(call.launches != "", doSample)
			continue
		}
		// Replay restores memory, so not even a copy may start meanwhile.
		*todo |= when(call.launches != "", doGuard)
		*todo &^= when(isTransfer(call.launches), doRecordLaunch)
		switch name := string(call.native.Operation); {
		case name == "cuLaunchKernel" || name == "cuLaunchCooperativeKernel" || name == "cuLaunchKernelEx":
			*todo |= doCount
		case strings.HasPrefix(name, "cuStreamBeginCapture"):
			*todo |= doGuard | beginsCapture
		case name == "cuStreamEndCapture":
			*todo |= endsCapture
		// Collector_cache.c makes these calls too.
		case name == "cuCtxSynchronize" || name == "cuMemAlloc" || name == "cuMemFree":
			*todo |= when(p.metrics.emptyCache != 0, doWatch)
		}
	}
	if c.Period == 0 {
		// A counted kernel that follows traced copies within the GPU corrupts CUPTI's heap.
		for _, k := range r.kinds {
			if isTransfer(k.domain) {
				p.kinds[k.id] = planKind{}
			}
		}
		p.callbacks[CallbackDomainResource][ResourceCallbackContextDestroyStarting] |= doCount
		if concurrent := p.kinds[ActivityKindConcurrentKernel]; concurrent.on {
			p.kinds[ActivityKindKernel] = concurrent
			p.metrics.usualKind, p.metrics.replayKind = ActivityKindConcurrentKernel, ActivityKindKernel
		}
	}
	return nil
}
