package hoststack

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/internal/capture/hoststack/wire"
	"github.com/gpuprof/gpuprof/internal/capture/symbols"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

var le = binary.LittleEndian

// Table holds the stacks that one agent has sent. It outlasts that agent's recordings, trusts none of
// its records, and is for one goroutine at a time.
type Table struct {
	// A definition is kept until the agent has sent wire.DefinitionBytes more, by when it has forgotten it.
	newer, older map[uint32]any
	newerBytes   int

	// room is how many more frames new stacks may have.
	room int

	namer   namer
	notices []tracing.Notice
}

// User is a decoder that can read an agent's stacks.
type User interface {
	// UseStacks comes before the first record.
	UseStacks(*Table)
}

// NewTable is for the agent in a process. While it waits for a file to be read, it asks canWait whether
// there is still time. If not, a stack has addresses in place of names until that file has been read.
func NewTable(process uint32, files *symbols.Files, canWait func() bool) *Table {
	return &Table{
		newer: map[uint32]any{}, room: maxRoom, namer: namer{process: process, files: files, canWait: canWait},
	}
}

// Sample says what a thread was doing between launches, at End, which stands for the time since Start.
// The two are equal if the thread was read only because a backward pass began.
type Sample struct {
	Thread     uint32
	Start, End int64
	Stack      *Stack
}

// IsRecord reports whether a type of record is for Take.
func IsRecord(record uint16) bool { return record >= wire.RecordCode && record <= wire.RecordTrouble }

// IsReference reports whether a raw origin is for Find.
func IsReference(raw []byte) bool {
	return len(raw) == wire.ReferenceSize && le.Uint16(raw[2:])&wire.ReferenceFlag != 0
}

// Notices returns all that the user should be told of the process's stacks.
func (t *Table) Notices() []tracing.Notice { return t.notices }

func (t *Table) notice(text string) {
	const maxNotices = 8
	for _, n := range t.notices {
		if n.Text == text {
			return
		}
	}
	if len(t.notices) < maxNotices {
		t.notices = append(t.notices, tracing.Notice{Code: tracing.NoticeDetailLost, Text: text})
	}
}

// Take takes a record. If that is a sample it returns it, and otherwise one with no Stack.
func (t *Table) Take(record uint16, p []byte) (sample Sample, err error) {
	var number uint32
	var definition any
	switch record {
	case wire.RecordCode:
		number, definition, err = readCode(p)
	case wire.RecordModule:
		number, definition, err = t.namer.readModule(p)
	case wire.RecordStack:
		number, definition, err = readStack(p)
	case wire.RecordSample:
		sample, err = t.readSample(p)
	case wire.RecordTrouble:
		err = t.readTrouble(p)
	}
	if err != nil {
		return Sample{}, fmt.Errorf("a record about stacks, of type %d, has only %d bytes", record, len(p))
	}
	if definition != nil {
		t.keep(number, definition, len(p))
	}
	return sample, nil
}

func (t *Table) keep(number uint32, definition any, size int) {
	if t.newerBytes >= wire.DefinitionBytes {
		t.newer, t.older, t.newerBytes = map[uint32]any{}, t.newer, 0
	}
	t.newer[number] = definition
	t.newerBytes += size
}

// lookup returns nil if the number is unknown, or is that of another kind of definition.
func lookup[T any](t *Table, number uint32) *T {
	definition, ok := t.newer[number]
	if !ok {
		definition = t.older[number]
	}
	found, _ := definition.(*T)
	return found
}

// split reads a struct from the start of a record.
func split[T any](p []byte) (head T, rest []byte, err error) {
	n, err := binary.Decode(p, le, &head)
	return head, p[n:], err
}

func (t *Table) readSample(p []byte) (Sample, error) {
	r, _, err := split[wire.SampleRecord](p)
	if err != nil {
		return Sample{}, err
	}
	return Sample{r.Thread, int64(r.Time - r.Period), int64(r.Time), t.find(r.Stack)}, nil
}

func (t *Table) readTrouble(p []byte) error {
	trouble, rest, err := split[uint32](p)
	version, _, _ := strings.Cut(string(rest), " ")
	prefix := "Stacks have no Python frames, because this Python (" + names.Escape(names.Cut(version, 32)) + ") "
	switch trouble {
	case wire.TroubleRelease:
		t.notice(prefix + "is not a final release of CPython 3.10 to 3.14.")
	case wire.TroubleBuild:
		t.notice(prefix + "is a free-threaded or debug build.")
	case wire.TroubleLayout:
		t.notice(prefix + "does not keep its frames as that release's headers say.")
	case wire.TroubleNoSamples:
		t.notice("Threads were not sampled between their launches, because the process may not call process_vm_readv.")
	}
	return err
}
