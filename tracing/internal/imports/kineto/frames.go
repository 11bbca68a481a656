package kineto

import (
	"bytes"

	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/jsonscan"
)

var (
	builtInPrefix = []byte("<built-in ")
	modulePrefix  = []byte("nn.Module: ")
)

// isBuiltIn reports whether the event is the call of a function in C. Those are half of all frames,
// and the operators within them say more.
func (e *event) isBuiltIn() bool {
	return e.Kind == ingest.Frame && bytes.HasPrefix(e.name, builtInPrefix)
}

// addFrame takes the call of a Python function, such as "train.py(41): main", or of a module, such as
// "nn.Module: Linear_3". The number tells a module from the others of its class, and is dropped.
func (p *Parser) addFrame(e *event) {
	r := ingest.Record{Kind: ingest.Frame, Start: e.Start, End: e.Start + e.duration, Thread: uint32(e.tid)}
	if e.phase != 'X' || !e.hasStart || !e.hasDuration || r.End > ingest.MaxTime || e.isBuiltIn() {
		return
	}
	name := e.name
	if place, function, found := cutLast(name, "): "); found {
		file, line, _ := cutLast(place, "(")
		r.Value, _ = jsonscan.Decimal(line, 0)
		name, r.Detail = function, p.trace.Bytes(file)
	} else if bytes.HasPrefix(name, modulePrefix) {
		name, _, _ = cutLast(name, "_")
	}
	r.Name = p.trace.Bytes(name)
	p.processes.placeOnHost(&r, e.pid)
	p.trace.Add(&r)
}

func cutLast(text []byte, separator string) (before, after []byte, found bool) {
	i := bytes.LastIndex(text, []byte(separator))
	if i < 0 {
		return text, nil, false
	}
	return text[:i], text[i+len(separator):], true
}
