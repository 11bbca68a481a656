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
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/tracing"
)

const agentStruct = "rocprofiler_agent_v0_t"

// entry is one of the SDK's structs, and the strings to which it points.
type entry struct {
	id     uint64
	fields []byte
	texts  [2]string
}

// list trusts nothing in the answer, which may be another process's.
func (l *Library) list(q wire.Query) (entries []entry, err error) {
	answer, err := l.Ask(q)
	for err == nil && len(answer) >= wire.EntrySize {
		head := wire.Read[wire.Entry](answer)
		// These are where the fields and the two strings end.
		fields := wire.EntrySize + uint64(head.Fields)
		first := fields + uint64(head.Texts[0])
		second := first + uint64(head.Texts[1])
		if second > uint64(len(answer)) {
			return nil, Unavailable("%s: one of its lists is cut short", l.SDK.Path)
		}
		e := entry{id: head.ID, fields: answer[wire.EntrySize:fields]}
		e.texts = [2]string{string(answer[fields:first]), string(answer[first:second])}
		if int64(e.id) == wire.EntryFailed && len(e.fields) == 4 {
			return nil, SDKError(e.texts[0], wire.Read[rocprof.Status](e.fields))
		}
		entries = append(entries, e)
		answer = answer[second:]
	}
	return entries, err
}

func (l *Library) hasObstacle(obstacle uint64) (bool, error) {
	entries, err := l.list(wire.Query{Subject: wire.ListObstacles, Argument: obstacle})
	return len(entries) > 0, err
}

// CheckAccess fails if the process may not open the driver. For sampling, of counters
// or of PCs, the SDK opens that itself, and 0.6 aborts the process if it cannot.
func (l *Library) CheckAccess(sampling bool) error {
	denied, err := l.hasObstacle(wire.ObstacleDenied)
	if denied {
		return SDKError("open /dev/kfd", rocprof.StatusErrorPermissionDenied)
	}
	if err != nil || !sampling || l.Version >= 10000 {
		return err
	}
	absent, err := l.hasObstacle(wire.ObstacleNoDriver)
	if absent {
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
		return binary.LittleEndian.Uint64(decoding.Padded(e.fields)[f.Offset:][:8])
	}
	x, _ := decoding.NewExtra(view, f)
	return uint64(x.Read(decoding.Padded(e.fields)).Value)
}

// Offset returns where a member of one of the SDK's structs is, or zero if the struct lacks it.
func Offset(layout abi.Layout, name string) uint16 {
	f, _ := layout.Field(name)
	return uint16(f.Offset)
}

// findGPUs sets GPUs. Two releases report the same version, so it also returns the view of the one
// whose agents have the size that it found.
func (l *Library) findGPUs(view abi.View, process uint32) (abi.View, error) {
	// The SDK refuses a caller whose struct is larger than its own.
	oldest, _ := tables.ABI.Select(tables.ABI.Releases[0].Version)
	least, _ := oldest.Struct(agentStruct)
	layout, _ := view.Struct(agentStruct)
	q := wire.Query{
		Subject: wire.ListAgents,
		Size:    uint16(least.Size),
		Texts:   [2]uint16{Offset(layout, "product_name"), Offset(layout, "name")},
	}
	if !view.Newer {
		q.Argument = 1 // check the topology first: without one 0.6 would abort, and 1.0 print a warning
	}
	agents, err := l.list(q)
	if len(agents) > 0 {
		l.AgentSize = len(agents[0].fields)
		view, _ = release.ViewOf(l.Version, l.AgentSize) // Survey has checked the version
		layout, _ = view.Struct(agentStruct)
	}
	get := func(agent entry, name string) uint64 { return agent.number(view, layout, name) }
	slices.SortFunc(agents, func(a, b entry) int { return cmp.Compare(get(a, "node_id"), get(b, "node_id")) })
	for _, a := range agents {
		if rocprof.AgentType(get(a, "type")) != rocprof.AgentTypeGPU {
			continue
		}
		location := get(a, "location_id")
		bus, slot, function := location>>8&0xff, location>>3&0x1f, location&7
		l.GPUs = append(l.GPUs, GPU{
			Agent:     get(a, "id.handle"),
			Dies:      uint32(get(a, "num_xcc")),
			Megahertz: uint32(get(a, "max_engine_clk_fcompute")),
			Device: tracing.Device{
				Process:      process,
				Vendor:       tracing.ROCm,
				Name:         a.texts[0],
				Architecture: a.texts[1],
				UUID:         fmt.Sprintf("GPU-%016x", get(a, "uuid.bytes")),
				PCIAddress:   fmt.Sprintf("%04x:%02x:%02x.%d", get(a, "domain"), bus, slot, function),
				Processors:   uint32(get(a, "cu_count")),
				Memory:       get(a, "local_mem_size"),
			},
		})
	}
	l.GPUs = visibleToHIP(l.GPUs, l.Getenv)
	return view, err
}

// extraOperations asks the library for the functions that the tables lack, and for the operations
// of graphs. Its lists depend on the HIP and HSA that it was built with.
func (l *Library) extraOperations(r *release.Release) (extra []release.ExtraOperation, err error) {
	q, kinds := wire.Query{Subject: wire.ListOperations}, map[uint64]*release.Kind{}
	for _, k := range r.Kinds {
		if !k.Buffered && strings.HasSuffix(k.Name, "_api") {
			q.Argument |= 1 << k.ID
			kinds[uint64(k.ID)] = k
		}
	}
	if l.Version >= 10100 { // if it lacks the kind, it lists nothing
		q.Argument |= 1 << release.GraphKind
	}
	entries, err := l.list(q)
	for _, e := range entries {
		kind, id, name := e.id/wire.MaxOperations, int(e.id%wire.MaxOperations), e.texts[0]
		k := kinds[kind]
		if k == nil || id >= len(k.Operations) || string(k.Operations[id].Native.Operation) != name {
			extra = append(extra, release.ExtraOperation{Kind: int(kind), ID: id, Name: name})
		}
	}
	return extra, err
}
