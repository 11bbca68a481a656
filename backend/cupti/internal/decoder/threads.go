package decoder

import (
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/tracing"
)

func (d *Decoder) launchOrigin(c *call, of *release.Callback, raw []byte) *tracing.Origin {
	return d.LaunchOrigin(decoding.Launch{Thread: c.thread, Time: c.time, Work: of.Launches, Raw: raw}, d.pushed.of)
}

// node notes a change to a graph. A node that is captured in a backward pass has the
// regions of the thread that waits for the pass, as its launch does.
func (d *Decoder) node(p []byte) {
	d.Note(wire.RecordNode, p, &d.Origins)
	if len(p) < wire.NodeSize || cupti.ResourceCallbackID(le.Uint32(p[28:])) != cupti.ResourceCallbackGraphNodeCreated {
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
