// Package region keeps the regions of profiler.Do. The open ones are a pprof
// label, so Go itself carries them across threads and into new goroutines.
package region

import (
	"context"
	"hash/maphash"
	"runtime/pprof"
	"strings"
	"sync/atomic"
)

// Key is the label whose value is the path of open regions: their names,
// outermost first, joined by semicolons.
const Key = "gpuprof_region"

// AppendName appends a name as a path has it.
func AppendName[Text string | []byte](path []byte, name Text) []byte {
	copied := 0
	for i := range len(name) {
		if name[i] == ';' || name[i] == '\\' {
			path, copied = append(append(path, name[copied:i]...), '\\'), i
		}
	}
	return append(path, name[copied:]...)
}

// Split returns the names in a path.
func Split(path string) (names []string) {
	var name []byte
	for i := 0; i < len(path); i++ {
		switch {
		case path[i] == ';':
			names, name = append(names, string(name)), name[:0]
			continue
		case path[i] == '\\' && i+1 < len(path):
			i++
		}
		name = append(name, path[i])
	}
	return append(names, string(name))
}

type entry struct {
	outer, name string
	nested      bool
	labels      pprof.LabelSet
}

// Finding a label here costs less than pprof.Labels does to make one, which pays
// for the rest of Do. Each hash has a pair of places, and gets one the second time
// that it is seen: some names never come again.
var (
	recent [1 << 10][2]atomic.Pointer[entry]
	seen   [1 << 14]atomic.Uint32
	seed   = maphash.MakeSeed()
)

const longestKept = 1 << 10

// labels returns what opens a region within those of ctx.
func labels(ctx context.Context, name string) pprof.LabelSet {
	outer, nested := pprof.Label(ctx, Key)
	hash := maphash.String(seed, name)
	if nested {
		hash += 31 * maphash.String(seed, outer)
	}
	pair := &recent[hash%uint64(len(recent))]
	for i := range pair {
		if e := pair[i].Load(); e != nil && e.name == name && e.outer == outer && e.nested == nested {
			return e.labels
		}
	}
	path := make([]byte, 0, 128)
	if nested {
		path = append(append(path, outer...), ';')
	}
	path = AppendName(path, name)
	set := pprof.Labels(Key, string(path))
	if mark := uint32(hash >> 32); seen[hash%uint64(len(seen))].Swap(mark) == mark && len(path) <= longestKept {
		// The name may be a small part of something large.
		pair[1].Store(pair[0].Swap(&entry{outer, strings.Clone(name), nested, set}))
	}
	return set
}
