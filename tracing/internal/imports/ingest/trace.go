// Package ingest turns the records of another tool's file, in any order, into a
// tracing.Reader whose events are in time order and know their launches and regions.
//
// It sorts three times, each in bounded memory: by time, to find the ranges around
// each call; by correlation, to join calls, work, counters and samples; and by time
// again, to deliver. On the way it finds what the file has lost without saying so: work
// with a time of zero or an impossible duration, and launches that have no work.
package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/jsonscan"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/spill"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// The limits.
const (
	// MaxTime is the last nanosecond, in 2116. A time and a base add up within an int64.
	MaxTime = 1<<62 - 1
	// maxTables is the bytes for all that is kept in memory: names, regions, devices.
	maxTables = 128 << 20
	// MaxCounters is per event.
	MaxCounters = 1 << 12

	entryBytes = 64 // what an entry of a table is taken to cost
	maxNotices = 32
)

// Trace collects the records of one file. The zero value is ready.
type Trace struct {
	Host      string
	Processes []Process
	// Base is added to every time. Unix says that the sum is on the wall clock.
	Base uint64
	Unix bool
	// Resolve, if set, completes a record once the whole file has been read.
	Resolve func(*Record)
	// LostEvents says that the file's writer lost an unknown number of events.
	LostEvents bool
	// TracesKernels says that the file's writer records kernels wherever it records launches.
	// Otherwise a launch without work is a loss only in a process that has some kernel.
	TracesKernels bool
	// Part is set where other files can have more of the same process.
	Part *Part

	texts   []string // by Text, from 1
	numbers map[string]Text
	size    int // of the tables
	err     error
	cut     error // what ends the events, if not io.EOF

	reservedProcesses int

	threads  map[threadKey]*thread
	hasFlows bool
	roles    []role // by Text; zero until it is needed

	records spill.Sorter
	scratch []byte
	count   int
	times
	// stats has the untimed events and the notices.
	stats tracing.Stats
}

// Err is set once a limit is passed or the temporary file fails.
func (t *Trace) Err() error {
	if t.err != nil {
		return t.err
	}
	return t.records.Err()
}

// Reserve counts one entry of a table, with so many more bytes, against maxTables.
func (t *Trace) Reserve(bytes int) bool {
	t.size += entryBytes + bytes
	if t.size > maxTables && t.err == nil {
		t.err = fmt.Errorf("its distinct names, regions and devices take more than the limit of %d MiB", maxTables>>20)
	}
	return t.size <= maxTables
}

// Text returns the number of a string.
func (t *Trace) Text(s string) Text {
	n, known := t.numbers[s]
	if known || s == "" || !t.Reserve(len(s)) {
		return n
	}
	if t.numbers == nil {
		t.numbers = map[string]Text{}
	}
	s = string([]byte(s)) // It may be a part of a whole line.
	t.texts = append(t.texts, s)
	t.numbers[s] = Text(len(t.texts))
	return Text(len(t.texts))
}

// Bytes is Text, without allocating for a string that is known.
func (t *Trace) Bytes(b []byte) Text {
	if n, known := t.numbers[string(b)]; known {
		return n
	}
	return t.Text(string(b))
}

// Operation is Text for an operation. An empty one becomes tracing.Other.
func (t *Trace) Operation(op tracing.Operation) Text {
	return t.Text(string(cmp.Or(op, tracing.Other)))
}

// Keep returns b as a string, which counts against the trace's limit.
func (t *Trace) Keep(b []byte) string { return t.String(t.Bytes(b)) }

// String is the reverse of Text.
func (t *Trace) String(n Text) string {
	if n == 0 {
		return ""
	}
	return t.texts[n-1]
}

// Notice adds a sentence for the user, once.
func (t *Trace) Notice(code tracing.NoticeCode, text string) {
	if len(t.stats.Notices) < maxNotices {
		t.stats.AddNotice(code, text)
	}
}

// Add copies a record. A call or a range with the flag tracing.Unfinished needs no End: it
// lasts until the trace ends.
func (t *Trace) Add(r *Record) {
	if r.Kind.isWork() && r.End == 0 && r.Flags&DescribesObjects == 0 {
		t.Untimed(r)
		return
	}
	if r.Flags&tracing.Unfinished != 0 {
		r.End = MaxTime
	}
	t.noteTimes(r)
	t.noteThread(r)
	t.count++
	// A range comes before what starts with it, and the longer before the shorter.
	key := spill.Key{r.Start, 1, ^r.End}
	if r.Kind == Range || r.Kind == DeviceRange || r.Kind.isFlow() {
		key[1] = 0
	}
	t.put(&t.records, key, r)
}

func (t *Trace) put(s *spill.Sorter, key spill.Key, r *Record) {
	t.scratch = r.append(t.scratch)
	s.Add(key, t.scratch)
}

// Empty reports whether no record has been added or counted.
func (t *Trace) Empty() bool { return t.count == 0 && t.stats.Lost.Untimed == 0 }

// Finish takes the error that ended the reading, if any. A cut or damage is kept for
// the end of the events. Any other is returned, and the trace is then of no use.
func (t *Trace) Finish(err error) error {
	var corrupt flate.CorruptInputError
	if errors.Is(err, io.ErrUnexpectedEOF) {
		t.cut, err = fmt.Errorf("%w: the file is cut short: %w", tracefile.ErrIncomplete, err), nil
	} else if errors.Is(err, jsonscan.ErrSyntax) || errors.Is(err, gzip.ErrChecksum) ||
		errors.Is(err, gzip.ErrHeader) || errors.As(err, &corrupt) {
		t.cut, err = fmt.Errorf("%w: the file is damaged: %w", tracefile.ErrIncomplete, err), nil
	}
	if err == nil {
		t.finishTimes()
		t.records.Sort()
	}
	return cmp.Or(err, t.Err())
}

// Discard lets go of the temporary file of a trace that will not be read.
func (t *Trace) Discard() { t.records.Close() }

// end is what follows the last event.
func (t *Trace) end() error { return cmp.Or(t.cut, io.EOF) }

// ErrForeign is wrapped by the error for a file of another kind, and not by that for a
// trace that cannot be read.
var ErrForeign = errors.New("not a trace that gpuprof reads")

// UnknownKind is like the error of Foreign, for a kind of file about which there is no advice to give.
type UnknownKind string

func (kind UnknownKind) Error() string { return Foreign(string(kind)).Error() }

func (UnknownKind) Unwrap() error { return ErrForeign }

// Foreign returns the error for a file of another kind. The next step follows the kind, after a colon.
func Foreign(kind string) error {
	return fmt.Errorf("%w: it looks like %s", ErrForeign, kind)
}

func next(s *spill.Sorter, r *Record) bool {
	b, ok := s.Next()
	if ok {
		r.parse(b)
	}
	return ok
}
