package decoder

import (
	"maps"
	"slices"

	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/tracing"
)

type openRange struct {
	start  int64
	thread uint32
	name   string
	// all has the names of a pushed range and of those around it.
	all decoding.Ranges
}

// markerTable holds ROCTx's open ranges: a stack for each thread, and those that
// have an id.
type markerTable struct {
	decoding.Texts
	pushed  decoding.Threads[openRange]
	started map[uint64]openRange
	open    int
	// refused counts, by thread, pushes whose pops must be skipped.
	refused map[uint32]int
}

// of returns the ranges that a thread has pushed.
func (m *markerTable) of(thread uint32) decoding.Ranges {
	if m.open > 0 {
		if open := m.pushed.Get(thread).Open; len(open) > 0 {
			return open[len(open)-1].all
		}
	}
	return ""
}

func (m *markerTable) sweep(visit func(*openRange)) {
	m.pushed.Sweep(visit)
	for _, id := range slices.Sorted(maps.Keys(m.started)) {
		r := m.started[id]
		visit(&r)
	}
}

// marker takes the exit of a ROCTx call. The end of a range that began before
// the recording finds nothing open.
func (d *Decoder) marker(c *Call, entered int64, text []byte, b *tracing.Batch) {
	m := &d.markers
	if m.started == nil {
		m.started, m.refused = map[uint64]openRange{}, map[uint32]int{}
	}
	begun := openRange{start: entered, thread: c.Thread, name: m.Intern(text)}
	full := m.open >= decoding.MaxOpenRanges
	switch t := m.pushed.Get(c.Thread); rocprof.MarkerCoreOperation(c.Operation) {
	case rocprof.MarkerCoreRoctxMarkA:
		e := d.addRange(b, &begun, entered)
		e.Operation = tracing.Mark
	case rocprof.MarkerCoreRoctxRangePushA:
		if full || m.refused[c.Thread] > 0 {
			m.refused[c.Thread]++
			d.TooManyRanges()
			return
		}
		begun.all = m.Push(m.of(c.Thread), text)
		t.Open = append(t.Open, begun)
		m.open++
	case rocprof.MarkerCoreRoctxRangePop:
		if m.refused[c.Thread] > 0 {
			m.refused[c.Thread]--
		} else if last := len(t.Open) - 1; last >= 0 {
			d.addRange(b, &t.Open[last], c.Time)
			t.Remove(last)
			m.open--
		}
	case rocprof.MarkerCoreRoctxRangeStartA:
		if full {
			d.TooManyRanges()
			return
		}
		m.started[c.Value] = begun
		m.open++
	case rocprof.MarkerCoreRoctxRangeStop:
		if r, ok := m.started[c.Value]; ok {
			d.addRange(b, &r, c.Time)
			delete(m.started, c.Value)
			m.open--
		}
	}
}

func (d *Decoder) addRange(b *tracing.Batch, r *openRange, end int64) *tracing.Event {
	e := d.Add(b, topic{Domain: tracing.Marker, Operation: tracing.Range}, r.start, end)
	e.Name, e.Thread = r.name, r.thread
	return e
}
