package ingest

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// minOvertaken is how many later pieces of a stream's work must run, one after another,
	// within one piece for that to be impossible. Real streams overlap by one or two.
	minOvertaken = 3
	// minOverrun is the least time by which work must outlast the trace for fewer to do.
	minOverrun = uint64(100 * time.Millisecond)
	// maxOverrun is the most time by which any work can outlast all that the host did.
	maxOverrun = uint64(time.Hour)
	// maxRunning bounds the work that is followed on one stream.
	maxRunning = 16
	// runningBytes is about the size of a running.
	runningBytes = 80
	// maxNamedOverruns bounds the notices, to leave room for others.
	maxNamedOverruns = 5
)

// workKey identifies a piece of work.
type workKey struct {
	lane       lane
	start, end uint64
}

func keyOf(r *Record) workKey { return workKey{streamOf(r), r.Start, r.End} }

func streamOf(r *Record) lane { return lane{r.Process, true, r.Device, r.Stream} }

// running is work that claims not to have ended yet.
type running struct {
	key                workKey
	correlation, graph uint64
	// overtaken counts the later work that ran within it, and overtakenEnd is the end of the last.
	overtaken    int
	overtakenEnd uint64
}

// sameLaunch reports whether r may be a node of the same graph, whose branches run at once.
func (w *running) sameLaunch(r *Record) bool {
	return w.correlation == r.Correlation && (r.Correlation != 0 || r.Graph != 0 && r.Graph == w.graph)
}

// overruns finds work whose duration is impossible, as records go by in time order. A stream runs its
// work in order, so work cannot end long after later work of its stream has ended. Nor can it end long
// after a wait for its device has returned.
type overruns struct {
	trace   *Trace
	streams map[lane]*[]running
	found   map[workKey]bool
	named   int
	waits   []deviceWaits // by process
}

// deviceWaits is what one process's waits for a whole device prove.
type deviceWaits struct {
	// last is the highest correlation of such a wait that returned.
	last uint64
	// A wait does not name its device, so it proves nothing in a process that uses several.
	device                    uint64
	hasDevice, severalDevices bool
}

func newOverruns(t *Trace) *overruns {
	return &overruns{
		trace: t, streams: map[lane]*[]running{}, found: map[workKey]bool{},
		waits: make([]deviceWaits, len(t.Processes)),
	}
}

func (o *overruns) follow(r *Record) {
	o.followWaits(r)
	if !r.Kind.isWork() || r.Flags&DescribesObjects != 0 {
		return
	}
	if o.trace.hasHost && r.End > o.trace.sureLast+maxOverrun {
		o.add(keyOf(r))
		return
	}
	if r.Kind == Counted || r.Stream == 0 && r.Flags&OnStream == 0 {
		return
	}
	stream := o.streams[streamOf(r)]
	if stream == nil {
		if !o.trace.Reserve(0) {
			return
		}
		stream = new([]running)
		o.streams[streamOf(r)] = stream
	}
	for i := range *stream {
		o.compare(&(*stream)[i], r)
	}
	*stream = slices.DeleteFunc(*stream, func(w running) bool {
		return w.key.end <= r.Start || w.overtaken == minOvertaken
	})
	// A slice that is full doubles.
	hasRoom := len(*stream) < cap(*stream)
	if len(*stream) < maxRunning && (hasRoom || o.trace.Reserve(runningBytes*max(len(*stream), 1))) {
		*stream = append(*stream, running{key: keyOf(r), correlation: r.Correlation, graph: r.Graph})
	}
}

func (o *overruns) followWaits(r *Record) {
	w := &o.waits[r.Process]
	switch {
	case r.Kind.isWork():
		w.severalDevices = w.severalDevices || w.hasDevice && w.device != r.Device
		w.device, w.hasDevice = r.Device, true
	case !r.Kind.IsCall(), r.Result != 0, r.Flags&tracing.Unfinished != 0:
	case o.trace.roleOf(r) == waitForDevice:
		w.last = max(w.last, r.Correlation)
	}
}

// outlastsTrace reports whether work ends far later than the last time that is known for sure.
func (o *overruns) outlastsTrace(end uint64) bool {
	t := o.trace
	overrun := end - min(end, t.sureLast)
	return overrun > minOverrun && overrun/10 > t.sureLast-t.first
}

// outlastsWait reports whether work ends far later than a wait for it returned. All records must have
// been followed first.
func (o *overruns) outlastsWait(r *Record) bool {
	w := &o.waits[r.Process]
	return r.Correlation != 0 && r.Correlation < w.last && !w.severalDevices && o.outlastsTrace(r.End)
}

// compare checks the duration of running work against a later piece of work on the same stream.
func (o *overruns) compare(w *running, later *Record) {
	if later.End >= w.key.end || later.Start < w.overtakenEnd || w.sameLaunch(later) {
		return
	}
	w.overtaken++
	w.overtakenEnd = later.End
	if o.outlastsTrace(w.key.end) {
		w.overtaken = minOvertaken
	}
	if w.overtaken == minOvertaken {
		o.add(w.key)
	}
}

func (o *overruns) add(key workKey) {
	if o.trace.Reserve(0) {
		o.found[key] = true
	}
}

// mark makes work untimed if its duration was found impossible, and tells the user.
func (o *overruns) mark(r *Record) {
	found := len(o.found) > 0 && o.found[keyOf(r)]
	if !found && !o.outlastsWait(r) {
		return
	}
	r.Flags |= untimed
	o.named++
	if o.named > maxNamedOverruns {
		o.trace.Notice(tracing.NoticeUntimed, "More work has an impossible duration, and counts as untimed too.")
		return
	}
	what := "A " + string(domains[r.Kind])
	if r.Name != 0 {
		what = fmt.Sprintf("The %s %.200q", domains[r.Kind], o.trace.String(r.Name))
	}
	why := "while later work of its stream began and ended"
	if !found {
		why = "long after a wait for its GPU had returned"
	} else if r.End > o.trace.sureLast+maxOverrun {
		why = "far past the end of the trace"
	}
	o.trace.Notice(tracing.NoticeUntimed,
		fmt.Sprintf("%s at %v claims to have run for %v, %s. That is impossible, so it counts as untimed.",
			what, time.Duration(r.Start-o.trace.first), time.Duration(r.End-r.Start), why))
}
