package decoder

import (
	"cmp"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	maxNodes = 1 << 19
	// A graph's work can report after the graph is destroyed, so the last this many
	// nodes of destroyed graphs are kept.
	maxDestroyedNodes = 1 << 16
	// A replay's work can also report after its nodes were updated, so each keeps this many versions.
	maxVersions = 8
)

// contents is what a graph's node was made with, or last updated to.
type contents struct {
	capture *tracing.Origin
	// symbol is its kernel's, if the collector told it. CUPTI's records can have another.
	symbol string
	// changes is what graphTable.changes was when the collector told the symbol.
	changes uint32
}

// node is one version of a graph's node.
type node struct {
	contents
	// recorded is the name in CUPTI's first record of it.
	recorded string
	since    int64
	before   *node
}

// kernelName corrects the name in a node's record, unless another kernel may have been put into
// the node. Before the node's first record, any change to any node may have done that. After it,
// a different name in a record shows that it was done.
func (t *graphTable) kernelName(id uint64, time int64, recorded string) string {
	n := t.at(id, time)
	if n == nil || n.symbol == "" || n.recorded == "" && n.changes != t.changes {
		return recorded
	}
	n.recorded = cmp.Or(n.recorded, recorded)
	if n.recorded != recorded {
		return recorded
	}
	return n.symbol
}

// graphTable holds nodes by their ids, which are a graph's id and an index.
type graphTable struct {
	graphs                map[uint32][]node
	destroyed             []uint32
	nodes, destroyedNodes int
	// overflowed says that captures were forgotten.
	overflowed bool
	// changes counts the times that some nodes may have been given other kernels.
	changes uint32
}

// at returns the version that a node had at a time, or nil.
func (t *graphTable) at(id uint64, time int64) *node {
	nodes := t.graphs[uint32(id>>32)]
	if uint32(id) >= uint32(len(nodes)) {
		return nil
	}
	n := &nodes[uint32(id)]
	for n.before != nil && time < n.since {
		n = n.before
	}
	return n
}

func (t *graphTable) contentsAt(id uint64, time int64) contents {
	if n := t.at(id, time); n != nil {
		return n.contents
	}
	return contents{}
}

func (t *graphTable) capture(id uint64, time int64) *tracing.Origin {
	return t.contentsAt(id, time).capture
}

// place returns nil if there is no room.
func (t *graphTable) place(id uint64) *node {
	graph, index := uint32(id>>32), int64(uint32(id))
	if more := index + 1 - int64(len(t.graphs[graph])); more > 0 {
		if t.graphs == nil || int64(t.nodes)+more > maxNodes {
			*t = graphTable{graphs: map[uint32][]node{}, overflowed: t.graphs != nil}
		}
		if index >= maxNodes {
			return nil
		}
		more := int(index) + 1 - len(t.graphs[graph])
		t.graphs[graph], t.nodes = append(t.graphs[graph], make([]node, more)...), t.nodes+more
	}
	return &t.graphs[graph][index]
}

func (t *graphTable) set(id uint64, c contents, since int64) {
	if c == t.contentsAt(id, since) {
		return
	}
	n := t.place(id)
	if n == nil {
		return
	}
	*n = node{contents: c, since: since, before: new(*n)}
	for range maxVersions {
		if n.before != nil {
			n = n.before
		}
	}
	n.before = nil
}

func (t *graphTable) make(id uint64, c contents) {
	if c != t.contentsAt(id, 0) {
		if n := t.place(id); n != nil {
			*n = node{contents: c}
		}
	}
}

func (t *graphTable) destroy(graph uint32) {
	if len(t.graphs[graph]) == 0 {
		return
	}
	t.destroyed, t.destroyedNodes = append(t.destroyed, graph), t.destroyedNodes+len(t.graphs[graph])
	for len(t.destroyed) > 1 && (t.destroyedNodes > maxDestroyedNodes || len(t.destroyed) > maxDestroyedNodes) {
		size := len(t.graphs[t.destroyed[0]])
		delete(t.graphs, t.destroyed[0])
		t.destroyed, t.destroyedNodes, t.nodes = t.destroyed[1:], t.destroyedNodes-size, t.nodes-size
	}
}

// History is what outlasts a recording: a graph is replayed long after its capture.
type History struct {
	pushed rangeStacks
	graphs graphTable
	// Failure is why an earlier history was given up, if one was.
	Failure string
}

// note takes a record of one of the lasting types, and ignores any other.
func (h *History) note(record uint16, p []byte, origins *decoding.Origins) {
	switch {
	case record == wire.RecordOpenRanges && len(p) >= wire.OpenRangesSize:
		open, rest := wire.Split[wire.OpenRanges](p)
		h.pushed.replace(open.Thread, open.Count, rest)
	case record == wire.RecordNodeName && len(p) >= 8:
		id := le.Uint64(p)
		h.graphs.make(id, contents{h.graphs.capture(id, 0), h.pushed.texts.Intern(p[8:]), h.graphs.changes})
	case record == wire.RecordNodeName:
		h.graphs.changes++
	case record == wire.RecordNode && len(p) >= wire.NodeSize:
		n, rawOrigin := wire.Split[wire.Node](p)
		time, id, original := int64(n.Time), n.ID, n.Original
		switch g := &h.graphs; cupti.ResourceCallbackID(n.What) {
		case cupti.ResourceCallbackGraphNodeCreated:
			g.make(id, contents{capture: origins.Code(rawOrigin, h.pushed.of(n.Thread))})
		case cupti.ResourceCallbackGraphNodeCloned: // it follows the clone's creation
			g.make(id, g.contentsAt(original, time))
		case cupti.ResourceCallbackGraphNodeUpdated: // here the original is the one that changes
			g.set(original, g.contentsAt(id, time), time)
		case cupti.ResourceCallbackGraphDestroyStarting:
			g.destroy(uint32(id))
		}
	}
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
