//go:build rocm && linux && cgo

package collector

import (
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// viewOf returns which events a planned recording gives. It names them as the decoder does.
func viewOf(r *release.Release, planned *recording) (v capture.View) {
	trace := planned.trace
	for _, k := range r.Kinds {
		for id := range k.Operations {
			o := &k.Operations[id]
			native := capture.Rule{All: o.Native.In(trace)}
			if o.Neutral.Domain == "" || o.Neutral.Domain == tracing.Marker {
				// A marker's call and its range are two events.
				v.Add(o.Native, native)
				v.Add(o.Neutral, capture.Rule{All: o.Neutral.In(trace)})
				continue
			}
			launches := !k.Buffered && planned.plan.Operations[k.ID][id]&wire.DoLaunch != 0
			for _, t := range neutralTopics(o) {
				v.Add(t, capture.Rule{All: native.All || t.In(trace), Launches: launches})
			}
		}
	}
	return v
}

// neutralTopics returns the topics that an operation's events can have.
func neutralTopics(o *release.Operation) []capture.Topic {
	other := o.Neutral
	switch o.Neutral.Operation {
	case tracing.Load:
		other.Operation = tracing.Unload
	case tracing.DeviceToDevice:
		other.Operation = tracing.PeerToPeer
	}
	return []capture.Topic{o.Neutral, other}
}
