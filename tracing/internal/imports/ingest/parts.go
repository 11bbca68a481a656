package ingest

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// Part describes a file that holds one kind of a process's records, and leaves the
// other kinds to other files.
type Part struct {
	// Kind is what a process has one file of.
	Kind string
	// Threads are the first few that the file names.
	Threads map[uint32]bool
}

const (
	maxPartThreads = 1 << 10
	// maxPartGap is the most time between the spans of two parts of a run.
	maxPartGap = uint64(time.Hour)
)

// Saw notes a thread.
func (p *Part) Saw(thread uint32) {
	if thread != 0 && len(p.Threads) < maxPartThreads {
		p.Threads[thread] = true
	}
}

// A run is the parts of one process.
type run []*Reader

// Join moves the records of readers that are parts of one process to the first of them,
// so that kernels find their calls, ranges, counters and samples. The others then have
// no events, and still end with their own errors. Readers of other kinds, and those that
// have been read from, are left alone.
func Join(readers []tracing.Reader) {
	var runs []run
	for _, reader := range readers {
		r, ok := reader.Header().Part.(*Reader)
		if !ok || r.regions != nil || r.trace.Part == nil || !r.trace.canJoin() {
			continue
		}
		if i := choose(runs, r.trace); i >= 0 {
			runs[i] = append(runs[i], r)
		} else {
			runs = append(runs, run{r})
		}
	}
	for _, parts := range runs {
		if len(parts) > 1 {
			parts.join()
		}
	}
}

// canJoin reports whether a part's processes can be found in other parts.
func (t *Trace) canJoin() bool { return len(t.Processes) == 1 || len(t.Processes) > 1 && t.hasKeys() }

func (t *Trace) hasKeys() bool { return t.Processes[0].Key != "" }

// byKey returns the indexes of the processes.
func (t *Trace) byKey() map[string]uint32 {
	indexes := map[string]uint32{}
	for i, p := range t.Processes {
		indexes[p.Key] = uint32(i)
	}
	return indexes
}

func (t *Trace) sharesKey(o *Trace) bool {
	theirs := o.byKey()
	return slices.ContainsFunc(t.Processes, func(p Process) bool {
		_, shared := theirs[p.Key]
		return shared
	})
}

// choose returns the run that has a part's process or thread, or else the first that fits.
func choose(runs []run, t *Trace) int {
	var fitting []int
	for i, parts := range runs {
		if slices.ContainsFunc(parts, t.excludes) {
			continue
		}
		if slices.ContainsFunc(parts, t.shares) {
			return i
		}
		fitting = append(fitting, i)
	}
	if len(fitting) == 0 {
		return -1
	}
	if len(fitting) > 1 {
		t.Notice(tracing.NoticeEstimated,
			"A CSV file that names no process was joined to the first that lacked its kind: "+
				"give each process's files together.")
	}
	return fitting[0]
}

func (t *Trace) excludes(r *Reader) bool {
	o := r.trace
	if t.hasKeys() && o.hasKeys() {
		return t.Part.Kind == o.Part.Kind || !t.sharesKey(o)
	}
	if len(t.Processes) > 1 || len(o.Processes) > 1 {
		return true
	}
	ours, theirs := t.Processes[0].ID, o.Processes[0].ID
	apart := t.timed && o.timed && (t.first > o.last+maxPartGap || o.first > t.last+maxPartGap)
	return t.Part.Kind == o.Part.Kind || ours != 0 && theirs != 0 && ours != theirs || apart
}

func (t *Trace) shares(r *Reader) bool {
	if t.hasKeys() && r.trace.hasKeys() {
		return t.sharesKey(r.trace)
	}
	for thread := range t.Part.Threads {
		if r.trace.Part.Threads[thread] {
			return true
		}
	}
	return t.Processes[0].ID != 0 && t.Processes[0].ID == r.trace.Processes[0].ID
}

func (parts run) join() {
	whole := &Trace{cut: parts[0].trace.cut}
	for _, r := range parts {
		whole.merge(r.trace)
		r.trace = &Trace{cut: r.trace.cut}
	}
	whole.SeparateProcesses()
	whole.finishTimes()
	whole.records.Sort()
	for _, r := range parts[1:] {
		r.trace.first, r.trace.last, r.err = whole.first, whole.first, r.trace.end()
	}
	parts[0].trace = whole
}

func (t *Trace) merge(o *Trace) {
	indexes := t.mergeProcesses(o)
	var r Record
	for next(&o.records, &r) {
		r.Process = indexes[r.Process]
		r.Operation = t.Text(o.String(r.Operation))
		r.Name = t.Text(o.String(r.Name))
		r.Detail = t.Text(o.String(r.Detail))
		t.Add(&r)
	}
	t.stats.Add(o.stats)
	t.err = cmp.Or(t.err, o.Err())
}

// mergeProcesses returns the index in t of each process of o.
func (t *Trace) mergeProcesses(o *Trace) (indexes []uint32) {
	ours := t.byKey()
	for _, p := range o.Processes {
		index, known := ours[p.Key]
		if !known && (len(t.Processes) == 0 || t.hasKeys() && o.hasKeys()) {
			index = uint32(len(t.Processes))
			t.Processes = append(t.Processes, Process{Process: tracing.Process{Vendor: p.Vendor}, Key: p.Key})
		}
		t.Processes[index].ID = cmp.Or(t.Processes[index].ID, p.systemID())
		indexes = append(indexes, index)
	}
	return indexes
}
