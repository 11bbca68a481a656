package session

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// message is one batch on its way to the user, encoded or as it is.
type message struct {
	encoded  []byte
	batch    tracing.Batch
	fields   []tracing.Field // the memory behind the batch's Fields
	counters int             // how many values the batch's Counters keep alive
	counts   counts
	content  content
	items    uint64 // how many count as delivered with it
	size     int
}

// Write lets a trace writer fill the message.
func (m *message) Write(data []byte) (int, error) {
	m.encoded = append(m.encoded, data...)
	return len(data), nil
}

// queue runs the user's code on a goroutine of its own, behind a bounded
// queue. However that code blocks, decoding goes on and the counts stay exact.
type queue struct {
	deliver func(*message) error
	limit   [contentKinds]int // bytes

	mu        sync.Mutex
	queue     []*message
	spare     []*message
	held      [contentKinds]int
	delivered counts
	items     itemCounts    // delivered
	err       error         // set for good: nothing more is delivered
	idle      chan struct{} // nil while the goroutine is not running; closed as it ends
}

func newQueue(eventBacklog int, deliver func(*message) error) *queue {
	return &queue{deliver: deliver, delivered: counts{}, limit: [contentKinds]int{
		ofEvents: eventBacklog, ofCodeObject: codeObjectBacklog, ofThreadTrace: threadTraceBacklog,
	}}
}

// Besides its own bytes a message costs about messageOverhead. Keeping a few for
// reuse avoids garbage without holding on to a whole backlog.
const (
	messageOverhead = 1 << 10
	spareMessages   = 4
)

// hasRoom reports whether events posted now could be delivered.
func (q *queue) hasRoom() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.err == nil && q.held[ofEvents] < q.limit[ofEvents]
}

func (q *queue) newMessage() *message {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.spare) == 0 {
		return new(message)
	}
	m := q.spare[len(q.spare)-1]
	q.spare = q.spare[:len(q.spare)-1]
	m.encoded, m.counts = m.encoded[:0], nil
	return m
}

func (q *queue) post(m *message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err != nil {
		return
	}
	m.size = messageOverhead + cap(m.encoded) + cap(m.batch.Events)*eventSize +
		cap(m.fields)*fieldSize + m.counters*counterSize
	q.enqueue(m)
}

// offer posts an item's message if there is room for it, and reports whether there was.
func (q *queue) offer(m *message) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	held := q.held[m.content]
	if q.err != nil || held > 0 && m.size > q.limit[m.content]-held {
		return false
	}
	q.enqueue(m)
	return true
}

// enqueue needs mu to be held.
func (q *queue) enqueue(m *message) {
	q.held[m.content] += m.size
	q.queue = append(q.queue, m)
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.run(q.idle)
	}
}

func (q *queue) run(idle chan struct{}) {
	defer close(idle)
	returned := false
	defer func() {
		if value := recover(); value != nil {
			q.fail(fmt.Errorf("the output panicked: %v", value))
		} else if !returned {
			q.fail(errors.New("the output ended its goroutine"))
		}
	}()
	for m := q.next(nil); m != nil; m = q.next(m) {
		if err := q.deliver(m); err != nil {
			q.fail(err)
		}
	}
	returned = true
}

// next counts the message that was just delivered and takes another.
func (q *queue) next(done *message) *message {
	q.mu.Lock()
	defer q.mu.Unlock()
	if done != nil && q.err == nil {
		q.delivered.add(done.counts)
		q.items[done.content] += done.items
		q.held[done.content] -= done.size
		if done.content == ofEvents && len(q.spare) < spareMessages {
			q.spare = append(q.spare, done)
		}
	}
	if len(q.queue) == 0 {
		q.idle = nil
		return nil
	}
	m := q.queue[0]
	q.queue[0], q.queue = nil, q.queue[1:]
	return m
}

func (q *queue) fail(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err == nil {
		q.err, q.queue, q.spare = err, nil, nil
	}
}

// failure returns the error for which the output was given up, if it was.
func (q *queue) failure() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.err
}

func (q *queue) deliveredItems() itemCounts {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.items
}

// drain waits until everything is delivered, or gives the output up at the
// deadline. It returns what has been delivered.
func (q *queue) drain(deadline time.Time) (counts, error) {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(time.Until(deadline)):
			q.fail(errBlocked)
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return maps.Clone(q.delivered), q.err
}
