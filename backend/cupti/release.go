package cupti

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/tracing"
)

// What cuptiGetVersion says. From 13.0, the number spells the release.
const (
	version129 = 27 // and 28
	version13  = 130000
	version132 = 130200
)

// release is everything that depends on which libcupti a process has loaded.
type release struct {
	view      abi.View
	version   uint32
	extra     []extraCallback
	callbacks [planDomains][]callback // by domain and id
	kinds     []*kind
}

// extraCallback is an API function that the library has and the tables lack.
type extraCallback struct {
	Domain CallbackDomain
	ID     uint32
	Name   string
}

func viewOf(version uint32) (abi.View, error) {
	view, ok := tables.ABI.Select(version)
	if !ok {
		return view, fmt.Errorf("CUPTI version %d is older than %s, the oldest supported release", version, tables.ABI.Releases[0].Name)
	}
	return view, nil
}

func describe(view abi.View, version uint32, extra []extraCallback) *release {
	r := &release{view: view, version: version, extra: extra}
	r.describeCallbacks()
	for _, k := range view.Kinds() {
		if layout, ok := view.Struct(k.Record); ok && k.ID < planKinds && servedByCallbacks[k.Name] == 0 {
			r.kinds = append(r.kinds, newKind(view, k, layout))
		}
	}
	return r
}

func (r *release) name() string {
	switch {
	case r.view.Exact:
		return r.view.Release.Name
	case r.version >= version13:
		return fmt.Sprintf("%d.%d", r.version/10000, r.version/100%100)
	}
	return fmt.Sprintf("API version %d", r.version)
}

func native(name string) tracing.Domain { return tracing.Domain(string(tracing.CUDA) + "." + name) }

var neutralOrder = []tracing.Domain{
	tracing.Runtime, tracing.Driver, tracing.Kernel, tracing.Copy, tracing.Memset, tracing.Memory,
	tracing.Sync, tracing.Marker, tracing.Module, tracing.Graph, tracing.Overhead,
}

// domains lists the neutral domains, then the native ones by name.
func (r *release) domains() []tracing.DomainInfo {
	infos := map[tracing.Domain]*tracing.DomainInfo{}
	add := func(t topic, from tracing.Domain, buffered, callback bool) {
		info := infos[t.domain]
		if info == nil {
			info = &tracing.DomainInfo{Domain: t.domain}
			infos[t.domain] = info
		}
		if t.operation != "" {
			info.Operations = append(info.Operations, t.operation)
		}
		if from != t.domain && !slices.Contains(info.Native, from) {
			info.Native = append(info.Native, from)
		}
		info.Buffered = info.Buffered || buffered
		info.Callback = info.Callback || callback
	}
	for _, k := range r.kinds {
		for _, operation := range k.operationNames() {
			add(topic{k.native, operation}, k.native, true, false)
			if k.domain != k.native && !k.onRequest {
				add(topic{k.domain, operation}, k.native, true, k.launched)
			}
		}
	}
	for _, callbacks := range r.callbacks {
		for _, c := range callbacks {
			if c.native.domain == "" {
				continue
			}
			add(c.native, c.native.domain, true, true)
			if c.alias != "" {
				add(topic{c.alias, c.native.operation}, c.alias, true, true)
				add(c.neutral, c.alias, true, true)
			}
			if c.neutral.domain != "" {
				add(c.neutral, c.native.domain, !c.callbackOnly, true)
			}
		}
	}

	var list []tracing.DomainInfo
	for _, info := range infos {
		slices.Sort(info.Operations)
		info.Operations = slices.Compact(info.Operations)
		list = append(list, *info)
	}
	rank := func(d tracing.Domain) int {
		if i := slices.Index(neutralOrder, d); i >= 0 {
			return i
		}
		return len(neutralOrder)
	}
	slices.SortFunc(list, func(a, b tracing.DomainInfo) int {
		return cmp.Or(cmp.Compare(rank(a.Domain), rank(b.Domain)), cmp.Compare(a.Domain, b.Domain))
	})
	return list
}
