package cupti

import (
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/tracing"
)

func (d *decoder) launchOrigin(c *call, of *callback, raw []byte) *tracing.Origin {
	return d.LaunchOrigin(decoding.Launch{Thread: c.thread, Time: c.time, Work: of.launches, Raw: raw}, d.pushed.of)
}

// node notes a change to a graph. A node that is captured in a backward pass has the
// regions of the thread that waits for the pass, as its launch does.
func (d *decoder) node(p []byte) {
	d.note(recordNode, p, &d.Origins)
	if len(p) < nodeSize || ResourceCallbackID(le.Uint32(p[28:])) != ResourceCallbackGraphNodeCreated {
		return
	}
	id, thread := le.Uint64(p[8:]), le.Uint32(p[24:])
	if len(d.threads.Get(thread).Open) == 0 {
		return // no launch made it
	}
	if capture, ok := d.BackwardCapture(thread); ok {
		d.graphs.make(id, contents{capture: capture})
	}
}
