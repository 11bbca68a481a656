package session

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// parcel is one batch on its way to the user, encoded or as it is.
type parcel struct {
	encoded  []byte
	batch    tracing.Batch
	fields   []tracing.Field // the memory behind the batch's Fields
	counters int             // how many values the batch's Counters keep alive
	counts   counts
	cargo    cargo
	items    uint64 // how many count as delivered with it
	size     int
}

// Write lets a trace writer fill the parcel.
func (p *parcel) Write(data []byte) (int, error) {
	p.encoded = append(p.encoded, data...)
	return len(data), nil
}

// outbox runs the user's code on a goroutine of its own, behind a bounded
// queue. However that code blocks, decoding goes on and the counts stay exact.
type outbox struct {
	deliver func(*parcel) error
	limit   [cargoKinds]int // bytes

	mu        sync.Mutex
	queue     []*parcel
	spare     []*parcel
	held      [cargoKinds]int
	delivered counts
	items     itemCounts    // delivered
	err       error         // set for good: nothing more is delivered
	idle      chan struct{} // nil while the goroutine is not running; closed as it ends
}

func newOutbox(eventBacklog int, deliver func(*parcel) error) *outbox {
	return &outbox{deliver: deliver, delivered: counts{}, limit: [cargoKinds]int{
		cargoEvents: eventBacklog, cargoCodeObject: codeObjectBacklog, cargoThreadTrace: threadTraceBacklog,
	}}
}

// Besides its own bytes a parcel costs about parcelOverhead. Keeping a few for
// reuse avoids garbage without holding on to a whole backlog.
const (
	parcelOverhead = 1 << 10
	spareParcels   = 4
)

// hasRoom reports whether events posted now could be delivered.
func (o *outbox) hasRoom() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err == nil && o.held[cargoEvents] < o.limit[cargoEvents]
}

func (o *outbox) newParcel() *parcel {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.spare) == 0 {
		return new(parcel)
	}
	p := o.spare[len(o.spare)-1]
	o.spare = o.spare[:len(o.spare)-1]
	p.encoded, p.counts = p.encoded[:0], nil
	return p
}

func (o *outbox) post(p *parcel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err != nil {
		return
	}
	p.size = parcelOverhead + cap(p.encoded) + cap(p.batch.Events)*eventSize +
		cap(p.fields)*fieldSize + p.counters*counterSize
	o.enqueue(p)
}

// offer posts an item's parcel if it has room, and reports whether it had.
func (o *outbox) offer(p *parcel) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if held := o.held[p.cargo]; o.err != nil || held > 0 && p.size > o.limit[p.cargo]-held {
		return false
	}
	o.enqueue(p)
	return true
}

// enqueue needs mu to be held.
func (o *outbox) enqueue(p *parcel) {
	o.held[p.cargo] += p.size
	o.queue = append(o.queue, p)
	if o.idle == nil {
		o.idle = make(chan struct{})
		go o.run(o.idle)
	}
}

func (o *outbox) run(idle chan struct{}) {
	defer close(idle)
	returned := false
	defer func() {
		if value := recover(); value != nil {
			o.fail(fmt.Errorf("the output panicked: %v", value))
		} else if !returned {
			o.fail(errors.New("the output ended its goroutine"))
		}
	}()
	for p := o.next(nil); p != nil; p = o.next(p) {
		if err := o.deliver(p); err != nil {
			o.fail(err)
		}
	}
	returned = true
}

// next books the parcel that was just delivered and takes another.
func (o *outbox) next(done *parcel) *parcel {
	o.mu.Lock()
	defer o.mu.Unlock()
	if done != nil && o.err == nil {
		o.delivered.add(done.counts)
		o.items[done.cargo] += done.items
		o.held[done.cargo] -= done.size
		if done.cargo == cargoEvents && len(o.spare) < spareParcels {
			o.spare = append(o.spare, done)
		}
	}
	if len(o.queue) == 0 {
		o.idle = nil
		return nil
	}
	p := o.queue[0]
	o.queue[0], o.queue = nil, o.queue[1:]
	return p
}

func (o *outbox) fail(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err == nil {
		o.err, o.queue, o.spare = err, nil, nil
	}
}

// failure returns the error for which the output was given up, if it was.
func (o *outbox) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}

func (o *outbox) deliveredItems() itemCounts {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.items
}

// drain waits until everything is delivered, or gives the output up at the
// deadline. It returns what has been delivered.
func (o *outbox) drain(deadline time.Time) (counts, error) {
	o.mu.Lock()
	idle := o.idle
	o.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(time.Until(deadline)):
			o.fail(errBlocked)
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.delivered), o.err
}
