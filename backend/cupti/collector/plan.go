//go:build cupti && linux && cgo

package collector

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// A builder fills in a plan for one release of CUPTI.
type builder struct {
	*release.Release
	plan *wire.Plan
}

func newBuilder(r *release.Release) builder { return builder{r, new(wire.Plan)} }

func when(condition bool, bits uint32) uint32 {
	if condition {
		return bits
	}
	return 0
}

// onResource adds actions to some callbacks of the resource domain.
func (b builder) onResource(actions uint32, ids ...cupti.ResourceCallbackID) {
	for _, id := range ids {
		b.plan.Callbacks[cupti.CallbackDomainResource][id] |= actions
	}
}

// onDriverCall adds actions to one function of the driver.
func (b builder) onDriverCall(actions uint32, id cupti.DriverCallbackID) {
	b.plan.Callbacks[cupti.CallbackDomainDriverAPI][id] |= actions
}

// callbacksOf yields each callback of a domain, with the plan's actions for it.
func (b builder) callbacksOf(domain cupti.CallbackDomain) iter.Seq2[*release.Callback, *uint32] {
	return func(yield func(*release.Callback, *uint32) bool) {
		for id := range b.Callbacks[domain] {
			if !yield(&b.Callbacks[domain][id], &b.plan.Callbacks[domain][id]) {
				return
			}
		}
	}
}

func (b builder) driverCalls() iter.Seq2[*release.Callback, *uint32] {
	return b.callbacksOf(cupti.CallbackDomainDriverAPI)
}

func (b builder) tracesKernels() bool {
	return b.plan.Kinds[cupti.ActivityKindConcurrentKernel].On || b.plan.Kinds[cupti.ActivityKindKernel].On
}

// addListener plans the synchronous callbacks that calls selects.
func (b builder) addListener(calls tracing.Selection) error {
	for _, info := range b.Domains() {
		if !info.Callback && slices.Contains(calls.Domains(), info.Domain) {
			return capture.Errorf(backend.ErrUnsupported,
				"cupti: %s has no synchronous callbacks: select it for the buffered events", info.Domain)
		}
	}
	work := b.LaunchedWork(calls)
	for domain := range cupti.CallbackDomain(wire.PlanDomains) {
		for c, actions := range b.callbacksOf(domain) {
			_, notify := c.SelectedBy(calls, false)
			*actions |= when(notify, wire.DoNotify) | when(c.LaunchesAny(work), wire.DoNotifyLaunch)
		}
	}
	return nil
}

// addTrace plans the buffered events.
func (b builder) addTrace(trace tracing.Selection) (err error) {
	recorded := b.LaunchedWork(trace)
	for _, k := range b.Kinds {
		if !k.SelectedBy(trace) {
			continue
		}
		if k.Domain == tracing.Marker {
			b.addMarkers(k, trace)
			continue
		}
		if b.plan.Kinds[k.ID], err = b.planKind(k); err != nil {
			return err
		}
	}

	for domain := range cupti.CallbackDomain(wire.PlanDomains) {
		for c, actions := range b.callbacksOf(domain) {
			_, record := c.SelectedBy(trace, true)
			record = record || c.Wait.In(trace)
			*actions |= when(record, wire.DoRecord) | when(c.LaunchesAny(recorded), wire.DoRecordLaunch)
			*actions |= when(c.Launches == tracing.Kernel, wire.HasSymbol)
		}
	}
	// The collector makes this call to learn the current correlation id.
	b.onDriverCall(wire.DoWatch, cupti.DriverCallbackCuDriverGetVersion)
	// These outdate the ids of streams that the collector has kept.
	b.onResource(wire.DoWatch, cupti.ResourceCallbackStreamCreated,
		cupti.ResourceCallbackStreamDestroyStarting, cupti.ResourceCallbackContextDestroyStarting)
	if len(b.Callbacks[cupti.CallbackDomainState]) > 0 {
		b.plan.Callbacks[cupti.CallbackDomainState][cupti.StateCallbackFatalError] |= wire.DoWatch
	}
	if len(recorded) > 0 {
		// A node that is created during a launch shows that the launch was captured.
		b.onResource(wire.DoWatch, cupti.ResourceCallbackGraphNodeCreated)
		b.addHistory()
		b.addWaitOutcomes()
		b.plan.Guarded = true
		b.plan.ChecksOverlap = b.crashesOnOverlap()
	}
	b.plan.AwaitsGraphs = b.Version >= tables.Version13
	b.addDriverCalls(recorded[tracing.Kernel])
	b.addMappedMemory()
	return nil
}

// mappingCalls are the functions for which mapped.c replaces CUPTI's records.
var mappingCalls = []tracing.Operation{
	"cuMemCreate", "cuMemRelease", "cuMemMap", "cuMemSetAccess", "cuMemUnmap", "cuMemRetainAllocationHandle",
}

func (b builder) addMappedMemory() {
	recordsMemory := b.plan.Kinds[cupti.ActivityKindMemory2].On
	for c, actions := range b.driverCalls() {
		*actions |= when(recordsMemory && slices.Contains(mappingCalls, c.Native.Operation), wire.DoMapping)
	}
}

// launchesThroughDriver has the runtime's usual calls, besides those for kernels, that make one launch in the driver.
var launchesThroughDriver = []tracing.Operation{"cudaMemcpyAsync", "cudaMemsetAsync", "cudaGraphLaunch"}

// leaveOutRuntimeLaunches comes after all that selects calls. Hearing a launch twice costs much more than
// hearing it once, so the driver's call stands for the runtime's unless some call of the runtime is asked for.
func (b builder) leaveOutRuntimeLaunches() {
	for _, actions := range b.callbacksOf(cupti.CallbackDomainRuntimeAPI) {
		if *actions&(wire.DoRecord|wire.DoNotify|wire.DoNotifyLaunch) != 0 {
			return
		}
	}
	for c, actions := range b.callbacksOf(cupti.CallbackDomainRuntimeAPI) {
		if c.Launches == tracing.Kernel || slices.Contains(launchesThroughDriver, c.Native.Operation) {
			*actions = 0
		}
	}
}

// leaveOutPeerCopies is for a process that can make none. Their kind adds about 80 ns to each node of every graph.
func (b builder) leaveOutPeerCopies(trace tracing.Selection) {
	if !slices.Contains(trace.Domains(), release.Native("memcpy2")) {
		b.plan.Kinds[cupti.ActivityKindMemcpy2] = wire.PlanKind{}
	}
}

// inspections has what inspect.c reads of a function, by its name with its version.
var inspections = map[string]uint32{
	"cuMemAllocManaged":                 wire.InspectUnifiedMemory,
	"cuLibraryGetManaged":               wire.InspectUnifiedMemory,
	"cuGraphInstantiateWithFlags":       wire.InspectFlags,
	"cuGraphInstantiateWithParams":      wire.InspectFlagsInStruct,
	"cuGraphInstantiateWithParams_ptsz": wire.InspectFlagsInStruct,
	"cuGraphAddKernelNode":              wire.InspectKernelNode,
	"cuGraphAddKernelNode_v2":           wire.InspectKernelNode,
	"cuGraphAddNode":                    wire.InspectNode,
	"cuGraphAddNode_v2":                 wire.InspectNodeV2,
}

// nodeSetters can put another kernel into a node.
var nodeSetters = []tracing.Operation{
	"cuGraphKernelNodeSetParams", "cuGraphExecKernelNodeSetParams", "cuGraphNodeSetParams", "cuGraphExecNodeSetParams",
}

// addHistory marks the callbacks that tell what later work depends on: how graphs are made,
// and which modules come and go.
func (b builder) addHistory() {
	has := func(id cupti.ResourceCallbackID) bool {
		return b.Lookup(uint8(cupti.CallbackDomainResource), uint16(id)) != nil
	}
	for _, id := range []cupti.ResourceCallbackID{
		cupti.ResourceCallbackGraphNodeCreated, cupti.ResourceCallbackGraphNodeCloned,
		cupti.ResourceCallbackGraphNodeUpdated, cupti.ResourceCallbackGraphDestroyStarting,
	} {
		b.onResource(when(has(id), wire.DoNode), id)
	}
	b.onResource(wire.InspectModule, cupti.ResourceCallbackModuleLoaded)
	b.onResource(wire.DoUnload,
		cupti.ResourceCallbackModuleUnloadStarting, cupti.ResourceCallbackContextDestroyStarting)
	tellsUpdates := has(cupti.ResourceCallbackGraphNodeUpdated)
	for c, actions := range b.driverCalls() {
		name := c.Native.Operation
		changes := slices.Contains(nodeSetters, name) || name == "cuGraphExecUpdate" && !tellsUpdates
		*actions |= inspections[c.Function] | when(changes, wire.InspectChange)
	}
}

// addWaitOutcomes marks the driver's waits for outcomes.c.
func (b builder) addWaitOutcomes() {
	for c, actions := range b.driverCalls() {
		*actions |= when(waitingCall.MatchString(string(c.Native.Operation)), wire.DoWatch|wire.Waits)
		if c.Native.Operation == "cuMemcpyDtoH" {
			*actions |= wire.StreamNull | when(strings.HasSuffix(c.Function, "_ptds"), wire.PerThreadStream)
		}
	}
}

// addMarkers marks NVTX's functions for markers.c, which stands in for CUPTI's kind.
func (b builder) addMarkers(k *release.Kind, trace tracing.Selection) {
	b.plan.Regions = k.Selects(trace, tracing.Range)
	for c, actions := range b.callbacksOf(cupti.CallbackDomainNVTX) {
		*actions |= when(c.Neutral.Domain != "" && k.Selects(trace, c.Neutral.Operation), wire.DoMarker)
	}
}

// streamArguments says where the driver's functions take their stream.
var streamArguments = map[tracing.Operation]uint32{
	"cuLaunchKernel":            wire.StreamInLaunch,
	"cuLaunchCooperativeKernel": wire.StreamInLaunch,
	"cuLaunchKernelEx":          wire.StreamInConfig,
	"cuGraphLaunch":             wire.StreamSecond,
	"cuStreamSynchronize":       wire.StreamFirst,
	"cuStreamWaitEvent":         wire.StreamFirst,
}

// launchesOneKernel reports whether c is one of the driver's current functions that launch a kernel.
func launchesOneKernel(c *release.Callback) bool {
	return c.Launches == tracing.Kernel && streamArguments[c.Native.Operation] != 0
}

func beginsCapture(c *release.Callback) bool {
	return strings.HasPrefix(string(c.Native.Operation), "cuStreamBeginCapture")
}

// crashesOnOverlap reports whether the release needs overlap.c.
func (b builder) crashesOnOverlap() bool {
	return b.Version >= tables.Version129 && b.Version < tables.Version13
}

// addDriverCalls describes the launches, and marks them for the guards. They are marked
// even for a recording that needs no guard, in case an earlier one's is still there.
func (b builder) addDriverCalls(namesKernels bool) {
	for c, actions := range b.driverCalls() {
		name := c.Native.Operation
		kernel, graph := c.Launches == tracing.Kernel, c.Launches == tracing.Graph
		wait := name == "cuStreamSynchronize" || name == "cuCtxSynchronize"
		*actions |= streamArguments[name] | when(c.PerThreadStream, wire.PerThreadStream)
		*actions |= when(graph, wire.LaunchesGraph) | when(wait, wire.Waits)

		guard := kernel || graph
		if b.Version < tables.Version13 {
			// Here it is not safe to disable a kind during any launch, or any call about a graph.
			guard = c.Launches != "" || strings.HasPrefix(string(name), "cuGraph")
		}
		*actions |= when(guard, wire.DoGuard)
		*actions |= when(b.crashesOnOverlap() && (kernel || graph || wait), wire.DoOverlap)
		*actions |= when(kernel && namesKernels, wire.DoName)
	}
}

// kindsToDump describe objects, and would otherwise miss those that are older than the recording.
var kindsToDump = []string{"device", "context", "stream", "nvlink", "pcie"}

// kindsThatShift have records whose first members a later release may move.
var kindsThatShift = []string{"nvlink"}

// clientFrees has, by kind, the pointers whose memory is the client's to free.
var clientFrees = map[string]struct {
	since   uint32
	members []string
}{
	"overhead": {0, []string{"overheadData"}},
	"device":   {tables.Version131, []string{"name"}},
	"nvlink":   {tables.Version132, []string{"portDev0", "portDev1"}},
}

func (b builder) planKind(k *release.Kind) (wire.PlanKind, error) {
	var reason string
	switch {
	case b.Version < tables.Version132 && k.Name == "graph_trace":
		reason = fmt.Sprintf("before 13.2, CUPTI can crash the program with it, and this is %s", b.Name())
	case b.View.Newer && slices.Contains(kindsThatShift, k.Name):
		reason = fmt.Sprintf("its layout in CUPTI %s is unknown: update gpuprof, or regenerate its tables", b.Name())
	}
	if reason != "" {
		return wire.PlanKind{}, capture.Errorf(backend.ErrUnsupported, "cupti: record %s: %s", k.Native, reason)
	}
	p := wire.PlanKind{
		On:      true,
		Dump:    slices.Contains(kindsToDump, k.Name),
		Apart:   k.Unlaunched,
		StaysOn: b.Version < tables.Version13 && k.Launched && !k.OnRequest,
	}
	for i, f := range k.StringMembers() {
		p.Strings[i] = uint16(f.Offset)
	}
	if owned := clientFrees[k.Name]; b.View.Release.Version >= owned.since {
		for i, member := range owned.members {
			f, _ := k.Layout.Field(member)
			p.Owned[i] = uint16(f.Offset)
		}
	}
	return p, nil
}
