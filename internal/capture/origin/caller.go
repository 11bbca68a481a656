package origin

import (
	"context"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"

	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/tracing"
)

// maxCallers bounds the stacks that OfCaller remembers.
const maxCallers = 1 << 12

// callers has named stacks, by their return addresses.
var callers struct {
	sync.Mutex
	stacks memo.Map[string, []tracing.Frame]
}

// OfCaller returns the calling goroutine's stack, with the labels and regions of ctx. It skips
// that many frames above its own.
func OfCaller(ctx context.Context, skip int) *tracing.Origin {
	var pcs [maxFrames]uintptr
	raw := make([]byte, 0, 8*maxFrames)
	for _, pc := range pcs[:runtime.Callers(2+skip, pcs[:])] {
		raw = le.AppendUint64(raw, uint64(pc))
	}
	var labels []tracing.Label
	pprof.ForLabels(ctx, func(key, value string) bool {
		labels = append(labels, tracing.Label{Key: key, Value: value})
		return true
	})
	o, _ := Labelled(labels, true)
	o.Stack = namedOnce(raw)
	return &o
}

func namedOnce(raw []byte) []tracing.Frame {
	callers.Lock()
	defer callers.Unlock()
	stack, ok := callers.stacks[string(raw)]
	if !ok {
		stack = Frames(raw)
		callers.stacks.Put(string(raw), stack, maxCallers)
	}
	return stack
}

// Labelled returns the origin that a goroutine's labels stand for, one of which holds its regions.
// If they are local, of this process, another may stand for a batch. It keeps the slice. The flags
// say what the batch lacks.
func Labelled(labels []tracing.Label, local bool) (o tracing.Origin, flags uint16) {
	if i := slices.IndexFunc(labels, func(l tracing.Label) bool { return l.Key == region.Key }); i >= 0 {
		o.Regions = region.Split(labels[i].Value)
		labels = slices.Delete(labels, i, i+1)
	}
	if i := slices.IndexFunc(labels, func(l tracing.Label) bool { return l.Key == tracing.BatchKey }); i >= 0 {
		requests := requestList{flags: BatchForgotten}
		if local {
			requests = listOf(labels[i].Value)
		}
		labels = slices.Replace(labels, i, i+1, requests.labels...)
		flags = requests.flags
	}
	if len(labels) > 0 {
		o.Labels = labels
	}
	return o, flags
}
