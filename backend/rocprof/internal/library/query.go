//go:build rocm && linux && cgo

package library

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/tables"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/tracing"
)

var le = binary.LittleEndian

const agentStruct = "rocprofiler_agent_v0_t"

// These and query are those of collector.h.
const (
	listAgents = iota
	listCounters
	listOperations
	listObstacles
	listMethods

	EntrySize   = 16
	entryFailed = 1<<64 - 1
)

const (
	obstacleNoDefinitions = iota
	obstacleDenied
	obstacleNoDriver
)

type Query struct {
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
func (l *Library) list(q Query) (entries []entry, err error) {
	answer, err := l.Ask(&q)
	for err == nil && len(answer) >= EntrySize {
		fields := EntrySize + uint64(le.Uint32(answer[8:]))
		first := fields + uint64(le.Uint16(answer[12:]))
		end := first + uint64(le.Uint16(answer[14:]))
		if end > uint64(len(answer)) {
			return nil, Unavailable("%s: one of its lists is cut short", l.SDK.Path)
		}
		if le.Uint64(answer) == entryFailed && fields == EntrySize+4 {
			return nil, SDKError(string(answer[fields:first]), rocprof.Status(le.Uint32(answer[EntrySize:])))
		}
		entries = append(entries, entry{
			le.Uint64(answer), answer[EntrySize:fields], [2]string{
				string(answer[fields:first]), string(answer[first:end]),
			},
		})
		answer = answer[end:]
	}
	return entries, err
}

// CheckAccess fails if the process may not open the driver. For sampling, of counters
// or of PCs, the SDK opens that itself, and 0.6 aborts the process if it cannot.
func (l *Library) CheckAccess(sampling bool) error {
	denied, err := l.list(Query{subject: listObstacles, argument: obstacleDenied})
	if len(denied) > 0 {
		return SDKError("open /dev/kfd", rocprof.StatusErrorPermissionDenied)
	} else if err != nil || !sampling || l.Version >= 10000 {
		return err
	}
	absent, err := l.list(Query{subject: listObstacles, argument: obstacleNoDriver})
	if len(absent) > 0 {
		return Unavailable("sampling needs /dev/kfd: load the amdgpu driver, and give a container that device")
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

func Offset(layout abi.Layout, name string) uint16 {
	f, _ := layout.Field(name)
	return uint16(f.Offset)
}

// findGPUs returns the view that the agents' size confirms.
func (l *Library) findGPUs(view abi.View, process uint32) (abi.View, error) {
	// The SDK refuses a caller whose struct is larger than its own.
	oldest, _ := tables.ABI.Select(tables.ABI.Releases[0].Version)
	least, _ := oldest.Struct(agentStruct)
	layout, _ := view.Struct(agentStruct)
	q := Query{
		subject: listAgents, size: uint16(least.Size), texts: [2]uint16{
			Offset(layout, "product_name"), Offset(layout, "name"),
		},
	}
	if !view.Newer {
		q.argument = 1 // without a topology 0.6 would abort, and 1.0 print a warning
	}
	agents, err := l.list(q)
	if len(agents) > 0 {
		l.AgentSize = len(agents[0].fields)
		view, _ = release.ViewOf(l.Version, l.AgentSize) // the version has passed already
		layout, _ = view.Struct(agentStruct)
	}
	get := func(agent entry, name string) uint64 { return agent.number(view, layout, name) }
	slices.SortFunc(agents, func(a, b entry) int { return cmp.Compare(get(a, "node_id"), get(b, "node_id")) })
	for _, a := range agents {
		if rocprof.AgentType(get(a, "type")) != rocprof.AgentTypeGPU || get(a, "runtime_visibility.hip") == 0 {
			continue
		}
		location := get(a, "location_id")
		l.GPUs = append(l.GPUs, GPU{get(a, "id.handle"), tracing.Device{
			Process: process, Ordinal: uint32(len(l.GPUs)), Vendor: tracing.ROCm, Name: a.texts[0],
			Architecture: a.texts[1],
			UUID:         fmt.Sprintf("GPU-%016x", get(a, "uuid.bytes")),
			PCIAddress: fmt.Sprintf("%04x:%02x:%02x.%d", get(a, "domain"), location>>8&0xff,
				location>>3&0x1f, location&7),
			Processors: uint32(get(a, "cu_count")), Memory: get(a, "local_mem_size"),
		}, uint32(get(a, "num_xcc")), uint32(get(a, "max_engine_clk_fcompute"))})
	}
	return view, err
}

// HardwareCounters maps the names of an agent's counters to their ids. Derived
// ones are left out.
func (l *Library) HardwareCounters(g GPU) (map[string]uint64, error) {
	definitions, err := l.definitions(g)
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
func (l *Library) extraOperations(r *release.Release) (extra []release.ExtraOperation, err error) {
	q, kinds := Query{subject: listOperations}, map[uint64]*release.Kind{}
	for _, k := range r.Kinds {
		if !k.Buffered && strings.HasSuffix(k.Name, "_api") {
			q.argument |= 1 << k.ID
			kinds[uint64(k.ID)] = k
		}
	}
	entries, err := l.list(q)
	for _, e := range entries {
		k, id, name := kinds[e.id/release.MaxOperations], int(e.id%release.MaxOperations), e.texts[0]
		if k != nil && (id >= len(k.Operations) || string(k.Operations[id].Native.Operation) != name) {
			extra = append(extra, release.ExtraOperation{Kind: k.ID, ID: id, Name: name})
		}
	}
	return extra, err
}
