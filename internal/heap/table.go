package heap

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// tableBytes bounds the memory of a table's blocks.
	tableBytes = 64 << 20
	// maxFreed is the size of each of the two generations of freed addresses.
	maxFreed = 1 << 16
)

// Amount is some memory.
type Amount struct{ Blocks, Bytes int64 }

type address struct {
	process uint32
	address uint64
}

// Table holds the blocks that are in use. The zero Table is empty.
//
// A vendor reports the calls of different threads out of order, and addresses are soon reused. So the
// table does not pair frees with allocations: an address is in use if the latest change to it, by
// time, is an allocation. A free that was lost is then forgotten as soon as its address is reused.
type Table struct {
	// Untracked counts the allocations for which the table had no room.
	Untracked uint64

	processes map[uint32]*processBlocks
	// freed and freedEarlier have the time of the latest free of each address that is not in use.
	freed, freedEarlier map[address]int64
	cost                cost
}

// processBlocks has the blocks of one process, and their sums.
type processBlocks struct {
	byAddress map[uint64]Block
	inUse     map[Place]Amount
}

// Allocate adds a block, unless its address has changed since. It reports whether it did.
func (t *Table) Allocate(b Block) bool {
	at := address{b.Process, b.Address}
	if t.latestChange(at) > b.Time {
		return false
	}
	t.remove(at)
	if t.cost.bytes >= tableBytes {
		t.Untracked++
		return false
	}
	if t.processes == nil {
		t.processes = map[uint32]*processBlocks{}
	}
	if t.processes[b.Process] == nil {
		t.processes[b.Process] = &processBlocks{map[uint64]Block{}, map[Place]Amount{}}
	}
	t.processes[b.Process].byAddress[b.Address] = b
	t.count(&b, 1)
	return true
}

// Free removes the block at an address, unless that is a later one. It returns the block.
func (t *Table) Free(process uint32, start uint64, time int64) (Block, bool) {
	at := address{process, start}
	if t.latestChange(at) > time {
		return Block{}, false
	}
	if t.freed == nil || len(t.freed) == maxFreed {
		t.freed, t.freedEarlier = map[address]int64{}, t.freed
	}
	t.freed[at] = time
	return t.remove(at)
}

// FreeProcess removes the blocks that a process had allocated by the time of its exit, and returns them in
// the order of their addresses. Later blocks are of another program with the same ID.
func (t *Table) FreeProcess(process uint32, exit int64) (freed []Block) {
	p := t.processes[process]
	if p == nil {
		return nil
	}
	for _, b := range p.byAddress {
		if b.Time <= exit {
			t.remove(address{process, b.Address})
			freed = append(freed, b)
		}
	}
	if len(p.byAddress) == 0 {
		delete(t.processes, process)
	}
	slices.SortFunc(freed, func(a, b Block) int { return cmp.Compare(a.Address, b.Address) })
	return freed
}

func (t *Table) find(at address) (b Block, found bool) {
	if p := t.processes[at.process]; p != nil {
		b, found = p.byAddress[at.address]
	}
	return b, found
}

func (t *Table) latestChange(at address) int64 {
	if b, ok := t.find(at); ok {
		return b.Time
	}
	return max(t.freed[at], t.freedEarlier[at])
}

func (t *Table) remove(at address) (Block, bool) {
	b, ok := t.find(at)
	if ok {
		delete(t.processes[at.process].byAddress, at.address)
		t.count(&b, -1)
	}
	return b, ok
}

func (t *Table) count(b *Block, sign int64) {
	t.cost.count(b, int(sign))
	inUse := t.processes[b.Process].inUse
	sum := inUse[b.Place]
	inUse[b.Place] = Amount{sum.Blocks + sign, sum.Bytes + sign*b.Bytes}
}

// Blocks returns a copy of the blocks in use, in no order.
func (t *Table) Blocks() (blocks []Block) {
	for _, p := range t.processes {
		blocks = slices.Grow(blocks, len(p.byAddress))
		blocks = slices.AppendSeq(blocks, maps.Values(p.byAddress))
	}
	return blocks
}

// InUse returns a copy of the sums. It has each place that has had a block.
func (t *Table) InUse() map[Place]Amount {
	all := map[Place]Amount{}
	for _, p := range t.processes {
		maps.Copy(all, p.inUse)
	}
	return all
}
