package perfetto

import (
	"fmt"

	"github.com/gpuprof/gpuprof/internal/heap"
)

// memoryGraph is the counter track of one kind of memory on one device.
type memoryGraph struct {
	graph
	bytes int64
}

// memoryGraphs shows the memory in use, of that which was allocated during the recording.
type memoryGraphs struct {
	curve   heap.Curve
	byPlace map[heap.Place]*memoryGraph
	// off says that the filter has only some of the allocations and frees.
	off bool
}

func (w *Writer) changeMemory(time int64, place heap.Place, bytes int64) {
	g := w.memory.byPlace[place]
	if g == nil {
		if len(w.memory.byPlace) >= w.limits.entries {
			return // the events still show
		}
		g = w.newMemoryGraph(place)
	}
	g.bytes += bytes
	w.writePoint(&g.graph, max(time, 0), float64(g.bytes))
}

func (w *Writer) newMemoryGraph(place heap.Place) *memoryGraph {
	name, parent := fmt.Sprintf("%s memory in use", place.Kind), w.tracks.process(place.Process)
	if place.Device >= 0 {
		name = fmt.Sprintf("GPU %d %s", place.Device, name)
		parent = w.tracks.device(place.Process, uint32(place.Device))
	}
	w.tracks.lastUUID++
	g := &memoryGraph{graph: graph{uuid: w.tracks.lastUUID}}
	w.memory.byPlace[place] = g
	w.out.packet(packetTrackDescriptor,
		message(nil).uint(trackUUID, g.uuid).uint(trackParent, parent).text(trackName, name).nested(trackCounter, nil))
	return g
}
