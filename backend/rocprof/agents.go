//go:build rocm && linux && cgo

package rocprof

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/rocprof/internal/tables"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/loader"
	"github.com/gpuprof/gpuprof/tracing"
)

const agentStruct = "rocprofiler_agent_v0_t"

// number reads an integer or a pointer out of one of the SDK's structs.
func number(view abi.View, layout abi.Layout, base unsafe.Pointer, name string) uint64 {
	f, ok := layout.Field(name)
	if !ok {
		return 0
	}
	x, _ := decoding.NewExtra(view, f)
	return uint64(x.Read(decoding.Padded(unsafe.Slice((*byte)(base), f.Offset+f.Size))).Value)
}

// findGPUs returns the view that the agents' size confirms.
func (l *library) findGPUs(view abi.View) abi.View {
	// The SDK refuses a caller whose struct is larger than its own.
	oldest, _ := tables.ABI.Select(tables.ABI.Releases[0].Version)
	least, _ := oldest.Struct(agentStruct)
	if view.Release.Version < 10000 && !hasTopology() {
		return view // 0.6 would abort
	}
	agents := listAgents(least.Size)
	if len(agents) > 0 {
		l.agentSize = int(*(*uint64)(agents[0]))
		view, _ = viewOf(l.version, l.agentSize) // the version has passed already
	}
	layout, _ := view.Struct(agentStruct)
	get := func(agent unsafe.Pointer, name string) uint64 { return number(view, layout, agent, name) }
	slices.SortFunc(agents, func(a, b unsafe.Pointer) int { return cmp.Compare(get(a, "node_id"), get(b, "node_id")) })
	for _, a := range agents {
		if AgentType(get(a, "type")) != AgentTypeGPU || get(a, "runtime_visibility.hip") == 0 {
			continue
		}
		uuid, _ := layout.Field("uuid.bytes")
		location := get(a, "location_id")
		l.gpus = append(l.gpus, gpu{get(a, "id.handle"), tracing.Device{
			Process: uint32(os.Getpid()), Ordinal: uint32(len(l.gpus)), Vendor: tracing.ROCm,
			Name: loader.String(uintptr(get(a, "product_name"))), Architecture: loader.String(uintptr(get(a, "name"))),
			UUID:       fmt.Sprintf("GPU-%016x", *(*uint64)(unsafe.Add(a, uuid.Offset))),
			PCIAddress: fmt.Sprintf("%04x:%02x:%02x.%d", get(a, "domain"), location>>8&0xff, location>>3&0x1f, location&7),
			Processors: uint32(get(a, "cu_count")), Memory: get(a, "local_mem_size"),
		}})
	}
	return view
}

// hardwareCounters maps the names of an agent's counters to their ids. Derived
// ones are left out.
func (l *library) hardwareCounters(view abi.View, agent uint64) map[string]uint64 {
	layout, _ := view.Struct("rocprofiler_counter_info_v0_t")
	const infoVersion0 = 1
	counters := map[string]uint64{}
	for _, id := range listCounters(agent) {
		info := unsafe.Pointer(&make([]uint64, layout.Size)[0])
		if l.calls.queryCounterInfo(counterID(id), infoVersion0, info) == StatusSuccess && number(view, layout, info, "is_derived") == 0 {
			counters[loader.String(uintptr(number(view, layout, info, "name")))] = id
		}
	}
	return counters
}
