package decoder

import (
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/tracing"
)

func (d *Decoder) launchOrigin(c *wire.Call, of *release.Callback, raw []byte) *tracing.Origin {
	launch := decoding.Launch{Thread: c.Thread, Time: int64(c.Time), Work: of.Launches, Raw: raw}
	return d.LaunchOrigin(launch, d.pushed.of)
}

// node notes a change to a graph. A node that is captured in a backward pass has the
// regions of the thread that waits for the pass, as its launch does.
func (d *Decoder) node(p []byte) {
	d.note(wire.RecordNode, p, &d.Origins)
	if len(p) < wire.NodeSize {
		return
	}
	n, _ := wire.Split[wire.Node](p)
	if cupti.ResourceCallbackID(n.What) != cupti.ResourceCallbackGraphNodeCreated {
		return
	}
	if len(d.threads.Get(n.Thread).Open) == 0 {
		return // no launch made it
	}
	if capture, ok := d.BackwardCapture(n.Thread); ok {
		d.graphs.make(n.ID, contents{capture: capture})
	}
}
