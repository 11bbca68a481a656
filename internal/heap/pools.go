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
// of the pool is taken out of the driver's block around it, and gets its device. It changes both slices.
func Carve(driver, pool []Block) []Block {
	if len(pool) == 0 {
		return driver
	}
	slices.SortFunc(driver, func(a, b Block) int { return cmp.Compare(a.Address, b.Address) })
	taken := make([]int64, len(driver))
	for i := range pool {
		part := &pool[i]
		around, exact := slices.BinarySearchFunc(driver, part.Address, func(b Block, address uint64) int {
			return cmp.Compare(b.Address, address)
		})
		if !exact {
			around--
		}
		if around >= 0 && part.Address-driver[around].Address < uint64(driver[around].Bytes) {
			part.Device = driver[around].Device
			taken[around] += part.Bytes
		}
	}
	for i := range driver {
		driver[i].Bytes = max(driver[i].Bytes-taken[i], 0)
	}
	return append(driver, pool...)
}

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
