package analysis

import (
	"github.com/gpuprof/gpuprof/internal/heap"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/ledger"
)

// addGrowth takes an allocation or a free. A free counts for the line that allocated.
func (b *Builder) addGrowth(e *tracing.Event) {
	b.sawMemory = true
	at := heap.TimeOf(e)
	// An allocation at the address of a block shows that the block was freed.
	if old, found := b.blocks.Free(e.Process, e.Address, at); found {
		b.countGrowth(&old, at, -old.Bytes)
	}
	if e.Operation == tracing.Allocate {
		if block := heap.BlockOf(e); block.Device != heap.NoDevice && b.blocks.Allocate(block) {
			b.deviceOf(e)
			b.countGrowth(&block, at, block.Bytes)
		}
	}
}

// releaseGrowth counts the memory of a process that has exited as freed. The last processes keep theirs, or
// a rank that ends a little before the others would hide their leak.
func (b *Builder) releaseGrowth(exit tracing.ProcessExit) {
	for _, block := range b.blocks.FreeProcess(exit.Process, exit.Time) {
		b.countGrowth(&block, exit.Time, -block.Bytes)
	}
}

func (b *Builder) countGrowth(block *heap.Block, at, bytes int64) {
	key := accountKey{topic: heldBytes}
	if block.Origin != nil {
		key.line = b.lineOf(&tracing.Event{Origin: block.Origin})
	}
	g := b.devices[ordinal{block.Process, uint32(block.Device), true}].gpu
	b.sweep.accounts.add(g, key, ledger.Entry{Start: at, End: at, Amount: bytes})
}
