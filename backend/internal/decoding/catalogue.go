package decoding

import (
	"cmp"
	"slices"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

var neutralOrder = []tracing.Domain{
	tracing.Runtime, tracing.Driver, tracing.Kernel, tracing.Copy, tracing.Memset, tracing.Memory,
	tracing.Sync, tracing.Marker, tracing.Module, tracing.Graph, tracing.Overhead,
}

// Catalogue gathers a backend's topics into its list of domains.
type Catalogue map[tracing.Domain]*tracing.DomainInfo

// Add lists a topic, which comes from the given native domain.
func (c Catalogue) Add(t capture.Topic, from tracing.Domain, buffered, callback bool) {
	info := c[t.Domain]
	if info == nil {
		info = &tracing.DomainInfo{Domain: t.Domain}
		c[t.Domain] = info
	}
	if t.Operation != "" {
		info.Operations = append(info.Operations, t.Operation)
	}
	if from != t.Domain && !slices.Contains(info.Native, from) {
		info.Native = append(info.Native, from)
	}
	info.Buffered = info.Buffered || buffered
	info.Callback = info.Callback || callback
}

// List has the neutral domains first, then the native ones by name.
func (c Catalogue) List() (list []tracing.DomainInfo) {
	for _, info := range c {
		slices.Sort(info.Operations)
		info.Operations = slices.Compact(info.Operations)
		list = append(list, *info)
	}
	rank := func(d tracing.Domain) uint { return uint(slices.Index(neutralOrder, d)) } // -1 is last
	slices.SortFunc(list, func(a, b tracing.DomainInfo) int {
		return cmp.Or(cmp.Compare(rank(a.Domain), rank(b.Domain)), cmp.Compare(a.Domain, b.Domain))
	})
	return list
}
