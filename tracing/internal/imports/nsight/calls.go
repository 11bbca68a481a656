package nsight

import (
	"bytes"
	"regexp"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// The values of a call's eventClass, beside that of the runtime.
const (
	driverClass = 1
	// A row of backtraceClass repeats a call, to give it a stack.
	backtraceClass = 67
)

var versionSuffix = regexp.MustCompile(`(_v\d+|_ptsz|_ptds)+$`)

type function struct {
	name   ingest.Text
	driver bool
}

// readCalls reads a table of calls. Those of the runtime and of the driver usually share one.
func (p *parser) readCalls(tableName string) {
	table := p.db.Table(tableName)
	if !p.usable(table, "globalTid") {
		return
	}
	functions := newNames(p.strings, func(name []byte) function {
		p.checkTableFor(name)
		driver := bytes.HasPrefix(name, []byte("cu")) && !bytes.HasPrefix(name, []byte("cuda"))
		return function{p.trace.Bytes(versionSuffix.ReplaceAll(name, nil)), driver}
	})
	for table.Next() {
		class := table.Int("eventClass")
		if class == backtraceClass {
			continue
		}
		called := functions(table.NullInt("nameId"))
		r := ingest.Record{Kind: ingest.Runtime, Operation: called.name, Result: table.Int("returnValue")}
		if class == driverClass || called.driver || tableName == driverTable {
			r.Kind = ingest.Driver
		}
		if r.Operation == 0 {
			r.Operation = p.unnamed("(unknown call)")
		}
		if !p.lacksCorrelation {
			r.Correlation = uint64(table.Int("correlationId"))
		}
		p.setThread(&r, table)
		p.add(&r, table)
		p.hasCUDA = true
	}
}

// checkTableFor tells of a table of work that is absent, though a function that fills it was
// called. It is no sure loss, as a copy that is empty or was captured leaves no row.
func (p *parser) checkTableFor(function []byte) {
	for word, table := range map[string]string{"Memcpy": copiesTable, "Memset": memsetsTable} {
		fills := bytes.HasPrefix(function, []byte("cuda"+word)) || bytes.HasPrefix(function, []byte("cu"+word))
		if fills && !p.db.Has(table) {
			p.trace.Notice(tracing.NoticeNotRecorded,
				"The file has calls of "+word+" functions and no table "+table+
					", so it lacks any work of theirs.")
		}
	}
}

// checkCorrelations finds out whether launches can be told to have work. If they cannot,
// calls get no correlation, so that none counts as lost.
func (p *parser) checkCorrelations() {
	for _, name := range []string{kernelsTable, graphsTable} {
		table := p.db.Table(name)
		if !table.Has("correlationId") && table.Next() {
			p.lacksCorrelation = true
			p.trace.Notice(tracing.NoticeDetailLost,
				"The table "+name+" lacks the column correlationId, so work has no launches or regions.")
		}
	}
}

// waits has the operation of each syncType.
var waits = map[int64]tracing.Operation{
	1: tracing.WaitEvent, 2: tracing.StreamWaitEvent, 3: tracing.WaitStream, 4: tracing.WaitDevice,
}

func (p *parser) readWaits() {
	const noStream = 1<<32 - 1
	table := p.db.Table(waitsTable)
	if !p.usable(table, "globalPid") {
		return
	}
	for table.Next() {
		r := ingest.Record{Kind: ingest.Sync, Operation: p.trace.Operation(waits[table.Int("syncType")])}
		p.setPlace(&r, table)
		if uint32(r.Stream) == noStream {
			r.Stream = 0
		}
		p.add(&r, table)
	}
}

func (p *parser) readOverhead() {
	table := p.db.Table(overheadTable)
	if !p.usable(table, "globalTid") {
		return
	}
	causes := newNames(p.strings, p.trace.Bytes)
	for table.Next() {
		r := ingest.Record{Kind: ingest.Overhead, Operation: causes(table.NullInt("nameId"))}
		if r.Operation == 0 {
			r.Operation = p.trace.Operation(tracing.Other)
		}
		// It is in no total, and the tools are at work before the session too.
		start, end, ok := timesOf(table)
		if ok && start >= p.clock.firstRecorded(start) && p.setTimes(&r, start, end) {
			p.setThread(&r, table)
			p.trace.Add(&r)
		}
	}
}
