package kineto

import (
	"bytes"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// The phases of a flow's two ends.
const (
	flowStart = 's'
	flowEnd   = 'f'
)

const (
	// An operator that autograd follows has a sequence number. A backward one also has a
	// forward thread other than zero.
	sequenceKey      = "Sequence number"
	forwardThreadKey = "Fwd thread id"
	// seedName is the operator that makes the gradient of a loss.
	seedName = "aten::ones_like"
)

var nodePrefix = []byte("autograd::engine::evaluate_function")

// readAutogradArg reads what an operator's argument tells of autograd, if anything.
func (p *Parser) readAutogradArg(key []byte) {
	switch string(key) {
	case sequenceKey:
		p.event.hasSequence = true
	case forwardThreadKey:
		p.event.hasForward = p.number() != 0
	}
}

// autogradFlags tells the part that an operator has in training.
func (e *event) autogradFlags() tracing.Flags {
	switch {
	case e.hasForward || bytes.HasPrefix(e.name, nodePrefix):
		return ingest.Node
	case string(e.name) == seedName:
		return ingest.Seed
	case e.hasSequence:
		return ingest.Differentiable
	}
	return 0
}

// addFlow takes one end of the flow from a forward operator to its backward one.
func (p *Parser) addFlow(e *event) {
	r := ingest.Record{Kind: ingest.Forward, Start: e.Start, End: e.Start, Thread: uint32(e.tid), Code: e.Code}
	if e.phase == flowEnd {
		r.Kind = ingest.Backward
	}
	if e.hasStart && (e.phase == flowStart || e.phase == flowEnd) {
		p.processes.placeOnHost(&r, e.pid)
		p.trace.Add(&r)
	}
}

// nameThread reads a name such as "thread 108 (pt_autograd_0)". Streams have names too.
func (p *Parser) nameThread(e *event) {
	rest, isThread := bytes.CutPrefix(e.namedAs, []byte("thread "))
	_, name, hasName := bytes.Cut(rest, []byte(" ("))
	if isThread && hasName && p.trace.Reserve(0) {
		named := threadName{e.pid, uint32(e.tid), p.trace.Bytes(bytes.TrimSuffix(name, []byte(")")))}
		p.processes.threadNames = append(p.processes.threadNames, named)
	}
}
