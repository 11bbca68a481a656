package rocprof

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

type topic = decoding.Topic

// release is everything that depends on which SDK a process has loaded.
type release struct {
	view  abi.View
	extra []extraOperation
	kinds []*kind
}

// extraOperation is one that the library names otherwise than the tables do.
type extraOperation struct {
	Kind, ID int
	Name     string
}

// kind is a native domain. Its events come from its callbacks if it has any.
type kind struct {
	name       string
	native     tracing.Domain
	id         int
	buffered   bool        // id is a buffer kind's, not a callback kind's
	operations []operation // by id
}

// operation is one of the SDK's in gpuprof's terms.
type operation struct {
	native, neutral topic // neutral is empty if there is no such name
	record          string
	// launches is Kernel for a call that can dispatch kernels, and Copy for one
	// that can also copy: HIP does some copies, and all memsets, with kernels.
	launches tracing.Domain
	graph    bool // it launches one
	// status says that the call returns an error code, and text that its first
	// argument is a string.
	status, text bool
}

// The patterns also cover functions that later releases may add.
var (
	launchName = regexp.MustCompile(`^hip(Drv|Ext|Hcc)?(Module)?Launch(Kernel|Cooperative|Multi|ByPtr)|^hipMemset`)
	copyName   = regexp.MustCompile(`^hip(Drv)?Memcpy|^hipGraphLaunch`)
	noStatus   = regexp.MustCompile(`^(__hip|roctx|hip(ApiName|GetError|KernelNameRef|CreateChannelDesc|GetStreamDeviceId)|ncclGet(ErrorString|LastError)|rocDecGetErrorName|rocJpegGetErrorName|hsa_(amd_)?(signal|queue)_(load|store|silent|wait|exchange|cas|add|subtract|and|or|xor))`)
	textName   = regexp.MustCompile(`^roctx(Name\w+|\w+A)$`)
)

var neutralTopics = map[string]topic{
	"KERNEL_DISPATCH_COMPLETE":        {Domain: tracing.Kernel, Operation: tracing.Execute},
	"MEMORY_COPY_HOST_TO_HOST":        {Domain: tracing.Copy, Operation: tracing.HostToHost},
	"MEMORY_COPY_HOST_TO_DEVICE":      {Domain: tracing.Copy, Operation: tracing.HostToDevice},
	"MEMORY_COPY_DEVICE_TO_HOST":      {Domain: tracing.Copy, Operation: tracing.DeviceToHost},
	"MEMORY_COPY_DEVICE_TO_DEVICE":    {Domain: tracing.Copy, Operation: tracing.DeviceToDevice},
	"MEMORY_ALLOCATION_ALLOCATE":      {Domain: tracing.Memory, Operation: tracing.Allocate},
	"MEMORY_ALLOCATION_VMEM_ALLOCATE": {Domain: tracing.Memory, Operation: tracing.Allocate},
	"MEMORY_ALLOCATION_FREE":          {Domain: tracing.Memory, Operation: tracing.Free},
	"MEMORY_ALLOCATION_VMEM_FREE":     {Domain: tracing.Memory, Operation: tracing.Free},
	"CODE_OBJECT_LOAD":                {Domain: tracing.Module, Operation: tracing.Load},
	"roctxMarkA":                      {Domain: tracing.Marker, Operation: tracing.Mark},
	"roctxRangePushA":                 {Domain: tracing.Marker, Operation: tracing.Range},
	"roctxRangePop":                   {Domain: tracing.Marker, Operation: tracing.Range},
	"roctxRangeStartA":                {Domain: tracing.Marker, Operation: tracing.Range},
	"roctxRangeStop":                  {Domain: tracing.Marker, Operation: tracing.Range},
}

// One operation of the SDK's stands for two neutral ones here, and the record
// tells which.
var secondOperation = map[tracing.Operation]tracing.Operation{
	tracing.Load: tracing.Unload, tracing.DeviceToDevice: tracing.PeerToPeer,
}

func describe(view abi.View, extra []extraOperation) *release {
	r := &release{view: view, extra: extra}
	add := func(name string, id uint32, buffered bool, operations []abi.Value, record func(string) string) {
		if id >= planKinds || slices.ContainsFunc(r.kinds, func(k *kind) bool { return k.name == name }) {
			return
		}
		k := &kind{
			name: name, native: tracing.Domain(string(tracing.ROCm) + "." + name), id: int(id), buffered: buffered,
		}
		for _, o := range operations {
			k.define(int(o.Value), o.Name, record(o.Name))
		}
		for _, e := range extra {
			if !buffered && e.Kind == k.id {
				k.define(e.ID, e.Name, record(e.Name))
			}
		}
		if len(operations) == 0 {
			k.define(0, "", record(""))
		}
		r.kinds = append(r.kinds, k)
	}
	for _, d := range view.Domains() {
		add(d.Name, d.ID, false, d.Operations, func(operation string) string {
			return cmp.Or(d.Record, d.Records[operation])
		})
	}
	for _, k := range view.Kinds() {
		add(k.Name, k.ID, true, k.Operations, func(string) string { return k.Record })
	}
	return r
}

func (k *kind) define(id int, name, record string) {
	if id < 0 || id >= planOperations {
		return
	}
	o := operation{native: topic{Domain: k.native, Operation: tracing.Operation(name)}, record: record}
	if !k.buffered {
		o.text, o.status = textName.MatchString(name), k.isAPI() && !noStatus.MatchString(name)
	}
	switch {
	case k.buffered, k.name == "marker_core_range_api":
	case k.name == "hip_runtime_api":
		o.neutral = topic{Domain: tracing.Runtime, Operation: o.native.Operation}
		if launchName.MatchString(name) {
			o.launches = tracing.Kernel
		} else if copyName.MatchString(name) {
			o.launches, o.graph = tracing.Copy, strings.Contains(name, "GraphLaunch")
		}
	case strings.HasPrefix(k.name, "hsa_"):
		o.neutral = topic{Domain: tracing.Driver, Operation: o.native.Operation}
	default:
		o.neutral = neutralTopics[name]
	}
	k.operations = append(k.operations, make([]operation, max(0, id+1-len(k.operations)))...)
	k.operations[id] = o
}

// isAPI is true of a kind whose payload is a function's arguments.
func (k *kind) isAPI() bool { return strings.HasSuffix(k.name, "_api") || k.name == "ompt" }

// neutralIn reports whether s selects the operation under a neutral name.
func (o *operation) neutralIn(s tracing.Selection) bool {
	second, ok := secondOperation[o.neutral.Operation]
	return o.neutral.In(s) || ok && s.Has(o.neutral.Domain, second)
}

func (r *release) domains() []tracing.DomainInfo {
	c := decoding.Catalogue{}
	for _, k := range r.kinds {
		for _, o := range k.operations {
			if o.native.Domain != "" {
				c.Add(o.native, k.native, true, !k.buffered)
			}
			if o.neutral.Domain != "" {
				c.Add(o.neutral, k.native, true, true)
				c.Add(topic{Domain: o.neutral.Domain, Operation: secondOperation[o.neutral.Operation]},
					k.native, true, true)
			}
		}
	}
	return c.List()
}

func (r *release) resolve(f tracing.Filter) (tracing.Selection, error) {
	s, err := f.Resolve(tracing.ROCm, r.domains())
	if err != nil {
		return s, capture.Errorf(backend.ErrInvalidConfig, "rocprof: %w", err)
	}
	return s, nil
}
