package session

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// union returns the request that serves all the subscribers.
func (run *run) union(watch capture.Watch) capture.Request {
	all := capture.Request{Watch: watch, Describe: run.describe}
	var filters []tracing.Filter
	for _, s := range run.subscribers {
		filters = append(filters, s.request.Trace)
		all.Stacks = all.Stacks || s.request.Stacks
		all.Listeners = append(all.Listeners, s.request.Listeners...)
		if s.request.UsesHardware() {
			all.Hardware = s.request.Hardware
		}
	}
	all.Trace = Unite(filters)
	return all
}

// Unite returns a filter that selects what any of the given ones does. Joining their items would
// not do, since within one filter a named operation narrows its bare domain.
func Unite(filters []tracing.Filter) tracing.Filter {
	filters = slices.CompactFunc(filters, func(a, b tracing.Filter) bool { return a.String() == b.String() })
	if len(filters) == 1 {
		return filters[0]
	}
	named := map[tracing.Domain][]tracing.Operation{}
	whole := map[tracing.Domain]bool{}
	for _, f := range filters {
		for domain, operations := range itemsOf(f) {
			whole[domain] = whole[domain] || len(operations) == 0
			named[domain] = append(named[domain], operations...)
		}
	}
	var all tracing.Filter
	for _, domain := range slices.Sorted(maps.Keys(named)) {
		if whole[domain] {
			all = all.With(domain)
		} else {
			all = all.With(domain, slices.Compact(slices.Sorted(slices.Values(named[domain])))...)
		}
	}
	return all
}

// itemsOf returns a filter's domains, each with the operations that it names.
func itemsOf(f tracing.Filter) map[tracing.Domain][]tracing.Operation {
	items := map[tracing.Domain][]tracing.Operation{}
	for _, item := range strings.FieldsFunc(f.String(), func(r rune) bool { return r == ',' }) {
		domain, operation, isNamed := strings.Cut(item, ":")
		operations := items[tracing.Domain(domain)]
		if isNamed {
			operations = append(operations, tracing.Operation(operation))
		}
		items[tracing.Domain(domain)] = operations
	}
	return items
}

// isSamePlan reports whether the collector need not be told of a new union. Functions cannot be
// compared, so it only counts the listeners.
func isSamePlan(a, b capture.Request) bool {
	return a.Trace.String() == b.Trace.String() && a.Stacks == b.Stacks && a.Watch == b.Watch &&
		len(a.Listeners) == len(b.Listeners)
}
