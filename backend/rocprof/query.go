//go:build rocm && linux && cgo

package rocprof

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/tables"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/tracing"
)

const agentStruct = "rocprofiler_agent_v0_t"

// These and query are those of collector.h.
const (
	listAgents = iota
	listCounters
	listOperations
	listObstacles
	listMethods

	entrySize   = 16
	entryFailed = 1<<64 - 1
)

const (
	obstacleNoDefinitions = iota
	obstacleDenied
	obstacleNoDriver
)

type query struct {
	argument      uint64
	subject, size uint16
	texts         [2]uint16
}

// entry is one of the SDK's structs, and the strings to which it points.
type entry struct {
	id     uint64
	fields []byte
	texts  [2]string
}

// list trusts nothing in the answer, which may be another process's.
func (l *library) list(q query) (entries []entry, err error) {
	answer, err := l.ask(&q)
	for err == nil && len(answer) >= entrySize {
		fields := entrySize + uint64(le.Uint32(answer[8:]))
		first := fields + uint64(le.Uint16(answer[12:]))
		end := first + uint64(le.Uint16(answer[14:]))
		if end > uint64(len(answer)) {
			return nil, unavailable("%s: one of its lists is cut short", l.sdk.Path)
		}
		if le.Uint64(answer) == entryFailed && fields == entrySize+4 {
			return nil, sdkError(string(answer[fields:first]), Status(le.Uint32(answer[entrySize:])))
		}
		entries = append(entries, entry{
			le.Uint64(answer), answer[entrySize:fields], [2]string{
				string(answer[fields:first]), string(answer[first:end]),
			},
		})
		answer = answer[end:]
	}
	return entries, err
}

// checkAccess fails if the process may not open the driver. For sampling, of counters
// or of PCs, the SDK opens that itself, and 0.6 aborts the process if it cannot.
func (l *library) checkAccess(sampling bool) error {
	denied, err := l.list(query{subject: listObstacles, argument: obstacleDenied})
	if len(denied) > 0 {
		return sdkError("open /dev/kfd", StatusErrorPermissionDenied)
	} else if err != nil || !sampling || l.version >= 10000 {
		return err
	}
	absent, err := l.list(query{subject: listObstacles, argument: obstacleNoDriver})
	if len(absent) > 0 {
		return unavailable("sampling needs /dev/kfd: load the amdgpu driver, and give a container that device")
	}
	return err
}

// number reads an integer, or the start of an array. What the entry lacks is zero.
func (e entry) number(view abi.View, layout abi.Layout, name string) uint64 {
	f, ok := layout.Field(name)
	if !ok || f.Offset+f.Size > len(e.fields) {
		return 0
	}
	if f.Kind == abi.Bytes {
		return le.Uint64(decoding.Padded(e.fields)[f.Offset:][:8])
	}
	x, _ := decoding.NewExtra(view, f)
	return uint64(x.Read(decoding.Padded(e.fields)).Value)
}

func offset(layout abi.Layout, name string) uint16 {
	f, _ := layout.Field(name)
	return uint16(f.Offset)
}

// findGPUs returns the view that the agents' size confirms.
func (l *library) findGPUs(view abi.View, process uint32) (abi.View, error) {
	// The SDK refuses a caller whose struct is larger than its own.
	oldest, _ := tables.ABI.Select(tables.ABI.Releases[0].Version)
	least, _ := oldest.Struct(agentStruct)
	layout, _ := view.Struct(agentStruct)
	q := query{
		subject: listAgents, size: uint16(least.Size), texts: [2]uint16{
			offset(layout, "product_name"), offset(layout, "name"),
		},
	}
	if !view.Newer {
		q.argument = 1 // without a topology 0.6 would abort, and 1.0 print a warning
	}
	agents, err := l.list(q)
	if len(agents) > 0 {
		l.agentSize = len(agents[0].fields)
		view, _ = viewOf(l.version, l.agentSize) // the version has passed already
		layout, _ = view.Struct(agentStruct)
	}
	get := func(agent entry, name string) uint64 { return agent.number(view, layout, name) }
	slices.SortFunc(agents, func(a, b entry) int { return cmp.Compare(get(a, "node_id"), get(b, "node_id")) })
	for _, a := range agents {
		if AgentType(get(a, "type")) != AgentTypeGPU || get(a, "runtime_visibility.hip") == 0 {
			continue
		}
		location := get(a, "location_id")
		l.gpus = append(l.gpus, gpu{get(a, "id.handle"), tracing.Device{
			Process: process, Ordinal: uint32(len(l.gpus)), Vendor: tracing.ROCm, Name: a.texts[0],
			Architecture: a.texts[1],
			UUID:         fmt.Sprintf("GPU-%016x", get(a, "uuid.bytes")),
			PCIAddress: fmt.Sprintf("%04x:%02x:%02x.%d", get(a, "domain"), location>>8&0xff,
				location>>3&0x1f, location&7),
			Processors: uint32(get(a, "cu_count")), Memory: get(a, "local_mem_size"),
		}, uint32(get(a, "num_xcc")), uint32(get(a, "max_engine_clk_fcompute"))})
	}
	return view, err
}

// hardwareCounters maps the names of an agent's counters to their ids. Derived
// ones are left out.
func (l *library) hardwareCounters(r *release, g gpu) (map[string]uint64, error) {
	definitions, err := l.definitions(r, g)
	counters := map[string]uint64{}
	for _, d := range definitions {
		if d.Expression == "" {
			counters[d.Name] = d.ID
		}
	}
	return counters, err
}

// extraOperations asks the library for the functions that the tables lack. Its
// lists depend on the HIP and HSA that it was built with.
func (l *library) extraOperations(r *release) (extra []extraOperation, err error) {
	q, kinds := query{subject: listOperations}, map[uint64]*kind{}
	for _, k := range r.kinds {
		if !k.buffered && strings.HasSuffix(k.name, "_api") {
			q.argument |= 1 << k.id
			kinds[uint64(k.id)] = k
		}
	}
	entries, err := l.list(q)
	for _, e := range entries {
		k, id, name := kinds[e.id/planOperations], int(e.id%planOperations), e.texts[0]
		if k != nil && (id >= len(k.operations) || string(k.operations[id].native.Operation) != name) {
			extra = append(extra, extraOperation{k.id, id, name})
		}
	}
	return extra, err
}
