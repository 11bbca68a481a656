package ingest

import (
	"cmp"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/spill"
)

// arrange moves a trace's records to out, complete and in the order of delivery: by
// time, with each Counter behind the record that it belongs to.
func arrange(t *Trace, g *regions, l *launches, out *spill.Sorter) error {
	var related spill.Sorter
	defer related.Close()
	j := joiner{trace: t, out: out, launches: l, overruns: newOverruns(t), last: t.sureLast}
	var r Record
	for t.Err() == nil && next(&t.records, &r) {
		if t.Resolve != nil {
			t.Resolve(&r)
		}
		if !t.completeTimes(&r) {
			continue
		}
		g.place(&r)
		j.overruns.follow(&r)
		if r.Kind == Sample {
			l.of(r.Process).hasSamples = true
		}
		switch {
		case r.Kind == DeviceRange, r.Kind == Frame, r.Kind.isFlow(), r.Kind == Operator && r.Start < t.first:
		case r.Kind.isWork(), r.Kind == Counter, r.Kind <= Sync && (r.Correlation != 0 || r.Dispatch != 0):
			t.put(&related, spill.Key{uint64(r.Process), r.Correlation, r.Dispatch<<4 | uint64(r.Kind)}, &r)
		default:
			j.emit(&r)
		}
	}
	t.records.Close()
	related.Sort()
	for t.Err() == nil && next(&related, &r) {
		j.add(&r)
	}
	j.endLaunch()
	t.last = j.last
	l.endWork()
	out.Sort()
	return cmp.Or(t.Err(), related.Err(), out.Err())
}

const mixedProcesses = "The file numbers two calls or dispatches of one process alike, so it may hold several " +
	"processes that it does not tell apart, or one twice: give each process's own file instead."

// A joiner takes records by correlation, then by dispatch, then by kind.
type joiner struct {
	trace    *Trace
	out      *spill.Sorter
	launches *launches
	overruns *overruns
	// last is the end of the trace, without the work that has turned out to be untimed.
	last uint64

	process     uint32
	correlation uint64
	// call is the outermost call of this correlation. Where rocprofv3 did not trace calls, it gives
	// work the correlation of a range, and call is then that range.
	call    Record
	hasCall bool
	// repeated says that the file has the very same call again.
	repeated bool
	// work is what the counters and samples of its dispatch belong to.
	work    Record
	hasWork bool
}

func (j *joiner) emit(r *Record) { j.trace.put(j.out, spill.Key{r.Start}, r) }

func (j *joiner) endLaunch() {
	if j.hasCall {
		j.emit(&j.call)
	}
	j.hasCall, j.hasWork, j.repeated = false, false, false
}

func (j *joiner) add(r *Record) {
	if r.Process != j.process || r.Correlation != j.correlation {
		j.endLaunch()
		j.process, j.correlation = r.Process, r.Correlation
	}
	if r.Kind <= Driver {
		if j.hasCall && j.call.Kind != Range {
			if r.Kind == Runtime && r.Start > j.call.End && r.Correlation != 0 {
				j.trace.Notice(tracing.NoticeOther, mixedProcesses)
			}
			j.repeated = j.repeated || isRepeat(r, &j.call)
			r.Flags |= explained
			j.emit(r)
			return
		}
		j.endLaunch()
		j.call, j.hasCall = *r, true
		return
	}
	sameDispatch := j.hasWork && j.work.Dispatch == r.Dispatch
	if r.Kind == Counted && sameDispatch {
		return
	}
	if r.Kind == Kernel && sameDispatch && (r.Dispatch != 0 || j.repeated && isRepeat(r, &j.work)) {
		j.trace.Notice(tracing.NoticeOther, mixedProcesses)
	}
	if r.Kind.isWork() && !j.takeWork(r) {
		return
	}
	if j.hasCall {
		r.regions, r.frames, r.unknown = j.call.regions, j.call.frames, j.call.unknown
		if r.Kind == Sync {
			r.Thread = j.call.Thread
		} else if r.Kind != Sample && j.call.Kind != Range {
			j.call.Flags |= tracing.Launch
		}
	}
	switch {
	case r.Kind == Counter && (!sameDispatch || j.work.Flags&untimed != 0):
		return
	case r.Kind == Counter:
		r.Start, r.End = j.work.Start, j.work.End
	case r.Kind == PCSample && sameDispatch:
		r.Name, r.Device, r.Flags = j.work.Name, j.work.Device, r.Flags|tracing.HasDevice
	case r.Kind == Kernel, r.Kind == Counted, r.Kind == Sample:
		j.work, j.hasWork = *r, true
	}
	j.emit(r)
}

// isRepeat reports whether two records of one correlation are of the same thing at the same time.
func isRepeat(a, b *Record) bool {
	return a.Kind == b.Kind && a.Operation == b.Operation && a.Name == b.Name && a.Start == b.Start && a.End == b.End
}

// takeWork accounts for a piece of work, and reports whether it is an event.
func (j *joiner) takeWork(r *Record) bool {
	j.overruns.mark(r)
	var call *Record
	if j.hasCall && j.call.Kind != Range {
		call = &j.call
	}
	j.launches.addWork(r, call)
	if r.Flags&untimed == 0 {
		j.last = max(j.last, r.End)
		return true
	}
	j.trace.countUntimed(r.Kind)
	j.call.Flags |= explained
	if r.Kind == Kernel || r.Kind == Counted {
		j.work, j.hasWork = *r, true
	}
	return false
}
