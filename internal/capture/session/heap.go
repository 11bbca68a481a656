package session

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/heap"
	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
)

// Heap is a recording of allocations and frees that lasts as long as the process. It is safe for concurrent use.
type Heap struct {
	recording heapRecording
	store     heapStore
}

// heapRecording is a hub's recording, or a group's.
type heapRecording interface {
	io.WriterTo
	Lag() time.Duration
	hasFailed() bool
}

var errHeapRuns = capture.Errorf(capture.ErrBusy, "profiler: Options.Heap records for as long as the process "+
	"lives, and a recording with counters, PC sampling or thread trace must be the only one")

// heapSlot has a hub's or a group's Heap, once there is one.
type heapSlot struct {
	starting sync.Mutex
	heap     atomic.Pointer[Heap]
}

// HeapFilter selects what a Heap needs.
func HeapFilter() tracing.Filter { return tracing.Filter{}.With(tracing.Memory) }

// StartHeap starts the hub's Heap, unless it has one. WriteTo waits for the vendor's records up to the timeout.
func (h *Hub) StartHeap(timeout time.Duration) error {
	return h.heap.start(timeout, func(o Options) (heapRecording, error) { return h.Start(o) })
}

// StartHeap is as for a Hub.
func (g *Group) StartHeap(timeout time.Duration) error {
	return g.heap.start(timeout, func(o Options) (heapRecording, error) { return g.Start(o) })
}

func (s *heapSlot) start(timeout time.Duration, start func(Options) (heapRecording, error)) error {
	s.starting.Lock()
	defer s.starting.Unlock()
	if s.heap.Load() != nil {
		return nil
	}
	made := &Heap{store: heapStore{heap: stacks.NewHeap()}}
	request := capture.Request{Trace: HeapFilter(), Stacks: true}
	r, err := start(Options{Request: request, Store: &made.store, StopTimeout: timeout})
	if err != nil {
		return err
	}
	made.recording = r
	if group, isGroup := r.(*GroupRecording); isGroup {
		made.store.beganLate = group.cameLate()
	}
	s.heap.Store(made)
	return nil
}

// Heap returns nil until StartHeap has succeeded.
func (h *Hub) Heap() *Heap { return h.heap.heap.Load() }

// Heap is as for a Hub.
func (g *Group) Heap() *Heap { return g.heap.heap.Load() }

// WriteTo writes a heap profile.
func (h *Heap) WriteTo(w io.Writer) (int64, error) { return h.recording.WriteTo(w) }

// Use is the memory in use in one place.
type Use struct {
	heap.Place
	heap.Amount
	// UUID is that of the device, if it has one.
	UUID string
}

// InUse returns the memory in use as of the last records, which it does not wait for. It fails once
// the recording has ended, which only a failure makes it do.
func (h *Heap) InUse() ([]Use, tracing.Loss, error) {
	if h.recording.hasFailed() {
		return nil, tracing.Loss{Unknown: true}, errors.New(
			"the recording of allocations has failed: the comments of the heap profile say why")
	}
	group, isGroup := h.recording.(*GroupRecording)
	missesEarlier := isGroup && group.cameLate()
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	inUse, lost := h.store.heap.InUse()
	lost.Add(tracing.Loss{Unknown: missesEarlier})
	lost.Add(h.store.lost)
	var uses []Use
	for place, amount := range inUse {
		uses = append(uses, Use{place, amount, h.store.uuidOf(place)})
	}
	return uses, lost, nil
}

// PoolAllocate is as in stacks.Heap.
func (h *Heap) PoolAllocate(address uint64, bytes int64, o *tracing.Origin) {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	h.store.heap.PoolAllocate(address, bytes, o)
}

// PoolFree is as in stacks.Heap.
func (h *Heap) PoolFree(address uint64) {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	h.store.heap.PoolFree(address)
}

// heapStore has a lock of its own, so that a program's pool does not wait for the hub's.
type heapStore struct {
	mu   sync.Mutex
	heap *stacks.Heap
	lost tracing.Loss
	// devices has those of the processes that have not ended.
	devices []tracing.Device
	// beganLate is as in stacks.HeapSnapshot. It is set before the first snapshot.
	beganLate bool
}

func (s *heapStore) add(b *tracing.Batch, p progress) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heap.Add(b)
	s.devices = append(s.devices, b.Devices...)
	s.lost = heap.LossOf(p.stats)
	return nil
}

// uuidOf needs mu.
func (s *heapStore) uuidOf(place heap.Place) string {
	for _, d := range s.devices {
		if d.Process == place.Process && int32(d.Ordinal) == place.Device {
			return d.UUID
		}
	}
	return ""
}

func (s *heapStore) forget(process uint32, _ int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heap.FreeProcess(process, never) // no other program has its ID yet
	s.devices = slices.DeleteFunc(s.devices, func(d tracing.Device) bool { return d.Process == process })
}

func (s *heapStore) snapshot(p progress, _ []tracing.Event) func(io.Writer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshot := s.heap.Snapshot()
	snapshot.BeganLate = s.beganLate
	return func(w io.Writer) error { return snapshot.Encode(w, p.header, p.stats) }
}

// notices has none, as each profile tells of its own.
func (s *heapStore) notices() []tracing.Notice { return nil }
