package cupti

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/tracing"
)

// What cuptiGetVersion says. From 13.0, the number spells the release.
const (
	version129 = 27 // and 28
	version13  = 130000
	version131 = 130100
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
		return view, fmt.Errorf("CUPTI version %d is older than %s, the oldest supported release", version,
			tables.ABI.Releases[0].Name)
	}
	return view, nil
}

// known holds the releases that the tables describe exactly, by version.
var known sync.Map

func describe(view abi.View, version uint32, extra []extraCallback) *release {
	if !view.Exact || len(extra) > 0 {
		return newRelease(view, version, extra)
	}
	r, ok := known.Load(version)
	if !ok {
		r, _ = known.LoadOrStore(version, newRelease(view, version, nil))
	}
	return r.(*release)
}

func newRelease(view abi.View, version uint32, extra []extraCallback) *release {
	r := &release{view: view, version: version, extra: extra}
	r.describeCallbacks()
	for _, k := range view.Kinds() {
		offered := k.ID < planKinds && servedByCallbacks[k.Name] == 0 && !slices.Contains(kindsOfNVTX, k.Name)
		if layout, ok := view.Struct(k.Record); ok && offered {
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

func (r *release) domains() []tracing.DomainInfo {
	catalogue := decoding.Catalogue{}
	add := catalogue.Add
	for _, k := range r.kinds {
		for _, operation := range k.operationNames() {
			add(topic{Domain: k.native, Operation: operation}, k.native, true, false)
			if k.domain != k.native && !k.onRequest {
				add(topic{Domain: k.domain, Operation: operation}, k.native, true, k.launched)
			}
		}
	}
	for _, callbacks := range r.callbacks {
		for _, c := range callbacks {
			if c.native.Domain == "" {
				continue
			}
			add(c.native, c.native.Domain, true, true)
			if c.alias != "" {
				add(topic{Domain: c.alias, Operation: c.native.Operation}, c.alias, true, true)
				add(c.neutral, c.alias, true, true)
			}
			if c.neutral.Domain != "" {
				add(c.neutral, c.native.Domain, !c.callbackOnly, true)
			}
		}
	}
	return catalogue.List()
}
