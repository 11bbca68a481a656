package perfetto

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// maxTableBytes bounds the strings that each table keeps alive.
const maxTableBytes = 8 << 20

// interner gives strings the numbers by which packets refer to them.
type interner struct {
	out   *output
	ids   map[internKey]uint64
	bytes int
	// generation counts resets. A number holds only within one.
	generation int
	// args has the numbers of the names of itemArgs.
	args [len(itemArgs)]uint64
}

type internKey struct {
	text     string
	table    protowire.Number
	demangle bool
}

// The arguments that differ between the events of one shape.
const (
	argCorrelation = iota
	argNode
	argBytes
)

var itemArgs = [...]string{argCorrelation: "correlation", argNode: "node", argBytes: "bytes"}

// reset makes both sides forget all strings.
func (t *interner) reset() {
	t.ids, t.bytes = map[internKey]uint64{}, 0
	t.generation++
	t.out.write(message(nil).uint(packetSequenceFlags, stateCleared))
	for i, name := range itemArgs {
		t.args[i] = t.id(internedArgName, name)
	}
}

// makeRoom resets the table if it is full. Do not call it between getting a string's number and using
// that.
func (t *interner) makeRoom(entries int) {
	if len(t.ids) >= entries || t.bytes >= maxTableBytes {
		t.reset()
	}
}

func (t *interner) id(table protowire.Number, text string) uint64 {
	return t.intern(internKey{text: text, table: table})
}

func (t *interner) intern(key internKey) uint64 {
	id, ok := t.ids[key]
	if !ok {
		id = uint64(len(t.ids) + 1)
		t.ids[key] = id
		t.bytes += len(key.text)
		if key.demangle {
			key.text = names.Demangle(key.text)
		}
		entry := message(nil).uint(internedID, id).text(internedString, key.text)
		t.out.packet(packetInternedData, message(nil).nested(key.table, entry))
	}
	return id
}

// label starts a TrackEvent with its category and name.
func (t *interner) label(m message, category, name string, demangle bool) message {
	m = m.uint(eventCategory, t.id(internedCategory, category))
	return m.uint(eventName, t.intern(internKey{name, internedName, demangle}))
}

// number adds an argument of one of the annotation kinds to a TrackEvent,
// unless its value is zero.
func (t *interner) number(m message, name string, kind protowire.Number, value uint64) message {
	if value == 0 {
		return m
	}
	return m.argument(t.id(internedArgName, name), kind, value)
}

// flag adds an argument that is true to a TrackEvent, if the flag is set.
func (t *interner) flag(m message, name string, set tracing.Flags) message {
	return t.number(m, name, annotationBool, min(uint64(set), 1))
}

// text adds an argument to a TrackEvent, unless its value is empty.
func (t *interner) text(m message, name, value string) message {
	if value == "" {
		return m
	}
	return t.number(m, name, annotationText, t.id(internedArgText, value))
}

func (m message) argument(name uint64, kind protowire.Number, value uint64) message {
	m = m.head(eventAnnotation, 0)
	from := len(m)
	m = m.uint(annotationName, name).uint(kind, value)
	m[from-1] = byte(len(m) - from) // two varints with their tags are under 128 bytes
	return m
}
