package gpuprom

import (
	"time"

	"github.com/gpuprof/gpuprof/internal/kinds"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/internal/shares"
	"github.com/gpuprof/gpuprof/internal/waits"
	"github.com/gpuprof/gpuprof/tracing"
)

// maxNameBytes bounds the kernels' names whose kinds are remembered.
const maxNameBytes = 4 << 20

type sum struct{ count, time, bytes float64 }

func (s sum) plus(other sum, fraction float64) sum {
	return sum{s.count + fraction*other.count, s.time + fraction*other.time, s.bytes + fraction*other.bytes}
}

type kernelKey struct {
	device uint32
	kind   kinds.Kind
	labels int // a number in labelSets
}

type copyKey struct {
	device    uint32
	direction tracing.Operation
}

// totals adds up a recording. Times are in nanoseconds.
type totals struct {
	busy    map[uint32]*busyTime
	kernels map[kernelKey]sum
	copies  map[copyKey]sum
	// blocked is nil if only some of the waits are recorded.
	blocked map[tracing.Operation]int64
	lost    tracing.Loss
	updated time.Time

	devices   deviceNumbers
	labels    labelSets
	waits     waits.Counter
	kinds     map[string]kinds.Kind
	nameBytes int
}

func newTotals(o Options) totals {
	return totals{
		busy: map[uint32]*busyTime{}, kernels: map[kernelKey]sum{}, copies: map[copyKey]sum{},
		blocked: map[tracing.Operation]int64{}, labels: newLabelSets(o), updated: time.Now(),
	}
}

// launched is what some kernels have in common before their origin's labels are looked at.
type launched struct {
	device uint32
	kind   kinds.Kind
	origin *tracing.Origin
}

func (t *totals) add(b *tracing.Batch) {
	t.lost, t.updated = b.Lost, time.Now()
	for _, d := range b.Devices {
		t.busyOf(t.devices.describe(d)) // an idle GPU has a series too
	}
	kernels := map[launched]sum{}
	for i := range b.Events {
		e := &b.Events[i]
		if !e.Domain.IsWork() {
			if _, time := t.waits.Add(e); time > 0 && t.blocked != nil {
				t.blocked[e.Operation] += time
			}
			continue
		}
		device := t.devices.number(e.Process, e.Device)
		t.busyOf(device).add(e.Start, e.End)
		one := sum{1, float64(e.End - e.Start), float64(e.Bytes)}
		switch e.Domain {
		case tracing.Kernel:
			key := launched{device, t.kindOf(e.Name), e.Origin}
			kernels[key] = kernels[key].plus(one, 1)
		case tracing.Copy:
			key := copyKey{device, e.Operation}
			t.copies[key] = t.copies[key].plus(one, 1)
		}
	}
	// The regions and stacks of a batch have the same requests, whose list is costly to read.
	var batches shares.Batches
	merged := map[launched]sum{}
	for of, all := range kernels {
		of.origin = batches.First(of.origin)
		merged[of] = merged[of].plus(all, 1)
	}
	for of, all := range merged {
		for _, share := range of.origin.Shares() {
			key := kernelKey{of.device, of.kind, t.labels.number(share.Labels)}
			t.kernels[key] = t.kernels[key].plus(all, share.Fraction)
		}
	}
	for _, busy := range t.busy {
		busy.merge()
	}
}

func (t *totals) busyOf(device uint32) *busyTime {
	if t.busy[device] == nil {
		t.busy[device] = new(busyTime)
	}
	return t.busy[device]
}

func (t *totals) kindOf(symbol string) kinds.Kind {
	kind, ok := t.kinds[symbol]
	if !ok {
		if t.kinds == nil || t.nameBytes > maxNameBytes {
			t.kinds, t.nameBytes = map[string]kinds.Kind{}, 0
		}
		kind = kinds.Of(names.Demangle(symbol))
		t.kinds[symbol] = kind
		t.nameBytes += 64 + len(symbol)
	}
	return kind
}
