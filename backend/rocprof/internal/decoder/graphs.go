package decoder

import "github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"

// graphGeneration is the least number of graph launches that are remembered.
const graphGeneration = 1 << 15

// graphTable has the graph of each recent graph launch. Nothing tells when a graph has reported
// all its work, so the table forgets the older of its two generations when the newer one is full.
type graphTable struct{ newer, older map[uint64]uint64 }

func (t *graphTable) add(g wire.Graph) {
	if t.newer == nil || len(t.newer) == graphGeneration {
		t.older, t.newer = t.newer, map[uint64]uint64{}
	}
	t.newer[g.Launch] = g.Graph
}

// of returns zero for a launch that is not a graph's, or that has been forgotten.
func (t *graphTable) of(launch uint64) uint64 {
	if graph, ok := t.newer[launch]; ok {
		return graph
	}
	return t.older[launch]
}
