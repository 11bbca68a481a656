package decoder

import (
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// backlog counts the work that has been enqueued and has not reported. That work is lost if
// its process dies.
type backlog struct {
	kernels, copies, traces int64
	// latest is the time of the last call.
	latest int64
	// dropping says that the collector has had losses, whose last count may be missing.
	dropping bool
}

// add counts work of a callback kind, and ignores other kinds.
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

// countBacklog counts the unreported work as lost. It is for a spool that has no end.
func (d *Decoder) countBacklog() {
	q := &d.backlog
	d.Now = max(d.Now, q.latest)
	if !d.setup.InAgent {
		return
	}
	d.loss(uint64(rocprof.CallbackTracingKernelDispatch), 0, uint64(max(q.kernels, 0)))
	d.loss(uint64(rocprof.CallbackTracingMemoryCopy), 0, uint64(max(q.copies, 0)))
	d.loss(wire.LossTraces, uint64(max(q.traces, 0)), 0)
	// A device's trace comes only at the end, and nothing marks a dispatch's last engine.
	traced := d.blobs.chosen != nil || len(d.setup.Services) > 0 && d.setup.Services[0].Device >= 0
	d.Flushed = q.kernels <= 0 && q.copies <= 0 && !q.dropping && !traced && !d.samplesPCs()
}

// hardwareLosses has the domain and the notice of each source of losses that is not a kind of record.
var hardwareLosses = map[uint64]struct {
	domain tracing.Domain
	notice string
}{
	wire.LossTraces: {"", "Thread traces are missing: their kernels were still running, or the decoder fell behind."},
	wire.LossCounts: {"",
		"Some kernels' counters are missing: the SDK did not report them in time, or the decoder fell behind."},
	wire.LossSamples: {tracing.Sample, "Samples of counters are missing: " +
		"the SDK could not read them, a counter overflowed, or the decoder fell behind."},
	wire.LossPCs: {tracing.PCSample,
		"PC samples were dropped because they came faster than they were read: lengthen the period."},
	wire.LossInvalidPCs: {tracing.PCSample,
		"PC samples were dropped because the SDK marked them invalid, or gave them in an unknown form."},
}

func (d *Decoder) loss(source, dropped, untimed uint64) {
	switch {
	case source < wire.LossTraces:
		domain := d.domainOf(source)
		d.Lose(domain, 0, untimed)
		if dropped > 0 {
			d.Overflow(domain, dropped)
		}
	case source == wire.LossTraces && d.samplesPCs():
		// The blob was a code object, and its samples say that it is missing.
	case dropped > 0:
		h := hardwareLosses[min(source, wire.LossInvalidPCs)]
		d.Lose(h.domain, dropped, 0)
		d.Notice(tracing.NoticeDropped, h.notice)
	}
}

// domainOf returns the domain under which the losses of a callback or buffer kind count: a neutral one
// that the filter selects, or else the one that the kind's events have.
func (d *Decoder) domainOf(source uint64) (domain tracing.Domain) {
	readers := d.callbacks[source%wire.MaxKinds]
	if source >= wire.LossBuffers {
		readers = d.buffers[source%wire.MaxKinds]
	}
	for _, r := range readers {
		if r.neutralSelected {
			return r.Neutral.Domain
		}
		if r.selected || domain == "" {
			domain = r.topic.Domain
		}
	}
	return domain
}

// Settled is part of capture.Decoder. Work reports on one of the runtime's threads, a moment
// after the program can have seen it finish. So it trails while any has yet to report.
func (d *Decoder) Settled() int64 {
	if d.backlog.kernels+d.backlog.copies > 0 {
		return min(d.Common.Settled(), d.Now-capture.Slack)
	}
	return d.Common.Settled()
}
