package ingest

import "strings"

// autogradPrefix begins the name of the thread that PyTorch's autograd has for each GPU.
const autogradPrefix = "pt_autograd_"

// maxThreadName is the most bytes that a trace file holds of a thread's name.
const maxThreadName = 256

type threadKey struct{ process, id uint32 }

// evidence ranks the signs that a thread may call for a backward pass.
type evidence uint8

const (
	noEvidence evidence = iota
	hasRanges
	hasOperators
	hasForwardPass
)

// thread is what the whole file tells of a thread.
type thread struct {
	id       uint32
	name     Text
	evidence evidence
	// firstNode and firstForward are the starts of its first Node and its first
	// Differentiable operator, or never.
	firstNode, firstForward uint64
	// last is the end of its last range or operator.
	last uint64

	// The rest changes as records go by in time order.
	threadState
}

const never = MaxTime + 1

// thread returns nil if there is no room for another.
func (t *Trace) thread(key threadKey) *thread {
	known := t.threads[key]
	if known == nil && t.Reserve(128) {
		if t.threads == nil {
			t.threads = map[threadKey]*thread{}
		}
		known = &thread{id: key.id, firstNode: never, firstForward: never}
		t.threads[key] = known
	}
	return known
}

// NameThread names a thread of one of Processes. A file may name a thread twice, by the
// name that it inherited and by its own, so the name of an autograd thread is kept.
func (t *Trace) NameThread(process, id uint32, name string) {
	known := t.thread(threadKey{process, id})
	if known != nil && !strings.HasPrefix(t.String(known.name), autogradPrefix) {
		known.name = t.Text(name[:min(len(name), maxThreadName)])
	}
}

// noteThread notes what a record tells of its thread. Records come in any order.
func (t *Trace) noteThread(r *Record) {
	t.hasFlows = t.hasFlows || r.Kind.isFlow()
	if r.Kind != Range && r.Kind != Operator {
		return
	}
	known := t.thread(threadKey{r.Process, r.Thread})
	if known == nil {
		return
	}
	known.last = max(known.last, r.End)
	switch {
	case r.Flags&Differentiable != 0:
		known.evidence = hasForwardPass
		known.firstForward = min(known.firstForward, r.Start)
	case r.Kind == Range:
		known.evidence = max(known.evidence, hasRanges)
	default:
		known.evidence = max(known.evidence, hasOperators)
	}
	if r.Flags&Node != 0 {
		known.firstNode = min(known.firstNode, r.Start)
	}
}

// isAutograd reports whether a thread runs backward passes for others. Older releases of
// PyTorch do not name such a thread. It then shows by running a node before any forward
// operator, whereas a caller runs only the nodes that its own forward pass left on the CPU.
func (t *Trace) isAutograd(key threadKey, known *thread) bool {
	if strings.HasPrefix(t.String(known.name), autogradPrefix) {
		return true
	}
	isMain := int(key.process) < len(t.Processes) && t.Processes[key.process].ID == key.id
	return !isMain && known.firstNode < known.firstForward
}
