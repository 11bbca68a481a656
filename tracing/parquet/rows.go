package parquet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/callers"
)

// cachedBytes bounds the demangled names and the stacks that are remembered.
const cachedBytes = 16 << 20

// rowMaker turns events into rows.
type rowMaker struct {
	header tracing.Header
	trace  string
	// toWall takes a time to the Unix epoch. It is zero if the header has no wall clock.
	toWall    int64
	processes map[uint32]*processColumns
	devices   map[[2]uint32]*device
	demangled map[string]nameColumns
	cached    int // bytes
	origins   memo.Cache[tracing.Origin, origin]
	stacks    memo.Cache[tracing.Frame, stack]
	finder    callers.Finder
}

type device struct {
	deviceColumns
	vendor string
}

type origin struct {
	path    string
	regions []string
	labels  map[string]string
	thread  string // where the code behind it is unknown
}

type stack struct {
	text   string
	caller callerColumns
}

func newRowMaker(h tracing.Header) rowMaker {
	m := rowMaker{
		header: h, processes: map[uint32]*processColumns{}, devices: map[[2]uint32]*device{},
		demangled: map[string]nameColumns{},
	}
	if !h.Wall.IsZero() {
		m.toWall = h.Wall.UnixNano() - h.Start
	}
	return m
}

func text[S ~string](s S) string { return strings.ToValidUTF8(string(s), "\uFFFD") }

func (m *rowMaker) describe(b *tracing.Batch) {
	for _, p := range b.Processes {
		known := &processColumns{
			Host: text(cmp.Or(p.Host, m.header.Host)), Process: text(p.Name), Vendor: text(p.Vendor),
			PID: int64(cmp.Or(p.PID, p.ID)),
		}
		if p.HasRank {
			known.Rank = new(int64(p.Rank))
		}
		m.processes[p.ID] = known
	}
	for _, d := range b.Devices {
		m.devices[[2]uint32{d.Process, d.Ordinal}] = &device{
			deviceColumns{new(int64(d.Ordinal)), text(d.Name), text(d.UUID)}, text(d.Vendor),
		}
	}
}

// traceID is the same for every export of a recording. The first event tells apart
// imports whose headers say nothing.
func (m *rowMaker) traceID(first *tracing.Event) string {
	if m.trace == "" {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %d %d %d %d %s", m.header.Host, m.header.Start, m.toWall,
			first.Process, first.Start, first.End, first.Domain))
		m.trace = fmt.Sprintf("%x", sum[:8])
	}
	return m.trace
}

func (m *rowMaker) setStart(r *row, start int64) {
	r.Start = start + m.toWall
	if !m.header.Wall.IsZero() {
		r.StartTime = r.Start / 1000
	}
}

// fill makes the zero row r that of e.
func (m *rowMaker) fill(r *row, e *tracing.Event) {
	r.Trace, r.Domain, r.Operation = m.traceID(e), text(e.Domain), text(e.Operation)
	m.setPlace(r, e)
	m.setStart(r, e.Start)
	r.Duration = max(e.End-e.Start, 0)
	if e.Name != "" {
		r.nameColumns = m.demangle(e)
	}

	r.Correlation, r.Context, r.Graph, r.Node = int64(e.Correlation), int64(e.Context), int64(e.Graph), int64(e.Node)
	if e.Stream != 0 || e.Domain.IsWork() {
		r.Stream = new(int64(e.Stream))
	}
	r.GridX, r.GridY, r.GridZ = int64(e.Grid[0]), int64(e.Grid[1]), int64(e.Grid[2])
	r.BlockX, r.BlockY, r.BlockZ = int64(e.Block[0]), int64(e.Block[1]), int64(e.Block[2])
	r.Registers, r.SharedMemory = int64(e.Registers), int64(e.SharedMemory)
	r.Bytes, r.Address, r.Result = count(e.Bytes), int64(e.Address), e.Result
	r.Launch, r.Captured = e.Flags&tracing.Launch != 0, e.Flags&tracing.Captured != 0
	r.Unfinished, r.Distorted = e.Flags&tracing.Unfinished != 0, e.Flags&tracing.Distorted != 0

	if e.Origin != nil || e.Capture != nil {
		m.setOrigin(r, e)
	}
	if len(e.Counters) > 0 {
		r.Counters = make(map[string]float64, len(e.Counters))
		for _, c := range e.Counters {
			r.Counters[text(c.Name)] = c.Value
		}
	}
	if len(e.Fields) > 0 {
		r.Fields = make(map[string]string, len(e.Fields))
		for _, f := range e.Fields {
			r.Fields[text(f.Name)] = cmp.Or(text(f.Text), strconv.FormatInt(f.Value, 10))
		}
	}
}

func count(n uint64) int64 { return int64(min(n, math.MaxInt64)) }

func (m *rowMaker) setPlace(r *row, e *tracing.Event) {
	r.Thread = int64(e.Thread)
	if p := m.processes[e.Process]; p != nil {
		r.processColumns = *p
	} else {
		r.Host, r.PID = text(m.header.Host), int64(e.Process)
	}
	if e.Flags&tracing.HasDevice == 0 {
		return
	}
	if d := m.devices[[2]uint32{e.Process, e.Device}]; d != nil {
		r.deviceColumns, r.Vendor = d.deviceColumns, cmp.Or(d.vendor, r.Vendor)
	} else {
		r.Device = new(int64(e.Device))
	}
}

func (m *rowMaker) demangle(e *tracing.Event) nameColumns {
	if e.Domain != tracing.Kernel && e.Domain != tracing.PCSample {
		return nameColumns{Name: text(e.Name)}
	}
	s, ok := m.demangled[e.Name]
	if ok {
		return s
	}
	s.Name = text(names.Demangle(e.Name))
	if s.Name != text(e.Name) {
		s.Symbol = text(e.Name)
	}
	m.makeRoom(len(e.Name) + len(s.Name))
	m.demangled[e.Name] = s
	return s
}

// makeRoom counts one more entry of the caches, and empties them first if they are full.
func (m *rowMaker) makeRoom(bytes int) {
	if m.cached > cachedBytes {
		clear(m.demangled)
		m.stacks.Clear()
		m.cached = 0
	}
	const entryBytes = 64
	m.cached += bytes + entryBytes
}

func (m *rowMaker) setOrigin(r *row, e *tracing.Event) {
	if e.Origin != nil {
		o := m.converted(e.Origin)
		r.Region, r.Regions, r.Labels, r.NoOrigin = o.path, o.regions, o.labels, o.thread
		r.Stack = m.stack(e.Origin.Stack).text
	}
	if e.Capture != nil {
		if regions := names.Regions(e); len(regions) > len(r.Regions) {
			r.Regions = texts(regions)
			r.Region = text(names.Path(r.Regions))
		}
		r.CaptureStack = m.stack(e.Capture.Stack).text
	}
	r.callerColumns = m.stack(callers.StackOf(e)).caller
}

func (m *rowMaker) stack(frames []tracing.Frame) stack {
	s, ok := m.stacks.Get(frames)
	if !ok {
		caller := m.finder.Find(frames)
		s.text = text(callers.Text(frames))
		s.caller = callerColumns{text(caller.Function), text(caller.File), int64(caller.Line)}
		m.makeRoom(len(s.text))
		m.stacks.Put(frames, s)
	}
	return s
}

func texts(list []string) (valid []string) {
	for _, s := range list {
		valid = append(valid, text(s))
	}
	return valid
}

func (m *rowMaker) converted(from *tracing.Origin) origin {
	o, ok := m.origins.Get(memo.One(from))
	if ok {
		return o
	}
	o.regions = texts(from.Regions)
	o.path, o.labels = text(names.Path(o.regions)), make(map[string]string, len(from.Labels))
	for _, l := range from.Labels {
		o.labels[text(l.Key)] = text(l.Value)
	}
	if from.Thread != (tracing.Thread{}) {
		o.thread = text(names.Thread(from.Thread))
	}
	m.origins.Put(memo.One(from), o)
	return o
}

// summary returns the row that stands for the recording itself.
func (m *rowMaker) summary(stats tracing.Stats) row {
	r := row{
		Trace: m.traceID(&tracing.Event{}), Domain: "trace", Operation: "summary",
		Duration: int64(stats.Duration),
		Complete: new(stats.Lost.Complete()), Unknown: new(stats.Lost.Unknown),
		Dropped: new(count(stats.Lost.Dropped)), Untimed: new(count(stats.Lost.Untimed)),
		Late: new(count(stats.Lost.Late)),
	}
	r.Host = text(m.header.Host)
	m.setStart(&r, m.header.Start)
	r.Notices = texts(stats.Notices)
	return r
}
