package rocprofv3

import (
	"bytes"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

const (
	dispatchCategory = "KERNEL_DISPATCH"
	// threadIDFunction is the one function among ROCTx's markers that makes none.
	threadIDFunction = "roctxGetThreadId"
)

// readRegions reads the calls and ranges that took some time.
func (p *eventParser) readRegions() {
	p.each(regionsTable, []string{"tid", "name_id"}, func(table *database.Table, r *ingest.Record, e event) bool {
		if !p.hasCategory(e) {
			return false
		}
		r.Thread = table.Uint32("tid")
		id, ok := table.NullInt("name_id")
		function := p.trace.String(p.trace.named(p.strings(id, ok), "operation", uint64(id)))
		if isMarker(e) && function != threadIDFunction {
			p.trace.setMarker(r, function, p.trace.Text(p.message()))
		} else {
			p.trace.setCall(r, e.category, function)
		}
		return true
	})
}

// A track is where instants lie.
type track struct {
	thread uint32
	// name is the category of its instants, or else their function.
	name string
}

// readInstants reads the marks, and any call that took no time. The file does not name their functions.
func (p *eventParser) readInstants() {
	index := p.byID("track")
	tracks := database.Cached(index, func() track {
		return track{index.Uint32("tid"), p.trace.String(p.strings(index.NullInt("name_id")))}
	})
	p.each(instantsTable, nil, func(table *database.Table, r *ingest.Record, e event) bool {
		if !p.hasCategory(e) || e.category == dispatchCategory { // The latter are the times of streamed counters.
			return false
		}
		on := tracks(table.NullInt("track_id"))
		r.Thread = on.thread
		switch {
		case isMarker(e):
			p.setMark(r, e)
		case on.name == e.category, on.name == "":
			p.trace.setCall(r, e.category, "(unknown call)")
		default:
			p.trace.setCall(r, e.category, on.name)
		}
		return true
	})
}

func (p *eventParser) setMark(r *ingest.Record, e event) {
	message := p.message()
	if message == threadIDFunction {
		p.trace.setCall(r, e.category, message)
		return
	}
	p.trace.setMarker(r, "", p.trace.Text(message))
}

func isMarker(e event) bool { return strings.HasPrefix(e.category, "MARKER_CORE") }

// hasCategory reports whether a call can be told from a range, and counts a loss if not.
func (p *eventParser) hasCategory(e event) bool {
	if e.category == "" {
		p.trace.LostEvents = true
		p.trace.Notice(tracing.NoticeNotRecorded,
			"Some calls or markers are left out: the tables rocpd_event and rocpd_string do not give their kind.")
	}
	return e.category != ""
}

// message returns the text of the marker whose event was read last.
func (p *eventParser) message() (text string) {
	s := p.scan(p.events.Table)
	for range s.Member("message") {
		text = string(s.Text())
	}
	p.endScan(p.events.Table)
	// Some releases double each apostrophe here, and none does in the table of strings.
	if strings.Contains(text, "''") && !p.isQuotedString(text) {
		return strings.ReplaceAll(text, "''", "'")
	}
	return text
}

// isQuotedString reports whether the table of strings has a text that holds two apostrophes.
func (p *eventParser) isQuotedString(text string) bool {
	if p.quoted == nil {
		p.quoted = map[string]bool{}
		table := p.table(stringsTable)
		for table.Next() {
			if s := table.Text("string"); bytes.Contains(s, []byte("''")) {
				p.quoted[p.trace.Keep(s)] = true
			}
		}
	}
	return p.quoted[text]
}
