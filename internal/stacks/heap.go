package stacks

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/gpuprof/gpuprof/internal/heap"
	"github.com/gpuprof/gpuprof/tracing"
)

// heapTypes are those of Go's heap profile.
func heapTypes() []*profile.ValueType {
	return []*profile.ValueType{
		{Type: "alloc_objects", Unit: "count"}, {Type: "alloc_space", Unit: "bytes"},
		{Type: "inuse_objects", Unit: "count"}, {Type: "inuse_space", Unit: "bytes"},
	}
}

// These are comments of heap profiles.
const (
	heapLoss = "Memory that seems to be in use may have been freed, and other memory may be missing."
	heapLate = "PARTIAL: allocations are recorded only from the first request for the heap on. Older memory is " +
		"missing, and so are its frees: a block that replaces an older one looks like growth. " +
		"For all the memory, start the program with gpuprof serve --flight 10s."
	heapOutside = "%d bytes of pooled memory lie in no recorded block of the vendor's. Their pool was freed " +
		"without NoteFree for each block, or is in mapped memory, or is older than the recording."
	heapChange    = "This is the change over some time. For the memory in use, ask without seconds."
	heapUnchanged = "No allocation or free was recorded in this time. A framework that keeps a pool, as PyTorch " +
		"and JAX do, allocates only when that grows. Ask for longer, or use the framework's own memory profiler."
)

// Heap holds what each origin has allocated, and the blocks that are still in use.
type Heap struct {
	allocated *Sum
	// driver has the vendor's blocks, and pool those that the program has reported.
	driver, pool heap.Table
}

// NewHeap returns an empty Heap.
func NewHeap() *Heap { return &Heap{allocated: newTally("allocations")} }

// SetHost is as for a Sum.
func (h *Heap) SetHost(host string) { h.allocated.SetHost(host) }

// Add adds the allocations and frees of b. It keeps origins, and nothing else.
func (h *Heap) Add(b *tracing.Batch) {
	h.allocated.describe(b.Processes)
	for i := range b.Events {
		switch e := &b.Events[i]; {
		case !heap.IsChange(e):
		case e.Operation == tracing.Free:
			h.driver.Free(e.Process, e.Address, heap.TimeOf(e))
		default:
			block := heap.BlockOf(e)
			h.driver.Allocate(block)
			h.allocated.tallyBlock(&block)
		}
	}
	h.allocated.divide()
}

// PoolAllocate adds a block of the program's own pool. Calls of it and of PoolFree count in their order.
func (h *Heap) PoolAllocate(address uint64, bytes int64, o *tracing.Origin) {
	block := heap.Block{
		Place: heap.Place{Device: heap.NoDevice, Kind: heap.Pooled}, Address: address, Bytes: bytes, Origin: o,
	}
	h.pool.Allocate(block)
	h.allocated.tallyBlock(&block)
	// This runs on the program's goroutine, so a batch's blocks are mostly left for Add or Snapshot to divide.
	if h.allocated.batches.isFull() {
		h.allocated.divide()
	}
}

// PoolFree removes such a block.
func (h *Heap) PoolFree(address uint64) { h.pool.Free(0, address, 0) }

// FreeProcess removes the blocks of a process that had ended by this time, and returns their size.
func (h *Heap) FreeProcess(process uint32, exit int64) (bytes int64) {
	for _, block := range h.driver.FreeProcess(process, exit) {
		bytes += block.Bytes
	}
	return bytes
}

// InUse returns the sums of the vendor's blocks, and what they are known to lack.
func (h *Heap) InUse() (map[heap.Place]heap.Amount, tracing.Loss) {
	return h.driver.InUse(), tracing.Loss{Dropped: h.driver.Untracked}
}

func (s *Sum) tallyBlock(b *heap.Block) {
	s.tally(string(b.Kind)+" memory", b.Process, b.Origin, amounts{count: 1, bytes: b.Bytes})
}

// HeapSnapshot is a Heap at one moment.
type HeapSnapshot struct {
	// BeganLate says that some process had been at work before the recording began.
	BeganLate bool

	allocated    *Sum
	driver, pool []heap.Block
	untracked    uint64
}

// Snapshot does little more than copy, and leaves the costly part to Encode.
func (h *Heap) Snapshot() *HeapSnapshot {
	h.allocated.divide()
	return &HeapSnapshot{
		allocated: h.allocated.Clone(), driver: h.driver.Blocks(), pool: h.pool.Blocks(),
		untracked: h.driver.Untracked + h.pool.Untracked,
	}
}

// Encode writes a gzipped pprof profile with the sample types of Go's heap profile. Call it only once.
func (s *HeapSnapshot) Encode(w io.Writer, h tracing.Header, stats tracing.Stats) error {
	blocks, outside := heap.Carve(s.driver, s.pool)
	// The oldest come first, so that a block is rounded and folded alike in every profile.
	slices.SortFunc(blocks, func(a, b heap.Block) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Address, b.Address))
	})
	// They have a Sum of their own, so that the stacks of freed memory never crowd out that of a leak.
	inUse := newTally("blocks in use")
	inUse.hosts, inUse.processes = s.allocated.hosts, s.allocated.processes
	for i := range blocks {
		inUse.tallyBlock(&blocks[i])
	}
	inUse.divide()
	p, err := profile.Merge([]*profile.Profile{
		s.allocated.tallyProfile(heapTypes(), func(a amounts) []int64 { return []int64{a.count, a.bytes, 0, 0} }),
		inUse.tallyProfile(heapTypes(), func(a amounts) []int64 { return []int64{0, 0, a.count, a.bytes} }),
	})
	if err != nil {
		return fmt.Errorf("pprof: %w", err)
	}
	stats.Lost = heap.LossOf(stats)
	if s.untracked > 0 {
		stats.Lost.Dropped += s.untracked
		stats.AddNotice(tracing.NoticeDropped, fmt.Sprintf(
			"Too many blocks were in use to follow all: %d allocations count only as allocated.", s.untracked))
	}
	if note := heap.PoolNote(blocks); note != "" {
		p.Comments = append(p.Comments, note)
	}
	if outside > 0 {
		p.Comments = append(p.Comments, fmt.Sprintf(heapOutside, outside))
	}
	if s.BeganLate {
		p.Comments = slices.Insert(p.Comments, 0, heapLate)
		addRoot(p, partialRoot)
	}
	return finish(w, p, h, stats, ". "+heapLoss)
}

// Subtract returns the difference between two profiles of one Heap, with any further comments.
func Subtract(later, earlier []byte, comments ...string) ([]byte, error) {
	var both [2]*profile.Profile
	for i, encoded := range [][]byte{later, earlier} {
		p, err := profile.ParseData(encoded)
		if err != nil {
			return nil, fmt.Errorf("pprof: read the profile back: %w", err)
		}
		both[i] = p
	}
	after, before := both[0], both[1]
	// A loss in either makes the difference wrong, even if those records only came late.
	loss := cmp.Or(lossComment(after), lossComment(before))
	// Samples cancel only if both have the same marks.
	unmark(after)
	unmark(before)
	before.Scale(-1)
	before.Comments = nil
	p, err := profile.Merge(both[:])
	if err != nil {
		return nil, fmt.Errorf("pprof: %w", err)
	}
	if slices.Contains(p.Comments, heapLate) {
		addRoot(p, partialRoot)
	}
	if loss != "" {
		addRoot(p, incompleteRoot)
		if !slices.Contains(p.Comments, loss) {
			p.Comments = slices.Insert(p.Comments, 0, loss)
		}
	}
	p.Comments = append(p.Comments, heapChange)
	if len(p.Sample) == 0 {
		p.Comments = append(p.Comments, heapUnchanged)
	}
	p.Comments = append(p.Comments, comments...)
	p.TimeNanos, p.DurationNanos = after.TimeNanos+before.DurationNanos, after.DurationNanos-before.DurationNanos
	return marshal(p), nil
}

// lossComment returns the comment about a heap profile's losses, or "" if it has none.
func lossComment(p *profile.Profile) string {
	if len(p.Comments) > 0 && strings.HasSuffix(p.Comments[0], heapLoss) {
		return p.Comments[0]
	}
	return ""
}

// unmark removes the frames that say what a profile lacks.
func unmark(p *profile.Profile) {
	for _, sample := range p.Sample {
		sample.Location, _ = cutMarks(sample.Location)
	}
}
