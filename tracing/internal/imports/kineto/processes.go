package kineto

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/jsonscan"
)

// A pid is what an event has as its "pid": a process's id, or on a GPU the device's number.
// Scripts that merge the files of several ranks often add a label, as in "[TP01] 401".
type pid struct {
	label  ingest.Text
	number uint64
}

// A threadName is kept until the processes are known, as it may come before their events.
type threadName struct {
	pid  pid
	id   uint32
	name ingest.Text
}

// recentCalls is how many correlations are remembered in a file whose processes take turns.
const recentCalls = 1 << 16

// A caller is a process that has made a call.
type caller struct {
	correlation uint64
	process     uint32
}

// processes tells a file's processes apart. PyTorch writes one to a file, and scripts merge files.
//
// An event on a GPU does not name its process. It belongs to the process with the same label
// that came last in the file, because a script appends one file's events to another's.
type processes struct {
	trace *ingest.Trace
	// list has the pid of each process, and indexes is its reverse.
	list    []pid
	indexes map[pid]uint32
	// latest has, by label, the process of the last event on the host.
	latest map[ingest.Text]uint32
	// early has the labels of the GPUs' events that came before any such process. The Code of
	// their records is the label plus one, and finish fills in the process.
	early map[ingest.Text]uint32
	// callers is set once two processes of one label have taken turns, as after a sort by time.
	callers *[recentCalls]caller
	// guessed says that the process of an event on a GPU has been taken from callers.
	guessed bool

	texts       map[string]pid // the pids that are no plain number
	names       map[pid]ingest.Text
	threadNames []threadName
}

func newProcesses(t *ingest.Trace) processes {
	return processes{
		trace: t, indexes: map[pid]uint32{}, latest: map[ingest.Text]uint32{}, early: map[ingest.Text]uint32{},
		texts: map[string]pid{}, names: map[pid]ingest.Text{},
	}
}

// numberInPID matches a number, with the word before it that makes it a part of the label.
var numberInPID = regexp.MustCompile(`(?i)((?:rank|node|host|worker|[tdpe]p)[ _:=#-]*)?\d+`)

// parse takes the last number of a text for the pid, and the rest for its label.
func (p *processes) parse(text []byte) pid {
	number, isNumber := jsonscan.Decimal(text, 0)
	if isNumber || string(text) == "-1" { // which Kineto's overhead has
		return pid{number: number}
	}
	parsed, known := p.texts[string(text)]
	if known || !p.trace.Reserve(len(text)) {
		return parsed
	}
	label := string(text)
	for _, at := range numberInPID.FindAllSubmatchIndex(text, -1) {
		if at[2] < 0 {
			parsed.number, _ = strconv.ParseUint(string(text[at[0]:at[1]]), 10, 64)
			label = string(text[:at[0]]) + string(text[at[1]:])
		}
	}
	label = strings.Join(strings.Fields(label), " ")
	parsed.label = p.trace.Text(strings.Trim(label, " _:-/."))
	p.texts[string(text)] = parsed
	return parsed
}

// placeOnHost sets the process of a record of the host.
func (p *processes) placeOnHost(r *ingest.Record, id pid) {
	latest, hasLatest := p.latest[id.label]
	index, known := p.indexes[id]
	switch {
	case hasLatest && (index == latest && known || id.number == 0 && id.label == 0): // Zero is no process's id.
		index = latest
	case hasLatest && id.label == 0 && p.list[latest].number == 0:
		index = latest
		p.list[index], p.indexes[id] = id, index
	case !known:
		index = p.add(id)
	case p.callers == nil:
		p.callers = new([recentCalls]caller)
	}
	r.Process, p.latest[id.label] = index, index
	if p.callers != nil && r.Correlation != 0 {
		p.callers[r.Correlation%recentCalls] = caller{r.Correlation, index}
	}
}

func (p *processes) add(id pid) uint32 {
	index := uint32(len(p.list))
	p.trace.ReserveProcess()
	p.list = append(p.list, id)
	p.indexes[id] = index
	return index
}

// placeOnDevice sets the process of a record that does not name it, or leaves that to resolve.
func (p *processes) placeOnDevice(r *ingest.Record, id pid) {
	index, known := p.latest[id.label]
	if !known {
		r.Code, p.early[id.label] = uint64(id.label)+1, 0
		return
	}
	r.Process = index
	if p.callers == nil || r.Correlation == 0 {
		return
	}
	p.guessed = true
	if c := p.callers[r.Correlation%recentCalls]; c.correlation == r.Correlation &&
		p.list[c.process].label == id.label {
		r.Process = c.process
	}
}

// finish describes the processes, given what the file says of them all.
func (p *processes) finish(common ingest.Process) {
	t := p.trace
	p.placeEarly()
	if len(p.list) == 0 {
		p.add(pid{})
	}
	for _, id := range p.list {
		process := common
		process.ID, process.Name = uint32(id.number), t.String(p.names[id])
		if len(p.list) > 1 {
			// The rank is that of only one of the files that were merged.
			process.Rank, process.HasRank = 0, false
			if label := t.String(id.label); !strings.Contains(process.Name, label) {
				process.Name = strings.TrimSpace(label + " " + process.Name)
			}
		}
		t.Processes = append(t.Processes, process)
	}
	t.SeparateProcesses()
	for _, n := range p.threadNames {
		index, known := p.indexes[n.pid]
		if known || len(p.list) == 1 {
			t.NameThread(index, n.id, t.String(n.name))
		}
	}
	if p.guessed {
		t.Notice(tracing.NoticeEstimated,
			"The file mixes the events of several processes, and does not say whose a GPU's work is. "+
				"It was given to the last call with its number: "+
				"for sure figures, give each process's own file instead.")
	}
}

// placeEarly finds a process for the events on GPUs that came before any of their label's.
func (p *processes) placeEarly() {
	hosts := len(p.list)
	first := map[ingest.Text]uint32{}
	for index, id := range slices.Backward(p.list) {
		first[id.label] = uint32(index)
	}
	for _, label := range slices.Sorted(maps.Keys(p.early)) {
		index, known := first[label]
		if !known && hosts != 1 {
			index = p.add(pid{label: label})
		}
		if !known && hosts > 1 {
			p.trace.TracesKernels = false
			p.trace.Notice(tracing.NoticeDetailLost,
				"The file has several processes, and does not say whose some of the GPUs' work is, "+
					"so that has no launches: give each process's own file instead.")
		}
		p.early[label] = index
	}
	p.trace.Resolve = p.resolve
}

func (p *processes) resolve(r *ingest.Record) {
	if r.Code != 0 && r.Kind != ingest.Forward && r.Kind != ingest.Backward {
		r.Process = p.early[ingest.Text(r.Code-1)]
	}
}
