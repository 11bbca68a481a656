package session

import (
	"fmt"
	"os"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

var errBlocked = fmt.Errorf("the output was still blocked when the time to stop ran out: %w", os.ErrDeadlineExceeded)

// output takes batches to the user's writer or function. It never waits for that: what
// has no room in the queue is dropped and counted.
type output struct {
	encoder encoder
	queue   *queue
	tally   tally
	// begun says that a batch has been posted, so there is a trace to end.
	begun bool
}

// send passes a batch on, with the losses that happened before it got here. Without room it drops
// the events, unless forced. It takes from the batch the processes, devices, intervals and exits
// that it passes on, and the rest are for the caller to send again. An error means that encoding failed.
func (o *output) send(h tracing.Header, b *tracing.Batch, upstream tracing.Loss, force bool) (err error) {
	items := tracing.Batch{CodeObjects: b.CodeObjects, ThreadTraces: b.ThreadTraces}
	b.CodeObjects, b.ThreadTraces = nil, nil
	hasRoom := force || o.queue.hasRoom()
	if !hasRoom {
		o.tally.refuse(b)
		b.Events = nil
	}
	// An item cannot be read without its process and its device.
	if hasRoom || hasItems(&items) && len(b.Processes)+len(b.Devices) > 0 {
		err = o.post(h, b, upstream)
		b.Processes, b.Devices, b.Intervals, b.Exits = nil, nil, nil, nil
	}
	o.sendItems(&items)
	return err
}

func (o *output) post(h tracing.Header, b *tracing.Batch, upstream tracing.Loss) error {
	m := o.queue.newMessage()
	m.counts = o.tally.pass(b, upstream)
	if o.queue.failure() != nil {
		return nil
	}
	o.begun = true
	if err := Guard("encoding the events", func() error { return o.encoder.encode(m, h, b) }); err != nil {
		o.queue.fail(err)
		return err
	}
	o.queue.post(m)
	return nil
}

// close waits for what was posted, adds to the stats what became of it, and ends the trace.
// It gives the output up at the deadline.
func (o *output) close(stats tracing.Stats, deadline time.Time) (tracing.Stats, error) {
	delivered, err := o.queue.drain(deadline)
	stats = o.tally.close(stats, delivered)
	o.tally.closeItems(&stats, o.queue.deliveredItems())
	if !o.begun || err != nil {
		return stats, err
	}
	m := o.queue.newMessage()
	hasEnd, err := o.encoder.end(m, stats)
	if hasEnd && err == nil {
		o.queue.post(m)
		_, err = o.queue.drain(deadline)
	}
	return stats, err
}
