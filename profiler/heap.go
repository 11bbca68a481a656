package profiler

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/tracing"
)

var errNoHeap = capture.Errorf(ErrLocked,
	"profiler: allocations are not being recorded: set Options.Heap when the program first calls Open")

// WriteHeapProfile writes a pprof profile of the memory that has been allocated since Open, and of what
// is still in use, by stack, region and label. It has the sample types of Go's heap profile, and counts
// every block. The innermost frame of a sample is the kind of memory. To find a leak, compare two
// profiles with go tool pprof -base.
//
// It includes the calls that had returned when it was called, and waits about a tenth of a second for
// their records. If records were lost, a frame at the root and a comment say so.
// Without Options.Heap it gives ErrLocked.
func (p *Profiler) WriteHeapProfile(w io.Writer) error {
	if p.group != nil {
		if err := p.group.StartHeap(defaultStopTimeout); err != nil {
			return err
		}
	}
	h := p.heap()
	if h == nil {
		return errNoHeap
	}
	_, err := prefixed(h.WriteTo(w))
	return err
}

// HeapStats says how much of the memory that was allocated since Open is in use.
type HeapStats struct {
	// InUse has an entry for each device and kind that has had memory, in that order. It
	// has the vendor's blocks, and so none of those that are given to NoteAlloc.
	InUse []MemoryUse
	// Lost counts the records that may have been of allocations or frees. Unless it is
	// complete, the figures may be too high or too low.
	Lost tracing.Loss
	// Lag is how old the figures may be, as in Recording.Lag.
	Lag time.Duration
}

// MemoryUse is the memory of one kind on one device.
type MemoryUse struct {
	// Process is the ID of the process that has it.
	Process uint32
	// Device is an ordinal, or -1 for the host's memory.
	Device int
	// UUID is the device's. It is empty for the host's memory, and if the vendor gives none.
	UUID string
	// Kind is device, async, mapped, managed, pinned, array or static.
	Kind          string
	Blocks, Bytes int64
}

// HeapStats returns at once, with figures that are usually about a tenth of a second old. Without
// Options.Heap it gives ErrLocked.
func (p *Profiler) HeapStats() (HeapStats, error) {
	h := p.heap()
	if h == nil {
		return HeapStats{}, errNoHeap
	}
	inUse, lost, err := h.InUse()
	stats := HeapStats{Lost: lost, Lag: h.Lag()}
	for _, u := range inUse {
		use := MemoryUse{u.Process, int(u.Device), u.UUID, string(u.Kind), u.Blocks, u.Bytes}
		stats.InUse = append(stats.InUse, use)
	}
	slices.SortFunc(stats.InUse, func(a, b MemoryUse) int {
		return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Kind, b.Kind))
	})
	return prefixed(stats, err)
}

// NoteAlloc tells the heap profile that the program's own pool has handed out a block. The block counts
// as pooled memory, under the caller's stack and the labels and regions of ctx. While it is in use, its
// bytes are taken out of the vendor's block around it, so the total in use stays the same.
// Without Options.Heap, NoteAlloc does nothing.
func (p *Profiler) NoteAlloc(ctx context.Context, address, bytes uint64) {
	if h := p.heap(); h != nil {
		h.PoolAllocate(address, int64(min(bytes, math.MaxInt64)), origin.OfCaller(ctx, 1))
	}
}

// NoteFree tells the heap profile that the block which NoteAlloc was given at this address is back in
// the pool. Call it before the pool can hand the address out again.
func (p *Profiler) NoteFree(address uint64) {
	if h := p.heap(); h != nil {
		h.PoolFree(address)
	}
}
