package heap

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// maxPending is how many changes wait for the watermark at most.
const maxPending = 1 << 17

// change allocates a block, or frees the one at its address, or is the exit of its process.
type change struct {
	Block
	free, exit bool
}

// Curve follows the memory in use in the order of time.
type Curve struct {
	// OnChange is given each change of a place's bytes. The times never decrease.
	OnChange func(time int64, place Place, bytes int64)
	// OnExit, if set, is given the blocks that a process held as it exited, before OnChange hears that they are gone.
	OnExit func(time int64, process uint32, held []Block)

	table   Table
	pending []change
	now     int64
}

// Add takes an event of which IsChange is true.
func (c *Curve) Add(e *tracing.Event) {
	next := change{Block: BlockOf(e), free: e.Operation == tracing.Free}
	next.Origin = nil
	c.add(next)
}

// Exit frees all that a process holds at the time of its exit.
func (c *Curve) Exit(exit tracing.ProcessExit) {
	c.add(change{Block: Block{Place: Place{Process: exit.Process}, Time: exit.Time}, exit: true})
}

func (c *Curve) add(next change) {
	c.pending = append(c.pending, next)
	if len(c.pending) == maxPending {
		c.sort()
		c.apply(maxPending / 2)
	}
}

// Advance passes on the changes from before a watermark.
func (c *Curve) Advance(watermark int64) {
	if len(c.pending) == 0 || watermark <= c.now {
		return
	}
	c.sort()
	due, _ := slices.BinarySearchFunc(c.pending, watermark, func(ch change, time int64) int {
		return cmp.Compare(ch.Time, time)
	})
	c.apply(due)
}

// Close passes on the rest. It returns how many allocations there was no room for.
func (c *Curve) Close() uint64 {
	c.sort()
	c.apply(len(c.pending))
	return c.table.Untracked
}

func (c *Curve) sort() {
	slices.SortStableFunc(c.pending, func(a, b change) int { return cmp.Compare(a.Time, b.Time) })
}

func (c *Curve) apply(count int) {
	for _, ch := range c.pending[:count] {
		c.now = max(c.now, ch.Time)
		if ch.exit {
			c.freeProcess(ch.Process, ch.Time)
			continue
		}
		// An allocation at the address of a block shows that the block was freed.
		if old, found := c.table.Free(ch.Process, ch.Address, ch.Time); found {
			c.OnChange(c.now, old.Place, -old.Bytes)
		}
		if !ch.free && c.table.Allocate(ch.Block) {
			c.OnChange(c.now, ch.Place, ch.Bytes)
		}
	}
	c.pending = slices.Delete(c.pending, 0, count)
}

// freeProcess makes one change for each place.
func (c *Curve) freeProcess(process uint32, exit int64) {
	held := c.table.FreeProcess(process, exit)
	if c.OnExit != nil {
		c.OnExit(c.now, process, held)
	}
	var places []Place
	bytes := map[Place]int64{}
	for _, b := range held {
		if _, known := bytes[b.Place]; !known {
			places = append(places, b.Place)
		}
		bytes[b.Place] += b.Bytes
	}
	for _, place := range places {
		c.OnChange(c.now, place, -bytes[place])
	}
}

// Selected reports whether a filter selects the allocations and frees, and whether it names only some
// of their operations. Then no figure of the memory in use can be trusted.
func Selected(filter string) (selected, partly bool) {
	for item := range strings.SplitSeq(filter, ",") {
		domain, _, named := strings.Cut(item, ":")
		if slices.Contains([]string{"memory", "cuda.memory2", "rocm.memory_allocation"}, domain) {
			selected, partly = true, partly || named
		}
	}
	return selected, partly
}
