package capture

import "github.com/gpuprof/gpuprof/tracing"

// Topic is an operation within its domain.
type Topic struct {
	Domain    tracing.Domain
	Operation tracing.Operation
}

// In reports whether s selects t. It selects no empty topic.
func (t Topic) In(s tracing.Selection) bool { return t.Domain != "" && s.Has(t.Domain, t.Operation) }

// View says which events one filter gives, so that they can be picked from a run that records more.
type View struct {
	// Rules has an entry for each topic of which the filter gives some events.
	Rules map[Topic]Rule
	// KernelMode names the way in which kernels are timed, if there are several and the filter
	// selects kernels. All the subscribers of a run must agree on it.
	KernelMode string
	// Unbuffered says that none of the events wait in the vendor's buffers, behind unfinished work.
	Unbuffered bool
}

// Rule says which events of a topic a filter gives.
type Rule struct {
	// All says that it gives every one, and Launches that it gives those that launch work.
	All, Launches bool
	// DescribesObjects is for events that describe the objects that exist, and so have no time of their own.
	DescribesObjects bool
	// Rename, if not empty, is the topic under which the filter gives them.
	Rename Topic
}

// Add gives the view the events of a rule too.
func (v *View) Add(t Topic, r Rule) {
	if !r.All && !r.Launches {
		return
	}
	if v.Rules == nil {
		v.Rules = map[Topic]Rule{}
	}
	known := v.Rules[t]
	r.All = r.All || known.All
	r.Launches = r.Launches || known.Launches
	v.Rules[t] = r
}
