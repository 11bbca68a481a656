package cupti

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// These and the plan types are those of collector.h.
const (
	planDomains   = 8
	planCallbacks = 2048
	planKinds     = 128
	planStrings   = 4
	planOwned     = 2
	shortFields   = 24
	planMetrics   = 512
	planNames     = 32 << 10
	planReasons   = 8 << 10

	doRecord       = 1 << 0
	doNotify       = 1 << 1
	doRecordLaunch = 1 << 2
	doNotifyLaunch = 1 << 3
	doWatch        = 1 << 4
	hasSymbol      = 1 << 5
	doMarker       = 1 << 6
	doName         = 1 << 7
	doGuard        = 1 << 8
	doOverlap      = 1 << 9
	waits          = 1 << 11
	launchesGraph  = 1 << 12
	doUnload       = 1 << 21
	doNode         = 1 << 31

	inspectModule        = 1 << 13
	inspectChange        = 1 << 13
	inspectUnifiedMemory = 2 << 13
	inspectFlags         = 3 << 13
	inspectFlagsInStruct = 4 << 13
	inspectKernelNode    = 5 << 13
	inspectNode          = 6 << 13
	inspectNodeV2        = 7 << 13

	perThreadStream = 1 << 10
	streamFirst     = 1 << 28
	streamSecond    = 2 << 28
	streamInLaunch  = 3 << 28
	streamInConfig  = 4 << 28
)

type planKind struct {
	on, dump, apart, staysOn bool
	owned                    [planOwned]uint16
	strings                  [planStrings]uint16
	form                     shortForm //nolint:unused // as metricsPlan
}

//nolint:unused // as metricsPlan
type shortForm struct {
	size, count uint16
	fields      [shortFields]shortField
}

//nolint:unused // as metricsPlan
type shortField struct {
	id, size uint8
	offset   uint16
}

//nolint:unused // only a build with the collector fills it in
type metricsPlan struct {
	period                  uint64
	count, launches, choose uint32
	emptyCache              uint32
	usualKind, replayKind   ActivityKind
	names                   [planNames]byte
}

//nolint:unused // as metricsPlan
type pcPlan struct {
	hardwareBuffer, scratchBuffer       uint64
	period, perDrain, serialize, stride uint32
	reasons                             [planReasons]byte
}

// plan is what the collector is told to do.
type plan struct {
	callbacks                       [planDomains][planCallbacks]uint32
	kinds                           [planKinds]planKind
	guarded, fragile                uint32
	stacks, regions                 uint32
	prompt, short, hasUnifiedMemory uint32      //nolint:unused // as metricsPlan
	metrics                         metricsPlan //nolint:unused // likewise
	pcs                             pcPlan      //nolint:unused // likewise
}

// These describe objects, and would otherwise miss those older than the recording.
var kindsToDump = []string{"device", "context", "stream", "nvlink", "pcie"}

// A later release cannot be trusted to keep the start of these records.
var kindsThatShift = []string{"nvlink"}

// clientFrees has, by kind, the pointers whose memory is the client's to free.
var clientFrees = map[string]struct {
	since   uint32
	members []string
}{
	"overhead": {0, []string{"overheadData"}},
	"device":   {version131, []string{"name"}},
	"nvlink":   {version132, []string{"portDev0", "portDev1"}},
}

func (r *release) resolve(f tracing.Filter) (tracing.Selection, error) {
	s, err := f.Resolve(tracing.CUDA, r.domains())
	if err != nil {
		return s, capture.Errorf(backend.ErrInvalidConfig, "cupti: %w", err)
	}
	return s, nil
}

func (r *release) plan(trace, calls tracing.Selection, stacks bool) (*plan, error) {
	for _, info := range r.domains() {
		if !info.Callback && slices.Contains(calls.Domains(), info.Domain) {
			return nil, capture.Errorf(backend.ErrUnsupported,
				"cupti: %s has no synchronous callbacks: select it for the buffered events", info.Domain)
		}
	}
	p := &plan{stacks: when(stacks, 1)}
	recorded, notified := map[tracing.Domain]bool{}, map[tracing.Domain]bool{}
	for _, k := range r.kinds {
		if k.launched && k.selectedBy(calls) {
			notified[k.domain] = true
		}
		if !k.selectedBy(trace) {
			continue
		}
		if k.domain == tracing.Marker {
			r.planMarkers(p, k, trace)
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
			p.callbacks[domain][id] |= when(c.launches == tracing.Kernel, hasSymbol) | when(record, doRecord) |
				when(notify, doNotify) |
				when(c.launchesAny(recorded), doRecordLaunch) | when(c.launchesAny(notified), doNotifyLaunch)
		}
	}
	// The collector's fence, the sign of a captured launch, and CUPTI's death.
	p.callbacks[CallbackDomainDriverAPI][DriverCallbackCuDriverGetVersion] |= doWatch
	p.callbacks[CallbackDomainResource][ResourceCallbackGraphNodeCreated] |= when(len(recorded) > 0, doWatch)
	p.callbacks[CallbackDomainState][StateCallbackFatalError] |= when(len(r.callbacks[CallbackDomainState]) > 0,
		doWatch)
	if len(recorded) > 0 {
		r.planHistory(p)
	}
	r.planDriverCalls(p, recorded[tracing.Kernel])
	p.guarded = when(len(recorded) > 0, 1)
	p.fragile = when(r.isFragile(), p.guarded)
	return p, nil
}

// inspections has what collector_inspect.c reads of a function, by its name with its version.
var inspections = map[string]uint32{
	"cuMemAllocManaged":                 inspectUnifiedMemory,
	"cuLibraryGetManaged":               inspectUnifiedMemory,
	"cuGraphInstantiateWithFlags":       inspectFlags,
	"cuGraphInstantiateWithParams":      inspectFlagsInStruct,
	"cuGraphInstantiateWithParams_ptsz": inspectFlagsInStruct,
	"cuGraphAddKernelNode":              inspectKernelNode,
	"cuGraphAddKernelNode_v2":           inspectKernelNode,
	"cuGraphAddNode":                    inspectNode,
	"cuGraphAddNode_v2":                 inspectNodeV2,
}

// nodeSetters can put another kernel into a node.
var nodeSetters = []tracing.Operation{
	"cuGraphKernelNodeSetParams", "cuGraphExecKernelNodeSetParams", "cuGraphNodeSetParams", "cuGraphExecNodeSetParams",
}

// planHistory marks the callbacks that tell what later work depends on: how graphs are made,
// and which modules come and go.
func (r *release) planHistory(p *plan) {
	for _, id := range []ResourceCallbackID{
		ResourceCallbackGraphNodeCreated, ResourceCallbackGraphNodeCloned, ResourceCallbackGraphNodeUpdated,
		ResourceCallbackGraphDestroyStarting,
	} {
		p.callbacks[CallbackDomainResource][id] |= when(r.lookup(uint8(CallbackDomainResource), uint16(id)) != nil,
			doNode)
	}
	p.callbacks[CallbackDomainResource][ResourceCallbackModuleLoaded] |= inspectModule
	p.callbacks[CallbackDomainResource][ResourceCallbackModuleUnloadStarting] |= doUnload
	p.callbacks[CallbackDomainResource][ResourceCallbackContextDestroyStarting] |= doUnload
	tellsUpdates := r.lookup(uint8(CallbackDomainResource), uint16(ResourceCallbackGraphNodeUpdated)) != nil
	for id, c := range r.callbacks[CallbackDomainDriverAPI] {
		changes := slices.Contains(nodeSetters, c.native.Operation) ||
			c.native.Operation == "cuGraphExecUpdate" && !tellsUpdates
		p.callbacks[CallbackDomainDriverAPI][id] |= inspections[c.function] | when(changes, inspectChange)
	}
}

// planMarkers marks NVTX's functions for collector_markers.c, which stands in for CUPTI's kind.
func (r *release) planMarkers(p *plan, k *kind, trace tracing.Selection) {
	p.regions = when(k.selects(trace, tracing.Range), 1)
	for id, c := range r.callbacks[CallbackDomainNVTX] {
		p.callbacks[CallbackDomainNVTX][id] |= when(c.neutral.Domain != "" && k.selects(trace, c.neutral.Operation),
			doMarker)
	}
}

// streamArguments says where the driver's functions take their stream.
var streamArguments = map[tracing.Operation]uint32{
	"cuLaunchKernel": streamInLaunch, "cuLaunchCooperativeKernel": streamInLaunch, "cuLaunchKernelEx": streamInConfig,
	"cuGraphLaunch": streamSecond, "cuStreamSynchronize": streamFirst,
}

// isFragile reports whether the release needs collector_overlap.c.
func (r *release) isFragile() bool { return r.version >= version129 && r.version < version13 }

// planDriverCalls describes the launches, and marks them for the guards. They are marked
// even for a recording that needs no guard, in case an earlier one's is still there.
func (r *release) planDriverCalls(p *plan, kernels bool) {
	for id, c := range r.callbacks[CallbackDomainDriverAPI] {
		name := c.native.Operation
		kernel, graph := c.launches == tracing.Kernel, c.launches == tracing.Graph
		wait := name == "cuStreamSynchronize" || name == "cuCtxSynchronize"
		details := streamArguments[name] | when(c.perThreadStream, perThreadStream) |
			when(graph, launchesGraph) | when(wait, waits)

		// Before 13.0, disabling a kind is safe only beside none of these.
		guard := kernel || graph ||
			r.version < version13 && (c.launches != "" || strings.HasPrefix(string(name), "cuGraph"))
		overlap := r.isFragile() && (kernel || graph || wait)
		p.callbacks[CallbackDomainDriverAPI][id] |= details | when(guard, doGuard) | when(overlap, doOverlap) |
			when(kernel && kernels, doName)
	}
}

func (r *release) planKind(k *kind) (planKind, error) {
	var reason string
	switch {
	case r.version < version132 && k.name == "graph_trace":
		reason = fmt.Sprintf("before 13.2, CUPTI can crash the program with it, and this is %s", r.name())
	case r.view.Newer && slices.Contains(kindsThatShift, k.name):
		reason = fmt.Sprintf("its layout in CUPTI %s is unknown: update gpuprof, or regenerate its tables", r.name())
	}
	if reason != "" {
		return planKind{}, capture.Errorf(backend.ErrUnsupported, "cupti: record %s: %s", k.native, reason)
	}
	p := planKind{
		on: true, dump: slices.Contains(kindsToDump, k.name),
		staysOn: r.version < version13 && k.launched && !k.onRequest,
	}
	p.apart = k.unlaunched
	for i, f := range k.stringMembers() {
		p.strings[i] = uint16(f.Offset)
	}
	if owned := clientFrees[k.name]; r.view.Release.Version >= owned.since {
		for i, member := range owned.members {
			f, _ := k.layout.Field(member)
			p.owned[i] = uint16(f.Offset)
		}
	}
	return p, nil
}

func when(condition bool, bits uint32) uint32 {
	if condition {
		return bits
	}
	return 0
}
