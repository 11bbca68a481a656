package perfetto

import (
	"cmp"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/callers"
)

const (
	maxArgBytes  = 64 << 10 // about, of all labels
	maxTextBytes = 4 << 10  // a key or a value
	// maxInlineBytes is the longest value of a label that is not interned. Most
	// such belong to one request, and would only push the rest out of the table.
	maxInlineBytes = 40
)

// origin is a tracing.Origin as arguments. It is no part of a shape, since a
// server has far more of them.
type origin struct {
	usage
	stack   *stack
	regions string
	depth   int // how many regions
	labels  []tracing.Label
	thread  string // where the code behind it is unknown

	// encoded holds the arguments of an Origin and those of a Capture, each in a
	// generation of strings.
	encoded    [2]message
	generation [2]int
}

type stack struct {
	usage
	text string
}

type originCache struct {
	origins memo.Cache[tracing.Origin, *origin]
	stacks  memo.Cache[tracing.Frame, *stack]
	finder  callers.Finder
	// These count the bytes that each has taken in since it was empty.
	originBytes, stackBytes int
}

func (c *originCache) of(from *tracing.Origin) *origin {
	if from == nil {
		return nil
	}
	o, ok := c.origins.Get(memo.One(from))
	if ok {
		return o
	}
	o = &origin{stack: c.stackOf(from.Stack), regions: names.Path(from.Regions), depth: len(from.Regions)}
	if from.Thread != (tracing.Thread{}) {
		o.thread = names.Cut(names.Thread(from.Thread), maxTextBytes)
	}
	labelBytes := 0
	for _, l := range from.Labels {
		if labelBytes >= maxArgBytes {
			o.labels = append(o.labels, tracing.Label{Key: "…", Value: "…"})
			break
		}
		l = tracing.Label{Key: names.Cut(l.Key, maxTextBytes), Value: names.Cut(l.Value, maxTextBytes)}
		o.labels = append(o.labels, l)
		labelBytes += int(unsafe.Sizeof(l)) + len(l.Key) + len(l.Value)
	}
	o.size = int(unsafe.Sizeof(*o)) + len(o.regions) + len(o.thread) + 2*labelBytes
	c.originBytes += o.size
	if c.originBytes >= maxTableBytes {
		c.origins.Clear()
		c.originBytes = o.size
	}
	c.origins.Put(memo.One(from), o)
	return o
}

func (c *originCache) stackOf(frames []tracing.Frame) *stack {
	s, ok := c.stacks.Get(frames)
	if ok {
		return s
	}
	s = &stack{text: callers.Text(frames)}
	s.size = len(s.text)
	c.stackBytes += s.size
	if c.stackBytes >= maxTableBytes {
		*c = originCache{stackBytes: s.size} // origins keep their stacks alive
	}
	c.stacks.Put(frames, s)
	return s
}

// named returns a sample of the host under the name of its line, or else of its innermost frame.
func (c *originCache) named(sample tracing.Event) *tracing.Event {
	if stack := callers.StackOf(&sample); len(stack) > 0 {
		sample.Operation, sample.Name = "", callers.Short(cmp.Or(c.finder.Find(stack), stack[0]))
	}
	return &sample
}

// originArgs names the arguments of an Origin and of a Capture.
var originArgs = [2]struct{ regions, stack string }{{"regions", "stack"}, {"capture_regions", "capture_stack"}}

// encode returns the arguments of o as an event's Origin (0) or Capture (1).
func (o *origin) encode(t *interner, role int) message {
	if o == nil {
		return nil
	}
	if o.generation[role] == t.generation {
		return o.encoded[role]
	}
	m := t.text(o.encoded[role][:0], originArgs[role].regions, o.regions)
	if o.stack != nil {
		m = t.text(m, originArgs[role].stack, o.stack.text)
	}
	if role == 0 {
		m = t.text(m, "no_origin", o.thread)
	}
	if role == 0 && len(o.labels) > 0 {
		labels := make(message, 0, 256).uint(annotationName, t.id(internedArgName, "labels"))
		for _, l := range o.labels {
			entry := make(message, 0, 64).uint(annotationName, t.id(internedArgName, cmp.Or(l.Key, "label")))
			if len(l.Value) <= maxInlineBytes {
				entry = entry.text(annotationString, l.Value)
			} else {
				entry = entry.uint(annotationText, t.id(internedArgText, l.Value))
			}
			labels = labels.nested(annotationEntry, entry)
		}
		m = m.nested(eventAnnotation, labels)
	}
	o.encoded[role], o.generation[role] = m, t.generation
	return m
}
