package heap

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestOrderOfRecordsDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table Table
		var changes []func()
		want := map[uint64]Block{}
		for i, address := range rapid.SliceOf(rapid.Uint64Range(1, 4)).Draw(t, "addresses") {
			time := int64(i + 1)
			_, inUse := want[address]
			if inUse || i < 2 { // the first blocks are older than the recording
				delete(want, address)
				changes = append(changes, func() { table.Free(0, address, time) })
				continue
			}
			block := Block{Address: address, Bytes: time, Time: time}
			want[address] = block
			changes = append(changes, func() { table.Allocate(block) })
		}
		for _, change := range rapid.Permutation(changes).Draw(t, "order") {
			change()
		}
		var sum Amount
		for _, b := range table.Blocks() {
			require.Equal(t, want[b.Address], b)
			sum = Amount{sum.Blocks + 1, sum.Bytes + b.Bytes}
		}
		require.EqualValues(t, len(want), sum.Blocks)
		require.Equal(t, sum, table.InUse()[Place{}])
	})
}

func TestTableIsBounded(t *testing.T) {
	var table Table
	const blocks = 400_000
	for address := range uint64(blocks) {
		table.Allocate(Block{Address: address, Bytes: 1})
	}
	assert.Positive(t, table.Untracked)
	assert.EqualValues(t, blocks, int(table.Untracked)+len(table.Blocks()))
	for address := range uint64(blocks) {
		table.Free(0, address, 1)
	}
	assert.Zero(t, table.InUse()[Place{}])
	assert.LessOrEqual(t, len(table.freed)+len(table.freedEarlier), 2*maxFreed)
}

func TestKinds(t *testing.T) {
	cupti := func(kind string, async int64) []tracing.Field {
		return []tracing.Field{
			{Name: "memoryKind", Text: "CUPTI_ACTIVITY_MEMORY_KIND_" + kind}, {Name: "isAsync", Value: async},
		}
	}
	amd := func(name string) []tracing.Field { return []tracing.Field{{Name: "operation", Text: name}} }
	for _, c := range []struct {
		fields []tracing.Field
		flags  tracing.Flags
		want   Place
	}{
		{cupti("DEVICE", 0), tracing.HasDevice, Place{0, 2, Device}},
		{cupti("DEVICE", 1), tracing.HasDevice, Place{0, 2, Async}},
		{cupti("PINNED", 0), tracing.HasDevice, Place{0, NoDevice, Pinned}},
		{cupti("MANAGED", 0), tracing.HasDevice, Place{0, 2, Managed}},
		{cupti("DEVICE_STATIC", 0), tracing.HasDevice, Place{0, 2, Static}},
		{amd("MEMORY_ALLOCATION_ALLOCATE"), tracing.HasDevice, Place{0, 2, Device}},
		{amd("MEMORY_ALLOCATION_ALLOCATE"), 0, Place{0, NoDevice, Pinned}},
		{amd("MEMORY_ALLOCATION_VMEM_ALLOCATE"), tracing.HasDevice, Place{0, 2, Mapped}},
	} {
		assert.Equal(t, c.want, BlockOf(&tracing.Event{Device: 2, Flags: c.flags, Fields: c.fields}).Place)
	}
}

func TestPoolNote(t *testing.T) {
	block := func(bytes int64, function, file string) Block {
		return Block{Bytes: bytes, Origin: &tracing.Origin{Stack: []tracing.Frame{{Function: function, File: file}}}}
	}
	own, torch := block(25, "format::load", "main.cc"), block(75, "forward", "/lib/torch/nn/linear.py")
	assert.Contains(t, PoolNote([]Block{own, torch}), "PyTorch allocated 75% of the memory in use")
	assert.Empty(t, PoolNote([]Block{own, own, own, torch}))
}

func TestCarve(t *testing.T) {
	slab := func(address uint64, bytes int64) Block {
		return Block{Place: Place{Device: 1, Kind: Device}, Address: address, Bytes: bytes}
	}
	pooled := func(address uint64, bytes int64) Block {
		return Block{Place: Place{Device: NoDevice, Kind: Pooled}, Address: address, Bytes: bytes}
	}
	for name, c := range map[string]struct {
		driver, pool []Block
		want         []int64
		outside      int64
	}{
		"two blocks in a slab": {
			[]Block{slab(100, 100)}, []Block{pooled(150, 20), pooled(100, 10)}, []int64{70, 10, 20}, 0,
		},
		"a pool within a pool": {
			[]Block{slab(100, 100)}, []Block{pooled(120, 10), pooled(110, 50), pooled(160, 5)},
			[]int64{45, 40, 10, 5}, 0,
		},
		"a slab that has been freed": {
			[]Block{slab(100, 100)}, []Block{pooled(200, 30), pooled(210, 10)}, []int64{100, 20, 10}, 30,
		},
	} {
		t.Run(name, func(t *testing.T) {
			blocks, outside := Carve(c.driver, c.pool)
			var sizes []int64
			for _, b := range blocks {
				sizes = append(sizes, b.Bytes)
			}
			assert.Equal(t, c.want, sizes)
			assert.Equal(t, c.outside, outside)
		})
	}
}

func TestBlocksThatShareALongLabelPayForItOnce(t *testing.T) {
	const blocks = 20_000
	fill := func(value func() string) *Table {
		var table Table
		for address := range uint64(blocks) {
			origin := &tracing.Origin{Labels: []tracing.Label{{Key: "requests", Value: value()}}}
			table.Allocate(Block{Address: address, Bytes: 1, Origin: origin})
		}
		return &table
	}
	long := strings.Repeat("x", 4096)
	assert.NotZero(t, fill(func() string { return strings.Clone(long) }).Untracked)

	shared := fill(func() string { return long })
	assert.Zero(t, shared.Untracked)
	shared.FreeProcess(0, 0)
	assert.Zero(t, shared.cost.bytes)
	assert.Empty(t, shared.cost.users)
}
