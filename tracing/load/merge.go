package load

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/quota"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// Merge returns a reader of several recordings as one. It takes each batch from the
// input that is furthest behind, so it holds none back. It starts no goroutine. A
// single reader is returned as it is.
//
// Times are aligned on the wall clock, and so only as well as the hosts' clocks agree.
// Inputs that have no wall clock are taken to share their host's clock, and to begin
// when the others do. A notice says so. The CSV files of one rocprofv3 run become one
// process, whose kernels know their launches: the first of their readers gives all their
// events. A reader may be wrapped in any type that passes its Header on.
//
// A process gets its input's Host where that is not the merged Header's. If its ID is
// taken it gets another, and PID keeps the first. Another tool's files are windows of one
// process if they name its host or rank, agree on those and on its ID, and do not overlap
// in time. Each process gets intervals, so that time outside its inputs is not idle.
//
// Losses and notices are summed. An incomplete input does not end the others: the last
// error then wraps [tracefile.ErrIncomplete]. Any other error ends the merge at once,
// as does a [*RepeatError] for two inputs that hold the same events.
func Merge(readers ...tracing.Reader) tracing.Reader {
	var names []string
	for i := range readers {
		names = append(names, fmt.Sprint("input ", i+1))
	}
	return merge(readers, names)
}

// merge is Merge, with the names by which its errors call the readers.
func merge(readers []tracing.Reader, names []string) tracing.Reader {
	if len(readers) == 1 {
		return readers[0]
	}
	ingest.Join(readers)
	m := &merger{
		taken: map[uint32]bool{}, lastID: firstSpareID - 1, devices: map[[2]uint32]bool{},
		windows: map[identity][]*windows{}, firstWith: map[identity]*mergeInput{},
	}
	for i, r := range readers {
		m.inputs = append(m.inputs, &mergeInput{
			Reader: r, index: i, name: names[i], header: r.Header(), duration: r.Stats().Duration,
			processes: map[uint32]*inputProcess{}, ongoing: map[intervalKey]tracing.Interval{},
		})
	}
	m.header = alignClocks(m.inputs)
	markSharedClocks(m.inputs)
	m.open = slices.Clone(m.inputs)
	return m
}

type merger struct {
	header tracing.Header
	inputs []*mergeInput
	open   []*mergeInput // those that have not ended, with the one furthest behind first
	batch  tracing.Batch
	err    error

	taken   map[uint32]bool    // the IDs of processes
	lastID  uint32             // of the spare ones
	devices map[[2]uint32]bool // those described, by merged ID and ordinal
	windows map[identity][]*windows
	// firstWith has the first input that held a process of each identity.
	firstWith map[identity]*mergeInput
	repeats   repeats
	quota     quota.Counter
}

type mergeInput struct {
	tracing.Reader
	index  int
	name   string
	header tracing.Header
	shift  int64 // from its clock to the merged one, and never negative
	// duration is what it gave before it was read. A trace file knows its own only at the end.
	duration time.Duration

	processes map[uint32]*inputProcess // by the input's ID
	order     []*inputProcess
	ongoing   map[intervalKey]tracing.Interval
	lastEnd   int64 // of its events, on the merged clock
	repeatSearch

	watermark int64 // on the merged clock
	lost      tracing.Loss
	batch     *tracing.Batch
	err       error
}

func (m *merger) Header() tracing.Header { return m.header }

func (m *merger) Next() (*tracing.Batch, error) {
	if m.err == nil {
		m.err = m.advance()
	}
	if m.err != nil {
		return nil, m.err
	}
	return &m.batch, nil
}

func (m *merger) advance() error {
	for len(m.open) > 0 {
		in, b := m.open[0], &m.batch
		b.Processes, b.Devices, b.Intervals = b.Processes[:0], b.Devices[:0], b.Intervals[:0]
		b.CodeObjects, b.ThreadTraces, b.Exits = b.CodeObjects[:0], b.ThreadTraces[:0], b.Exits[:0]
		m.read(in)
		if in.err == nil {
			return m.pass(in)
		}
		if in.err != io.EOF && !errors.Is(in.err, tracefile.ErrIncomplete) {
			return in.failure()
		}
		stats := in.Stats()
		m.noteLoss(in, stats.Lost)
		m.endIntervals(in, stats)
		m.open = m.open[1:]
		if len(b.Intervals) > 0 {
			b.Events = b.Events[:0]
			return m.checkLimits()
		}
	}
	if err := m.repeats.checkCandidates(); err != nil {
		return err
	}
	var cuts []error
	for _, in := range m.inputs {
		if in.err != io.EOF {
			cuts = append(cuts, in.failure())
		}
	}
	return cmp.Or(errors.Join(cuts...), io.EOF)
}

func (in *mergeInput) failure() error { return fmt.Errorf("%s: %w", in.name, in.err) }

// canShareEvents reports whether the input can decode into a slice that it is given, which saves
// memory.
func (in *mergeInput) canShareEvents() bool {
	switch in.Reader.(type) {
	case *tracefile.Reader, *wholeTrace:
		return true
	}
	return false
}

// read gets an input's next batch, and puts its events in the merged batch. All trace files decode
// straight into that one slice, which saves a copy, and a megabyte for each file.
func (m *merger) read(in *mergeInput) {
	shares := in.canShareEvents()
	if shares && in.batch != nil {
		in.batch.Events = m.batch.Events
	}
	in.batch, in.err = in.Next()
	switch {
	case in.err != nil:
	case shares:
		m.batch.Events, in.batch.Events = in.batch.Events, nil
	default:
		m.batch.Events = append(m.batch.Events[:0], in.batch.Events...)
	}
}

// pass completes the merged batch from that of the first open input.
func (m *merger) pass(in *mergeInput) error {
	from, b := in.batch, &m.batch
	m.describe(in, from)
	m.passIntervals(in, from.Intervals)
	if err := m.repeats.check(in, b.Events); err != nil {
		return err
	}
	var theirs, ours uint32
	for i := range b.Events {
		e := &b.Events[i]
		if i == 0 || e.Process != theirs {
			p := m.process(in, tracing.Process{ID: e.Process})
			m.coverWhole(in, p)
			theirs, ours = e.Process, p.id
		}
		e.Process, e.Start, e.End = ours, e.Start+in.shift, e.End+in.shift
		in.lastEnd = max(in.lastEnd, e.End)
		if e.Start < b.Watermark {
			b.Lost.Late++
		}
	}
	for _, exit := range from.Exits {
		exit.Process = m.process(in, tracing.Process{ID: exit.Process}).id
		exit.Time += in.shift
		b.Exits = append(b.Exits, exit)
	}
	b.CodeObjects = append(b.CodeObjects[:0], from.CodeObjects...)
	for i, c := range b.CodeObjects {
		b.CodeObjects[i].Process = m.process(in, tracing.Process{ID: c.Process}).id
	}
	b.ThreadTraces = append(b.ThreadTraces[:0], from.ThreadTraces...)
	for i, t := range b.ThreadTraces {
		b.ThreadTraces[i].Process = m.process(in, tracing.Process{ID: t.Process}).id
	}

	m.noteLoss(in, from.Lost)
	in.watermark = max(in.watermark, min(from.Watermark, math.MaxInt64-in.shift)+in.shift)
	m.requeue()
	b.Watermark = m.open[0].watermark
	return m.checkLimits()
}

func (m *merger) checkLimits() error {
	if err := cmp.Or(m.quota.Add(&m.batch), quota.Check(len(m.taken), len(m.devices))); err != nil {
		return fmt.Errorf("the merged trace is too large: %w", err)
	}
	return nil
}

// noteLoss takes an input's running losses into the sum. Late is counted afresh,
// against the merged watermark.
func (m *merger) noteLoss(in *mergeInput, lost tracing.Loss) {
	m.batch.Lost.Add(tracing.Loss{
		Dropped: lost.Dropped - in.lost.Dropped, Untimed: lost.Untimed - in.lost.Untimed, Unknown: lost.Unknown,
	})
	in.lost = lost
}

// requeue moves the first open input to its place by watermark, and then by index.
func (m *merger) requeue() {
	in, others := m.open[0], m.open[1:]
	i, _ := slices.BinarySearchFunc(others, in, func(a, b *mergeInput) int {
		return cmp.Or(cmp.Compare(a.watermark, b.watermark), cmp.Compare(a.index, b.index))
	})
	copy(m.open, others[:i])
	m.open[i] = in
}
