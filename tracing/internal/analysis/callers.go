package analysis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/callers"
)

// The names of the rows of kernels that have no caller.
const (
	noStack    = "(no stack)"
	noUserCode = "(no user code)"
)

// lineDomain is the Domain of an Activity that is a line of code.
const lineDomain tracing.Domain = "line"

// slowLaunch is how long a launch must take to count for its line in a gap. Most take a few microseconds,
// and finding their lines would only slow the report.
const slowLaunch = 20 * time.Microsecond

// Location is a place in the code. The line is zero if it is unknown, and the file is then a program
// or a library.
type Location struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Source is the line's text on the machine that makes the report.
	Source string `json:"source,omitempty"`
}

// callerTable numbers the callers of stacks among the labels. Zero stands for none.
type callerTable struct {
	finder  callers.Finder
	ofStack memo.Cache[tracing.Frame, uint32]
	labels  map[tracing.Frame]uint32
	room    room
	// These have the rows of the report ByCaller: by label, and for work with no origin by thread.
	rows       map[uint32]*Row
	threadRows map[tracing.Thread]*Row
}

func newCallerTable() callerTable {
	return callerTable{
		labels: map[tracing.Frame]uint32{{}: 0}, rows: map[uint32]*Row{}, threadRows: map[tracing.Thread]*Row{},
	}
}

// tooManyCallers is the label of the callers that found no room.
const tooManyCallers = 1

// callerOf returns the label of a stack's caller.
func (b *Builder) callerOf(stack []tracing.Frame) uint32 {
	t := &b.callers
	id, ok := t.ofStack.Get(stack)
	if ok {
		return id
	}
	f := t.finder.Find(stack)
	id, ok = t.labels[f]
	if !ok {
		id = tooManyCallers
		if t.room.take(len(f.Function) + len(f.File)) {
			id = uint32(len(b.labels))
			t.labels[f] = id
			b.labels = append(b.labels, label{
				name: f.Function, domain: lineDomain, Location: &Location{File: f.File, Line: f.Line},
			})
		}
	}
	t.ofStack.Put(stack, id)
	return id
}

// lineOf returns the label of the line that made an event, for gaps.
func (b *Builder) lineOf(e *tracing.Event) uint32 {
	if id := b.callerOf(e.Origin.Stack); id != tooManyCallers {
		return id
	}
	return 0
}

// callerRow returns a kernel's row ByCaller.
func (b *Builder) callerRow(e *tracing.Event) *Row {
	stack := callers.StackOf(e)
	id := b.callerOf(stack)
	row := b.callers.rows[id]
	switch {
	case row != nil:
	case id == tooManyCallers:
		row = &b.byCaller.others
	case id != 0:
		l := b.labels[id]
		row = b.byCaller.keyed(l.name+" "+callers.Place(l.File, l.Line), l.name)
		row.Location, b.callers.rows[id] = l.Location, row
	case e.Origin != nil && e.Origin.Thread != tracing.Thread{}:
		row = b.threadRow(e.Origin.Thread)
	case slices.ContainsFunc(stack, func(f tracing.Frame) bool { return f.File != "" }):
		row = b.byCaller.named(noUserCode)
	default:
		row = b.byCaller.named(noStack)
	}
	return row
}

func (b *Builder) threadRow(t tracing.Thread) *Row {
	row := b.callers.threadRows[t]
	if row == nil {
		row = b.byCaller.named("(no origin) " + names.Thread(t))
		if len(b.callers.threadRows) < maxThreads {
			b.callers.threadRows[t] = row
		}
	}
	return row
}

func (l *Location) compare(other *Location) int {
	if l == nil || other == nil {
		return 0
	}
	return cmp.Or(strings.Compare(l.File, other.File), cmp.Compare(l.Line, other.Line))
}
