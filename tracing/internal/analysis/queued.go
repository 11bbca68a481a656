package analysis

import (
	"math"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// Work that was launched before a recording began has no records, but still occupies its
// GPU. The sign of it is that the first recorded work of a stream starts long after its launch.
const (
	// minQueueWait is far above the time that a launch takes to reach an idle GPU.
	minQueueWait = int64(time.Millisecond)
	// openingEvents is how many of an interval's first launches, and of its first pieces of work, are examined.
	openingEvents = 256
	// maxOpenings is how many intervals of one process are examined at once.
	maxOpenings = 4
)

// opening holds the first launches and work of one recorded interval of a process.
type opening struct {
	start    int64
	launches []openingLaunch
	// firsts has the first work of each stream, and works counts all that was seen.
	firsts []openingWork
	works  int
	// changed says that something has come since the last findQueueWaits.
	changed bool
}

type openingLaunch struct {
	correlation uint64
	end         int64
}

type openingWork struct {
	firstWork
	stream, correlation uint64
}

// firstWork identifies the first work of a stream by its GPU and its start.
type firstWork struct {
	gpu   *gpu
	start int64
}

// addOpening begins to examine an interval, and ends with the oldest if there are too many.
func (t *sweepLine) addOpening(p *process, start int64) {
	if len(p.openings) == maxOpenings {
		t.findQueueWaits(&p.openings[0])
		p.openings = slices.Delete(p.openings, 0, 1)
	}
	p.openings = append(p.openings, opening{start: start})
}

// examineOpenings looks for queue waits, and ends with a process's only opening once that is full.
func (t *sweepLine) examineOpenings(p *process) {
	for i := range p.openings {
		t.findQueueWaits(&p.openings[i])
	}
	if len(p.openings) == 1 && p.openings[0].works == openingEvents && len(p.openings[0].launches) == openingEvents {
		p.openings = nil
	}
}

// openingAt returns the opening of the last interval that began by a moment, or nil.
func (p *process) openingAt(moment int64) (latest *opening) {
	for i := range p.openings {
		o := &p.openings[i]
		if o.start <= moment && (latest == nil || o.start > latest.start) {
			latest = o
		}
	}
	return latest
}

func (p *process) noteLaunch(e *tracing.Event) {
	o := p.openingAt(e.Start)
	if o != nil && len(o.launches) < openingEvents {
		o.launches, o.changed = append(o.launches, openingLaunch{e.Correlation, e.End}), true
	}
}

func (d *device) noteWork(e *tracing.Event) {
	o := d.process.openingAt(e.Start)
	if o != nil && o.works < openingEvents {
		o.addWork(openingWork{firstWork{d.gpu, e.Start}, e.Stream, e.Correlation})
	}
}

func (o *opening) addWork(work openingWork) {
	o.works++
	o.changed = true
	i := slices.IndexFunc(o.firsts, func(w openingWork) bool { return w.gpu == work.gpu && w.stream == work.stream })
	if i < 0 {
		o.firsts = append(o.firsts, work)
	} else if work.start < o.firsts[i].start {
		o.firsts[i] = work
	}
}

// noteOutsideWindow takes an event that the window leaves out, as it may be the first of its stream.
func (r *Recording) noteOutsideWindow(e *tracing.Event) {
	switch {
	case e.Start >= r.from:
	case e.Flags&tracing.Launch != 0:
		r.processOf(e.Process).noteLaunch(e)
	case e.Domain == tracing.Kernel, e.Domain == tracing.Copy, e.Domain == tracing.Memset:
		r.deviceOf(e).noteWork(e)
	}
}

// findQueueWaits notes the streams whose first work waited behind work that was not recorded.
func (t *sweepLine) findQueueWaits(o *opening) {
	if !o.changed {
		return
	}
	o.changed = false
	for _, work := range o.firsts {
		if waited := o.waitOf(work); waited >= minQueueWait {
			t.queueWaits[work.firstWork] = waited
		} else {
			delete(t.queueWaits, work.firstWork)
		}
	}
}

// waitOf returns how long work waited within the interval, or zero if that is not known.
func (o *opening) waitOf(work openingWork) int64 {
	if work.correlation == 0 || len(o.launches) == 0 {
		return 0
	}
	lowest := uint64(math.MaxUint64)
	for _, launch := range o.launches {
		if launch.correlation == work.correlation {
			return work.start - launch.end
		}
		lowest = min(lowest, launch.correlation)
	}
	if work.correlation < lowest {
		return work.start - o.start // It was launched before the interval.
	}
	return 0
}
