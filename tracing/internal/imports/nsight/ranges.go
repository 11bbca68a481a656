package nsight

import (
	"bytes"
	"cmp"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// The values of eventType that are events. The others name categories, threads and domains.
const (
	markType     = 34
	pushPopType  = 59
	startEndType = 60
	// These come from a text file of NVTX events that was added to the report.
	textMarkType     = 65
	textPushPopType  = 70
	textStartEndType = 71
)

// label is a range's name, and what that tells of PyTorch's autograd.
type label struct {
	name  ingest.Text
	flags tracing.Flags
}

func (p *parser) readRanges() {
	table := p.db.Table(rangesTable)
	if !p.usable(table, "globalTid") {
		return
	}
	registered := newNames(p.strings, p.labelOf)
	for table.Next() {
		start, end, ended := timesOf(table)
		eventType, known := table.NullInt("eventType")
		if !known {
			eventType = markType
			if ended {
				eventType = pushPopType
			}
		}
		r := ingest.Record{Kind: ingest.Range}
		switch eventType {
		case markType, textMarkType:
			r.Kind, r.Operation = ingest.Marker, p.trace.Operation(tracing.Mark)
			end, ended = start, true
		case pushPopType, textPushPopType, startEndType, textStartEndType:
			// A range that another thread ended is around no thread's calls.
			if other := table.Int("endGlobalTid"); other != 0 && other != table.Int("globalTid") {
				r.Kind, r.Operation = ingest.Marker, p.trace.Operation(tracing.Range)
			}
		default:
			continue
		}
		named := registered(table.NullInt("textId"))
		if named.name == 0 {
			named = p.labelOf(table.Text("text"))
		}
		r.Name, r.Flags = cmp.Or(named.name, p.trace.Text("(unnamed)")), named.flags
		p.setThread(&r, table)
		if _, started := table.NullInt("start"); !started {
			p.trace.Untimed(&r)
			continue
		}
		p.addRange(&r, start, end, ended)
	}
}

// addRange adds the part of a range or a mark that lies in the session. The time before
// that was not recorded.
func (p *parser) addRange(r *ingest.Record, start, end int64, ended bool) {
	if !ended {
		end = start
		r.Flags |= tracing.Unfinished
	}
	first := p.clock.firstRecorded(start)
	if ended && start <= end && end < first {
		return
	}
	if end >= start && p.setTimes(r, max(start, first), max(end, first)) {
		p.trace.Add(r)
	} else {
		p.trace.Untimed(r)
	}
}

// These are in the names that PyTorch's emit_nvtx gives to forward operators and to backward ones.
var sequenceKey, nodePrefix = []byte(", seq = "), []byte("autograd::engine::evaluate_function")

// labelOf drops what would make every operator a region of its own.
func (p *parser) labelOf(text []byte) (l label) {
	if bytes.HasPrefix(text, nodePrefix) {
		l.flags = ingest.Node
	} else if bytes.Contains(text, sequenceKey) {
		l.flags = ingest.Differentiable
	}
	l.name = p.trace.Text(names.Region(string(text)))
	return l
}
