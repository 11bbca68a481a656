package heap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/tracing"
)

// Carve returns the blocks of the driver and of the program's pool together, with no byte twice: a block
// of the pool is taken out of the innermost block around it, and gets its device. It also returns the size of
// the pool's blocks that have none around them.
func Carve(driver, pool []Block) (blocks []Block, outside int64) {
	if len(pool) == 0 {
		return driver, 0
	}
	blocks = slices.Concat(driver, pool)
	// Of blocks with one address, the driver's comes first.
	slices.SortStableFunc(blocks, func(a, b Block) int { return cmp.Compare(a.Address, b.Address) })
	taken := make([]int64, len(blocks))
	var around []int // from the outermost
	for i := range blocks {
		b := &blocks[i]
		for len(around) > 0 && !blocks[around[len(around)-1]].has(b.Address) {
			around = around[:len(around)-1]
		}
		switch {
		case b.Kind != Pooled:
		case len(around) == 0:
			outside += b.Bytes
		default:
			inner := around[len(around)-1]
			b.Device = blocks[inner].Device
			taken[inner] += b.Bytes
		}
		around = append(around, i)
	}
	for i := range blocks {
		blocks[i].Bytes = max(blocks[i].Bytes-taken[i], 0)
	}
	return blocks, outside
}

func (b *Block) has(address uint64) bool { return address-b.Address < uint64(b.Bytes) }

// frameworks has the words, in a frame's function or file, of the frameworks that pool memory by default.
var frameworks = []struct {
	name  string
	words []string
}{
	{"PyTorch", []string{"c10::", "aten::", "at::", "/torch/", "libtorch", "libc10"}},
	{"XLA", []string{"xla::", "BFCAllocator", "/jax/", "jaxlib", "xla_cuda", "/pjrt"}},
	{"TensorFlow", []string{"/tensorflow/", "libtensorflow"}},
	{"CuPy", []string{"/cupy/"}},
}

func frameworkOf(stack []tracing.Frame) string {
	for _, frame := range stack {
		for _, f := range frameworks {
			if slices.ContainsFunc(f.words, func(word string) bool {
				if strings.HasSuffix(word, "::") {
					return strings.HasPrefix(frame.Function, word)
				}
				return strings.Contains(frame.Function, word) || strings.Contains(frame.File, word)
			}) {
				return f.name
			}
		}
	}
	return ""
}

// PoolNote returns a sentence if one framework allocated most of the blocks' bytes.
func PoolNote(blocks []Block) string {
	var known memo.Cache[tracing.Frame, string]
	var all int64
	bytes := map[string]int64{}
	for i := range blocks {
		b := &blocks[i]
		all += b.Bytes
		if b.Origin == nil || b.Kind == Pooled || b.Kind == Async {
			continue
		}
		name, ok := known.Get(b.Origin.Stack)
		if !ok {
			name = frameworkOf(b.Origin.Stack)
			known.Put(b.Origin.Stack, name)
		}
		bytes[name] += b.Bytes
	}
	for _, f := range frameworks {
		if part := bytes[f.name]; part > all/2 {
			return fmt.Sprintf("%s allocated %.0f%% of the memory in use, and by default keeps it in a pool whose "+
				"insides gpuprof does not see. The stacks show what made the pool grow, not what holds its memory now.",
				f.name, 100*float64(part)/float64(all))
		}
	}
	return ""
}
