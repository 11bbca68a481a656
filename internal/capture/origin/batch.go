package origin

import (
	"strings"
	"sync"

	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/internal/shares"
	"github.com/gpuprof/gpuprof/tracing"
)

// maxLists bounds the batches whose lists are remembered. Each takes up to 32 KiB.
const maxLists = 1 << 7

// requestList has the labels that list the requests of a batch, and flags that say what they lack.
type requestList struct {
	labels []tracing.Label
	flags  uint16
}

// lists has those of the latest batches, by their numbers. So all the regions, stacks and allocations
// of a batch share one list, which is costly to make and to keep.
var lists struct {
	sync.Mutex
	known memo.Map[string, requestList]
}

// listOf returns the list of a batch of this process, given its number. It must not be changed.
func listOf(number string) requestList {
	lists.Lock()
	list, ok := lists.known[number]
	lists.Unlock()
	if ok {
		return list
	}
	// The lock is not held meanwhile, so that the program's goroutines do not wait for the decoder.
	list = newList(number)
	lists.Lock()
	defer lists.Unlock()
	lists.known.Put(strings.Clone(number), list, maxLists)
	return list
}

func newList(number string) requestList {
	requests, known, incomplete := region.Shares(number)
	if !known {
		return requestList{flags: BatchForgotten}
	}
	if len(requests) == 0 {
		return requestList{}
	}
	encoded := shares.Encode(requests)
	list := requestList{labels: encoded.Labels}
	if len(encoded.Dropped) > 0 {
		list.flags |= BatchCut
	}
	if incomplete {
		list.flags |= NestedMissing
	}
	if encoded.Cut {
		list.flags |= RequestCut
	}
	return list
}
