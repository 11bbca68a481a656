package cupti

import (
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/tracing"
)

// kindRule maps an activity kind to a neutral domain. A kind without a rule is
// decoded member by member, under its native name.
type kindRule struct {
	domain tracing.Domain
	// Every record has the one operation, or the member chooser picks it by
	// enumerator: from choices, or if that is nil by the enumerator's own name.
	operation    tracing.Operation
	chooser      string
	enum, prefix string
	choices      map[string]tracing.Operation
	// fields are the members to keep in Event.Fields, each with its enum.
	fields [][2]string

	short string // the middle of the name of the enum of its short record's fields

	launched   bool   // GPU work, which a call launches
	unlaunched bool   // GPU work, which no call launches
	partner    string // the kind that is always selected with this one
	onRequest  bool   // only the native name selects it
}

const memoryKindEnum = "CUpti_ActivityMemoryKind"

var copyChoices = map[string]tracing.Operation{
	"HTOD": tracing.HostToDevice, "HTOA": tracing.HostToDevice,
	"DTOH": tracing.DeviceToHost, "ATOH": tracing.DeviceToHost,
	"DTOD": tracing.DeviceToDevice, "ATOA": tracing.DeviceToDevice, "ATOD": tracing.DeviceToDevice,
	"DTOA": tracing.DeviceToDevice,
	"PTOP": tracing.PeerToPeer, "HTOH": tracing.HostToHost,
}

var kindRules = map[string]kindRule{
	"concurrent_kernel": {domain: tracing.Kernel, operation: tracing.Execute, short: "Kernel", launched: true},
	// This kind makes kernels run one at a time.
	"kernel": {domain: tracing.Kernel, operation: tracing.Execute, short: "Kernel", launched: true, onRequest: true},
	// This one stands for all the work of a graph's replay, whose nodes then have no records.
	"graph_trace": {
		domain: tracing.Kernel, operation: tracing.Execute, short: "GraphTrace", launched: true, onRequest: true,
		partner: "device_graph_trace",
	},
	// CUPTI adds this one to that, for the graphs that kernels launch.
	"device_graph_trace": {
		domain: tracing.Kernel, operation: tracing.Execute, unlaunched: true, onRequest: true, partner: "graph_trace",
	},
	"memcpy": {
		domain: tracing.Copy, short: "Memcpy", launched: true,
		chooser: "copyKind", enum: "CUpti_ActivityMemcpyKind",
		prefix: "CUPTI_ACTIVITY_MEMCPY_KIND_", choices: copyChoices,
		fields: [][2]string{{"srcKind", memoryKindEnum}, {"dstKind", memoryKindEnum}},
	},
	"memcpy2": {
		domain: tracing.Copy, operation: tracing.PeerToPeer, short: "Memcpy2", launched: true,
		fields: [][2]string{{"srcDeviceId"}, {"dstDeviceId"}},
	},
	"unified_memory_counter": {
		domain: tracing.Copy, unlaunched: true,
		chooser: "counterKind", enum: "CUpti_ActivityUnifiedMemoryCounterKind",
		prefix: "CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_",
		choices: map[string]tracing.Operation{
			"HTOD": tracing.HostToDevice, "DTOH": tracing.DeviceToHost, "DTOD": tracing.PeerToPeer,
		},
		fields: [][2]string{{"flags", "CUpti_ActivityUnifiedMemoryMigrationCause"}},
	},
	"memset": {domain: tracing.Memset, operation: tracing.Fill, short: "Memset", launched: true},
	"memory2": {
		domain: tracing.Memory, short: "Memory",
		chooser: "memoryOperationType", enum: "CUpti_ActivityMemoryOperationType",
		prefix:  "CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_",
		choices: map[string]tracing.Operation{"ALLOCATION": tracing.Allocate, "RELEASE": tracing.Free},
		fields:  [][2]string{{"memoryKind", memoryKindEnum}},
	},
	"synchronization": {
		domain: tracing.Sync, short: "Synchronization",
		chooser: "type", enum: "CUpti_ActivitySynchronizationType", prefix: "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_",
		choices: map[string]tracing.Operation{
			"CONTEXT_SYNCHRONIZE": tracing.WaitDevice, "STREAM_SYNCHRONIZE": tracing.WaitStream,
			"EVENT_SYNCHRONIZE": tracing.WaitEvent, "STREAM_WAIT_EVENT": tracing.StreamWaitEvent,
		},
	},
	// The collector records markers itself, and never enables this kind.
	"marker": {domain: tracing.Marker},
	"overhead": {
		domain: tracing.Overhead, short: "Overhead",
		chooser: "overheadKind", enum: "CUpti_ActivityOverheadKind", prefix: "CUPTI_ACTIVITY_OVERHEAD_",
	},
}

// CUPTI has records of these kinds only if it serves NVTX.
var kindsOfNVTX = []string{"marker_data", "name"}

// kind is an activity kind as one release lays it out.
type kind struct {
	kindRule
	id         uint32
	name       string
	native     tracing.Domain
	layout     abi.Layout
	operations []choice
}

// choice is an operation, and the chooser's value that stands for it.
type choice struct {
	value     uint64
	operation tracing.Operation
}

func newKind(view abi.View, k abi.Kind, layout abi.Layout) *kind {
	n := &kind{kindRule: kindRules[k.Name], id: k.ID, name: k.Name, native: native(k.Name), layout: layout}
	if n.domain == "" {
		n.domain = n.native
	}
	if n.chooser == "" {
		return n
	}
	n.operation = tracing.Other
	for _, e := range view.Enum(n.enum) {
		name := strings.TrimPrefix(e.Name, n.prefix)
		operation := n.choices[name]
		if n.choices == nil && name != "UNKNOWN" {
			operation = tracing.Operation(strings.ToLower(name))
		}
		if operation != "" {
			n.operations = append(n.operations, choice{uint64(e.Value), operation})
		}
	}
	return n
}

// operationNames has one empty name for a kind that is selected as a whole.
func (k *kind) operationNames() []tracing.Operation {
	if k.domain == tracing.Marker {
		return []tracing.Operation{tracing.Range, tracing.Mark}
	}
	names := []tracing.Operation{k.operation}
	for _, c := range k.operations {
		names = append(names, c.operation)
	}
	return names
}

func (k *kind) selects(s tracing.Selection, operation tracing.Operation) bool {
	return s.Has(k.native, operation) || k.partner != "" && s.Has(native(k.partner), operation) ||
		!k.onRequest && s.Has(k.domain, operation)
}

func (k *kind) selectedBy(s tracing.Selection) bool {
	return slices.ContainsFunc(k.operationNames(), func(o tracing.Operation) bool { return k.selects(s, o) })
}

// stringMembers lists the strings that the collector copies. One in a union may
// be no pointer at all.
func (k *kind) stringMembers() []abi.Field {
	var members []abi.Field
	for _, f := range k.layout.Fields {
		if f.Kind == abi.String && !f.InUnion && len(members) < planStrings {
			members = append(members, f)
		}
	}
	return members
}
