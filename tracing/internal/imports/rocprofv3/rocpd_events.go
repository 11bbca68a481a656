package rocprofv3

import (
	"cmp"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// asWritten is the advice for a table that lacks a column.
const asWritten = "give the file as rocprofv3 wrote it"

// eventParser reads the events of one process.
type eventParser struct {
	*processParser
	strings database.Lookup[ingest.Text]
	// events has a row for each row of the tables of events, with what all kinds have. Its column
	// stack_id is the SDK's correlation, and its correlation_id is the external one.
	events *database.Index
	// quoted has the strings with an apostrophe, once a marker needs them.
	quoted map[string]bool
}

// An event is a row of eventsTable. It is zero if there is none.
type event struct {
	// category is the SDK's name for the kind of record.
	category string
	// renamed says that a kernel was launched within a range.
	renamed bool
}

func (p *processParser) readEvents() {
	if p.db.Err() != nil {
		return
	}
	e := &eventParser{processParser: p, events: p.byID(eventsTable)}
	e.strings = p.namesOf(stringsTable, "string")

	e.readRegions()
	e.readInstants()
	e.readKernels()
	e.readCounters()
	e.readCopies()
	e.readMemory()
}

// namesOf gives the text in one column of a table, by the id of its row.
func (p *processParser) namesOf(table, column string) database.Lookup[ingest.Text] {
	index := p.byID(table)
	return database.Cached(index, func() ingest.Text { return p.trace.Bytes(index.Text(column)) })
}

// each reads the rows of a table of events, which must have the needed columns. The function
// complete reports whether to add the record.
func (p *eventParser) each(name string, needed []string, complete func(*database.Table, *ingest.Record, event) bool) {
	var r ingest.Record
	for table := p.table(name); table.Next(); {
		if table.First() {
			start, end := timeColumns(name)
			table.Require(asWritten, append(needed, start, end, "event_id")...)
		}
		p.checkProcess(table)
		r = ingest.Record{Process: p.index}
		r.Start, r.End = timesOf(table, name)
		if r.Start != 0 && r.Start <= r.End && r.End <= ingest.MaxTime {
			r.Start, r.End = r.Start+p.shift, r.End+p.shift
		}
		e := p.readEvent(&r, table)
		if complete(table, &r, e) {
			p.trace.add(&r)
		}
	}
}

// checkProcess takes the process's id from its events where the file has lost processTable.
func (p *eventParser) checkProcess(table *database.Table) {
	process, pid := p.process(), table.Uint32("pid")
	process.ID = cmp.Or(process.ID, pid)
	if pid != 0 && pid != process.ID {
		p.refuseMixed(table)
	}
}

// readEvent gives a record its correlation, and leaves the index of events at its row.
func (p *eventParser) readEvent(r *ingest.Record, row *database.Table) event {
	id, ok := row.NullInt("event_id")
	if !ok || !p.events.Find(id) {
		p.trace.Notice(tracing.NoticeDetailLost,
			"The table rocpd_event lacks some rows, so some work has no launch and no regions.")
		return event{}
	}
	r.Correlation = uint64(p.events.Int("stack_id"))
	e := event{category: p.trace.String(p.strings(p.events.NullInt("category_id")))}
	e.renamed = p.events.Int("correlation_id") != 0
	// That profiler has other names for all kinds, and other meanings for threads and counters.
	if strings.HasPrefix(e.category, "rocm_") {
		p.db.Fail(ingest.Foreign("a rocpd database of ROCm Systems Profiler (rocprof-sys): " +
			"record the program with rocprofv3 or gpuprof record"))
	}
	return e
}

func (p *eventParser) readKernels() {
	index := p.byID("info_kernel_symbol")
	symbols := database.Cached(index, func() symbol {
		return symbol{p.trace.Text(kernelName(string(index.Text("kernel_name")))), index.Uint32("arch_vgpr_count")}
	})
	needed := []string{"agent_id", "kernel_id"}
	p.each(kernelsTable, needed, func(table *database.Table, r *ingest.Record, e event) bool {
		s := symbols(table.NullInt("kernel_id"))
		if p.renames && e.renamed {
			s.name = cmp.Or(p.strings(table.NullInt("region_name_id")), s.name)
		}
		r.Kind, r.Name = ingest.Kernel, p.trace.named(s.name, "kernel", table.Uint64("kernel_id"))
		r.Device, r.Flags, r.Stream = table.Uint64("agent_id"), tracing.HasDevice, uint64(table.Int("queue_id"))
		r.Graph, r.Node = uint64(table.Int("graph_exec_id")), uint64(table.Int("graph_node_id"))
		r.Registers, r.SharedMemory = s.registers, table.Uint32("group_segment_size")
		// Counters name their kernel by its event, so that number stands for the dispatch.
		r.Dispatch = table.Uint64("event_id")
		readShape(r, table.Uint64)
		return true
	})
}

func (p *eventParser) readCopies() {
	needed := []string{"name_id", "size", "src_agent_id", "dst_agent_id"}
	p.each(copiesTable, needed, func(table *database.Table, r *ingest.Record, _ event) bool {
		direction := p.trace.String(p.strings(table.NullInt("name_id")))
		p.trace.setCopy(r, direction, table.Uint64("src_agent_id"), table.Uint64("dst_agent_id"))
		r.Graph, r.Node = uint64(table.Int("graph_exec_id")), uint64(table.Int("graph_node_id"))
		r.Value = table.Uint64("size")
		return true
	})
}

func (p *eventParser) readMemory() {
	needed := []string{"type", "level", "address", "size"}
	p.each(memoryTable, needed, func(table *database.Table, r *ingest.Record, _ event) bool {
		operation := string(table.Text("type"))
		switch {
		case string(table.Text("level")) == "SCRATCH":
			p.trace.setCall(r, "SCRATCH_MEMORY", "SCRATCH_MEMORY_"+operation)
		case operation == "ALLOC":
			p.trace.setMemory(r, "ALLOCATE")
		default:
			p.trace.setMemory(r, operation)
		}
		r.Thread, r.Address, r.Value = table.Uint32("tid"), uint64(table.Int("address")), table.Uint64("size")
		// For a free, rocprofv3 gives the agent that first had the address, which may since have changed.
		id, hasAgent := table.NullInt("agent_id")
		if _, isGPU := p.process().Devices[uint64(id)]; hasAgent && isGPU && operation != "FREE" {
			r.Device, r.Flags = uint64(id), tracing.HasDevice
		}
		return true
	})
}
