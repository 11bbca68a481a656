package cupti

import (
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// These and the two plan types are those of collector.h.
const (
	planDomains   = 8
	planCallbacks = 2048
	planKinds     = 128
	planStrings   = 4

	doRecord       = 1 << 0
	doNotify       = 1 << 1
	doRecordLaunch = 1 << 2
	doNotifyLaunch = 1 << 3
	doWatch        = 1 << 4

	textSymbol           = 1 << 5
	textArgument         = 2 << 5
	textAttributes       = 3 << 5
	textDomainAttributes = 4 << 5
)

type planKind struct {
	on, staysOn bool
	owned       uint16
	strings     [planStrings]uint16
}

// plan is what the collector is told to do.
type plan struct {
	callbacks [planDomains][planCallbacks]uint8
	kinds     [planKinds]planKind
}

// Before 13.0, disabling a kind that times GPU work waits for the GPU while it
// holds a lock that every launch needs, and on 12.8 and 12.9 it deadlocks with
// a graph launch. So there the usual kinds stay on for good, with no buffers
// between recordings, and those that would change later recordings are refused.
var (
	kindsThatStayOn = []string{"concurrent_kernel", "memcpy", "memcpy2", "memset"}
	kindsThatNeed13 = []string{"kernel", "cdp_kernel", "graph_trace"}
)

// A later release cannot be trusted to keep the start of these records.
var kindsThatShift = []string{"nvlink"}

func (r *release) resolve(f tracing.Filter) (tracing.Selection, error) {
	s, err := f.Resolve(tracing.CUDA, r.domains())
	if err != nil {
		return s, capture.Errorf(backend.ErrInvalidConfig, "cupti: %w", err)
	}
	return s, nil
}

func (r *release) plan(trace, calls tracing.Selection) (*plan, error) {
	for _, info := range r.domains() {
		if !info.Callback && slices.Contains(calls.Domains(), info.Domain) {
			return nil, capture.Errorf(backend.ErrUnsupported, "cupti: %s has no synchronous callbacks: select it for the buffered events", info.Domain)
		}
	}
	p := new(plan)
	recorded, notified := map[tracing.Domain]bool{}, map[tracing.Domain]bool{}
	for _, k := range r.kinds {
		if k.launched && k.selectedBy(calls) {
			notified[k.domain] = true
		}
		if !k.selectedBy(trace) {
			continue
		}
		var err error
		if p.kinds[k.id], err = r.planKind(k); err != nil {
			return nil, err
		}
		if k.launched {
			recorded[k.domain] = true
		}
	}

	for domain, callbacks := range r.callbacks {
		for id := range callbacks {
			c := &callbacks[id]
			_, record := c.selectedBy(trace, true)
			_, notify := c.selectedBy(calls, false)
			p.callbacks[domain][id] = c.text | when(record, doRecord) | when(notify, doNotify) |
				when(c.launchesAny(recorded), doRecordLaunch) | when(c.launchesAny(notified), doNotifyLaunch)
		}
	}
	// The collector's fence, the sign of a captured launch, and CUPTI's death.
	p.callbacks[CallbackDomainDriverAPI][DriverCallbackCuDriverGetVersion] |= doWatch
	p.callbacks[CallbackDomainResource][ResourceCallbackGraphNodeCreated] |= when(len(recorded) > 0, doWatch)
	p.callbacks[CallbackDomainState][StateCallbackFatalError] |= when(len(r.callbacks[CallbackDomainState]) > 0, doWatch)
	return p, nil
}

func (r *release) planKind(k *kind) (planKind, error) {
	var reason string
	switch {
	case r.version < version13 && slices.Contains(kindsThatNeed13, k.name):
		reason = fmt.Sprintf("CUPTI %s cannot switch it off safely: use 13.0 or later", r.name())
	case r.view.Newer && slices.Contains(kindsThatShift, k.name):
		reason = fmt.Sprintf("its layout in CUPTI %s is unknown: update gpuprof, or regenerate its tables", r.name())
	}
	if reason != "" {
		return planKind{}, capture.Errorf(backend.ErrUnsupported, "cupti: record %s: %s", k.native, reason)
	}
	p := planKind{on: true, staysOn: r.version < version13 && slices.Contains(kindsThatStayOn, k.name)}
	for i, f := range k.stringMembers() {
		p.strings[i] = uint16(f.Offset)
	}
	if f, ok := k.layout.Field("overheadData"); ok {
		p.owned = uint16(f.Offset)
	}
	return p, nil
}

func when(condition bool, bits uint8) uint8 {
	if condition {
		return bits
	}
	return 0
}
