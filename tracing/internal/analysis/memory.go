package analysis

import (
	"fmt"

	"github.com/gpuprof/gpuprof/internal/heap"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/allocators"
)

// Memory is how much of the GPUs' memory was in use, of that which was allocated while it was
// recorded. It sums all GPUs and processes. Its figures are nil if they are not known.
type Memory struct {
	Peak *int64 `json:"peak_bytes"`
	// End is what the last processes held as they exited, if all have.
	End *int64 `json:"end_bytes"`
	// Curve has a point for each stretch of time in which the bytes changed.
	Curve []MemoryPoint `json:"-"`
}

// MemoryPoint has the most bytes and the last of a stretch of time, which begins at Time from the
// start of the recording.
type MemoryPoint struct {
	Time int64 `json:"time"`
	Peak int64 `json:"peak"`
	Last int64 `json:"last"`
}

// maxMemoryPoints bounds a curve. Its stretches double when it is full.
const maxMemoryPoints = 1 << 10

// memorySums follows the bytes up to the window's end.
type memorySums struct {
	curve       heap.Curve
	bytes, peak int64
	points      []MemoryPoint
	// A stretch is 1<<shift nanoseconds long.
	shift     int
	untracked uint64

	allocators allocators.Set
	// heldAtExit has the bytes of the processes that exited within the window.
	heldAtExit map[uint32]int64
	// end is Memory.End, once the recording is closed, and released what other exits than the last took with them.
	end, released int64
}

func (b *Builder) changeMemory(time int64, place heap.Place, bytes int64) {
	m := &b.memory
	if bytes > 0 {
		delete(m.heldAtExit, place.Process) // any exit was that of an earlier program with this ID
	}
	if place.Device == heap.NoDevice || time >= b.to {
		return
	}
	m.bytes += bytes
	m.peak = max(m.peak, m.bytes)
	if time < b.from {
		m.peak, m.points, time = m.bytes, m.points[:0], b.from
	}
	m.addPoint(MemoryPoint{max(time-b.header.Start, 0), m.bytes, m.bytes})
	for len(m.points) > maxMemoryPoints {
		narrow := m.points
		m.shift, m.points = m.shift+1, nil
		for _, p := range narrow {
			m.addPoint(p)
		}
	}
}

func (b *Builder) noteHeldAtExit(time int64, process uint32, held []heap.Block) {
	if time < b.from || time >= b.to {
		return
	}
	for _, block := range held {
		if block.Device != heap.NoDevice {
			b.memory.heldAtExit[process] += block.Bytes
			b.memory.released += block.Bytes
		}
	}
}

func (m *memorySums) close() {
	m.untracked = m.curve.Close()
	m.end = m.bytes
	for _, exit := range m.allocators.Close() {
		m.end += m.heldAtExit[exit.Process]
		m.released -= m.heldAtExit[exit.Process]
	}
}

func (m *memorySums) addPoint(p MemoryPoint) {
	if last := len(m.points) - 1; last >= 0 && m.points[last].Time>>m.shift >= p.Time>>m.shift {
		m.points[last].Peak, m.points[last].Last = max(m.points[last].Peak, p.Peak), p.Last
		return
	}
	m.points = append(m.points, p)
}

// addMemory gives a report its Memory, and says if that may be wrong.
func (b *Builder) addMemory(r *Report) {
	m := &b.memory
	selected, partly := heap.Selected(b.header.Filter)
	if partly || !selected && !b.sawMemory {
		return
	}
	r.Memory = Memory{new(m.peak), new(m.end), m.points}
	if !heap.LossOf(b.stats).Complete() {
		r.add(tracing.NoticeIncomplete,
			"The memory in use may be too high or too low, as some allocations or frees may be missing.")
	}
	if m.allocators.Paused(&b.sweep.intervals, b.to) {
		r.add(tracing.NoticeNotRecorded, "The memory in use may be too high or too low, "+
			"as a process may have allocated or freed some while it was not being recorded.")
	}
	if text := m.allocators.Notice(m.released); text != "" {
		r.add(tracing.NoticeOther, text)
	}
	if m.end > m.peak {
		r.add(tracing.NoticeOther, "The memory at the end is more than the peak: "+
			"it adds up what the last processes held as each of them exited.")
	}
	if m.untracked > 0 {
		r.add(tracing.NoticeDetailLost, fmt.Sprintf(
			"The memory in use is too low: it lacks %d allocations, as too many blocks were in use.", m.untracked))
	}
}
