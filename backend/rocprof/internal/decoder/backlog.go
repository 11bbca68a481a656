package decoder

import "github.com/gpuprof/gpuprof/backend/rocprof"

// backlog counts the work that has been enqueued and has not reported, which dies
// with its process.
type backlog struct {
	kernels, copies, traces int64
	// latest is the time of the last call.
	latest int64
	// dropping says that the collector has had losses, whose last count may be missing.
	dropping bool
}

// add takes a callback kind.
func (q *backlog) add(kind uint64, n int64) {
	switch kind {
	case uint64(rocprof.CallbackTracingKernelDispatch):
		q.kernels += n
	case uint64(rocprof.CallbackTracingMemoryCopy):
		q.copies += n
	}
}

// drop takes off the work that the collector has counted as lost.
func (q *backlog) drop(source, n uint64) {
	q.dropping = true
	q.add(source, -int64(n))
}

// settleBacklog is for a spool that has no end.
func (d *Decoder) settleBacklog() {
	q := &d.backlog
	d.Now = max(d.Now, q.latest)
	if !d.setup.Foretold {
		return
	}
	d.loss(uint64(rocprof.CallbackTracingKernelDispatch), 0, uint64(max(q.kernels, 0)))
	d.loss(uint64(rocprof.CallbackTracingMemoryCopy), 0, uint64(max(q.copies, 0)))
	d.loss(lossTraces, uint64(max(q.traces, 0)), 0)
	// A device's trace comes only at the end, and nothing marks a dispatch's last engine.
	traced := d.blobs.chosen != nil || len(d.setup.Services) > 0 && d.setup.Services[0].Device >= 0
	d.Flushed = q.kernels <= 0 && q.copies <= 0 && !q.dropping && !traced && !d.samplesPCs()
}
