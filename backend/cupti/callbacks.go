package cupti

import (
	"regexp"
	"strings"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/tracing"
)

type topic = decoding.Topic

// callback is one of CUPTI's callback ids in gpuprof's terms.
type callback struct {
	native topic
	// neutral is empty if there is no such name. With callbackOnly, the neutral
	// domain's buffered events come from activity records instead.
	neutral      topic
	callbackOnly bool
	// alias is the activity kind that covers the same calls.
	alias tracing.Domain
	// function is an API call's whole name, with its version.
	function string

	// launches is the kind of work that an API call hands to the GPU, if any.
	// Graph stands for all three.
	launches tracing.Domain
	work     uint8 // the same, as a work* constant
	// phase is empty for API calls, which have an entry and an exit.
	phase           tracing.Phase
	perThreadStream bool // its null stream is the calling thread's own
	noStatus        bool // the function returns something other than an error code
}

// API calls are taken from callbacks even where activity records exist: those
// cannot be filtered by function on every release, and die with the process.
var servedByCallbacks = map[string]CallbackDomain{
	"driver":  CallbackDomainDriverAPI,
	"runtime": CallbackDomainRuntimeAPI,
}

// The patterns also cover functions that later releases may add.
var (
	versionSuffix = regexp.MustCompile(`(_v\d+|_ptsz|_ptds)+$`)
	launchName    = regexp.MustCompile(`^_*cu(?:da|64)?(?:(Launch(?:$|Grid|Kernel|CooperativeKernel))|(Memcpy)|(Memset)|(GraphLaunch))`)
	launchGroups  = []tracing.Domain{1: tracing.Kernel, tracing.Copy, tracing.Memset, tracing.Graph}
	noStatusName  = regexp.MustCompile(`^cuda(GetErrorString|GetErrorName|CreateChannelDesc)$`)
)

var resourceTopics = map[tracing.Operation]topic{
	"module_loaded":          {Domain: tracing.Module, Operation: tracing.Load},
	"module_unload_starting": {Domain: tracing.Module, Operation: tracing.Unload},
	"graph_created":          {Domain: tracing.Graph, Operation: tracing.Create},
	"graphexec_created":      {Domain: tracing.Graph, Operation: tracing.Instantiate},
	"graph_destroy_starting": {Domain: tracing.Graph, Operation: tracing.Destroy},
}

var synchronizeTopics = map[tracing.Operation]topic{
	"stream_synchronized":  {Domain: tracing.Sync, Operation: tracing.WaitStream},
	"context_synchronized": {Domain: tracing.Sync, Operation: tracing.WaitDevice},
}

var nvtxName = regexp.MustCompile(`^nvtx(?:Domain)?(Mark|RangePush|RangeStart|RangePop|RangeEnd)(?:A|W|Ex|)$`)

func (r *release) describeCallbacks() {
	names := map[CallbackDomain]tracing.Domain{}
	add := func(domain CallbackDomain, id uint32, name string) {
		if names[domain] == "" || domain >= planDomains || id >= planCallbacks {
			return
		}
		for len(r.callbacks[domain]) <= int(id) {
			r.callbacks[domain] = append(r.callbacks[domain], callback{})
		}
		r.callbacks[domain][id] = newCallback(domain, names[domain], name)
	}
	for _, d := range r.view.Domains() {
		names[CallbackDomain(d.ID)] = native(d.Name)
		for _, operation := range d.Operations {
			add(CallbackDomain(d.ID), uint32(operation.Value), operation.Name)
		}
	}
	for _, e := range r.extra {
		add(e.Domain, e.ID, e.Name)
	}
}

func newCallback(domain CallbackDomain, nativeDomain tracing.Domain, name string) callback {
	c := callback{
		native: topic{Domain: nativeDomain, Operation: tracing.Operation(strings.ToLower(name))},
		phase:  tracing.Instant,
	}
	switch domain {
	case CallbackDomainDriverAPI:
		return newAPICallback(nativeDomain, tracing.Driver, name)
	case CallbackDomainRuntimeAPI:
		return newAPICallback(nativeDomain, tracing.Runtime, name)
	case CallbackDomainResource:
		c.neutral = resourceTopics[c.native.Operation]
	case CallbackDomainSynchronize:
		c.neutral, c.callbackOnly = synchronizeTopics[c.native.Operation], true
	case CallbackDomainNVTX:
		return newMarkerCallback(nativeDomain, name)
	}
	return c
}

func newAPICallback(nativeDomain, neutral tracing.Domain, name string) callback {
	perThreadStream := strings.Contains(name, "_ptsz")
	function := name
	name = versionSuffix.ReplaceAllString(name, "")
	c := callback{
		function: function,
		native:   topic{Domain: nativeDomain, Operation: tracing.Operation(name)},
		neutral:  topic{Domain: neutral, Operation: tracing.Operation(name)},
		alias:    native(string(neutral)),
		noStatus: noStatusName.MatchString(name),

		perThreadStream: perThreadStream,
	}
	for group, text := range launchName.FindStringSubmatch(name) {
		if text != "" {
			c.launches, c.work = launchGroups[group], uint8(group-1)
		}
	}
	return c
}

// newMarkerCallback returns no callback for a function that the collector does not serve.
func newMarkerCallback(nativeDomain tracing.Domain, name string) callback {
	match := nvtxName.FindStringSubmatch(name)
	if match == nil {
		return callback{}
	}
	c := callback{
		native:  topic{Domain: nativeDomain, Operation: tracing.Operation(name)},
		neutral: topic{Domain: tracing.Marker, Operation: tracing.Range}, callbackOnly: true,
	}
	switch match[1] {
	case "Mark":
		c.neutral.Operation, c.phase = tracing.Mark, tracing.Instant
	case "RangePush", "RangeStart":
		c.phase = tracing.Enter
	default:
		c.phase = tracing.Exit
	}
	return c
}

// selectedBy returns the name under which s selects the callback: the neutral
// one where that is selected too, and always for an API call.
func (c *callback) selectedBy(s tracing.Selection, buffered bool) (topic, bool) {
	switch {
	case c.alias != "":
		return c.neutral, c.neutral.In(s) || c.native.In(s) || s.Has(c.alias, c.native.Operation)
	case c.neutral.In(s) && (!buffered || !c.callbackOnly):
		return c.neutral, true
	}
	return c.native, c.native.In(s)
}

// launchesAny reports whether the call can launch work of one of the domains.
func (c *callback) launchesAny(work map[tracing.Domain]bool) bool {
	if c.launches == tracing.Graph {
		return len(work) > 0
	}
	return work[c.launches]
}

// lookup returns nil for an id that the release does not have.
func (r *release) lookup(domain uint8, id uint16) *callback {
	if domain >= planDomains || int(id) >= len(r.callbacks[domain]) || r.callbacks[domain][id].native.Domain == "" {
		return nil
	}
	return &r.callbacks[domain][id]
}
