package rocprofv3

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// eventParser reads the events of one process.
type eventParser struct {
	*processParser
	strings *database.Cache[ingest.Text]
	// events has a row for each row of the tables of events, with what all kinds have. Its column
	// stack_id is the SDK's correlation, and its correlation_id is the external one.
	events                                   *database.Index
	category, correlation, external, details database.Column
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
	if p.err() != nil {
		return
	}
	e := &eventParser{processParser: p, events: p.byID(eventsTable)}
	e.category, e.correlation = e.events.Column("category_id"), e.events.Column("stack_id")
	e.external, e.details = e.events.Column("correlation_id"), e.events.Column("extdata")
	e.strings = p.namesOf(stringsTable, "string")

	e.readRegions()
	e.readInstants()
	e.readKernels()
	e.readCounters()
	e.readCopies()
	e.readMemory()
}

// namesOf gives the text in one column of a table, by the id of its row.
func (p *processParser) namesOf(table, column string) *database.Cache[ingest.Text] {
	index := p.byID(table)
	name := index.Column(column)
	return database.NewCache(func(id int64) ingest.Text {
		if !index.Find(id) {
			return 0
		}
		return p.trace.Bytes(name.Text())
	})
}

// each reads the rows of a table of events, which must have the needed columns. The function
// complete reports whether to add the record.
func (p *eventParser) each(
	table *database.Table, times timeColumns, needed []database.Column, complete func(*ingest.Record, event) bool,
) {
	pid, eventID := table.Column("pid"), table.Column("event_id")
	var r ingest.Record
	for first := true; p.next(table); first = false {
		if first {
			p.require(table, append(needed, times.start, times.end, eventID)...)
		}
		p.checkProcess(table, pid)
		r = ingest.Record{Process: p.index}
		r.Start, r.End = times.read()
		if r.Start != 0 && r.Start <= r.End && r.End <= ingest.MaxTime {
			r.Start, r.End = r.Start+p.shift, r.End+p.shift
		}
		e := p.readEvent(&r, eventID)
		if complete(&r, e) {
			add(p.trace, &r)
		}
	}
}

func (p *eventParser) require(table *database.Table, columns ...database.Column) {
	for _, c := range columns {
		if !c.Exists() {
			p.db.Fail(fmt.Errorf("its table %s lacks the column %s: give the file as rocprofv3 wrote it",
				table.Name, c.Name))
		}
	}
}

// checkProcess takes the process's id from its events where the file has lost processTable.
func (p *eventParser) checkProcess(table *database.Table, column database.Column) {
	process, pid := p.process(), column.Uint32()
	process.ID = cmp.Or(process.ID, pid)
	if pid != 0 && pid != process.ID {
		p.refuseMixed(table)
	}
}

// readEvent gives a record its correlation, and leaves the index of events at its row.
func (p *eventParser) readEvent(r *ingest.Record, column database.Column) event {
	id, ok := column.NullInt()
	if !ok || !p.events.Find(id) {
		p.trace.Notice(tracing.NoticeDetailLost,
			"The table rocpd_event lacks some rows, so some work has no launch and no regions.")
		return event{}
	}
	r.Correlation = uint64(p.correlation.Int())
	e := event{category: p.trace.String(p.strings.Of(p.category)), renamed: p.external.Int() != 0}
	// That profiler has other names for all kinds, and other meanings for threads and counters.
	if strings.HasPrefix(e.category, "rocm_") {
		p.db.Fail(ingest.Foreign("a rocpd database of ROCm Systems Profiler (rocprof-sys): " +
			"record the program with rocprofv3 or gpuprof record"))
	}
	return e
}

func (p *eventParser) readKernels() {
	table := p.table(kernelsTable)
	var (
		agent, queue, kernel = table.Column("agent_id"), table.Column("queue_id"), table.Column("kernel_id")
		shared, region       = table.Column("group_segment_size"), table.Column("region_name_id")
		graph, node          = table.Column("graph_exec_id"), table.Column("graph_node_id")
		eventID              = table.Column("event_id")
		grid, block          [3]database.Column
	)
	for i, axis := range []string{"x", "y", "z"} {
		grid[i], block[i] = table.Column("grid_size_"+axis), table.Column("workgroup_size_"+axis)
	}
	symbols := p.symbols()
	p.each(table, timesOf(table, kernelsTable), []database.Column{agent, kernel}, func(r *ingest.Record, e event) bool {
		s := symbols.Of(kernel)
		if p.renames && e.renamed {
			s.name = cmp.Or(p.strings.Of(region), s.name)
		}
		r.Kind, r.Name, r.Registers = ingest.Kernel, named(p.trace, s.name, "kernel", kernel.Uint64()), s.registers
		r.Device, r.Flags, r.Stream = agent.Uint64(), tracing.HasDevice, uint64(queue.Int())
		r.Graph, r.Node, r.SharedMemory = uint64(graph.Int()), uint64(node.Int()), shared.Uint32()
		// Counters name their kernel by its event, so that number stands for the dispatch.
		r.Dispatch = eventID.Uint64()
		setShape(r, sizes(grid), sizes(block))
		return true
	})
}

func sizes(columns [3]database.Column) [3]uint64 {
	return [3]uint64{columns[0].Uint64(), columns[1].Uint64(), columns[2].Uint64()}
}

func (p *eventParser) symbols() *database.Cache[symbol] {
	index := p.byID("info_kernel_symbol")
	name, registers := index.Column("kernel_name"), index.Column("arch_vgpr_count")
	return database.NewCache(func(id int64) symbol {
		if !index.Find(id) {
			return symbol{}
		}
		return symbol{p.trace.Text(kernelName(string(name.Text()))), registers.Uint32()}
	})
}

func (p *eventParser) readCopies() {
	table := p.table(copiesTable)
	var (
		direction, size = table.Column("name_id"), table.Column("size")
		from, to        = table.Column("src_agent_id"), table.Column("dst_agent_id")
		graph, node     = table.Column("graph_exec_id"), table.Column("graph_node_id")
	)
	needed := []database.Column{direction, size, from, to}
	p.each(table, timesOf(table, copiesTable), needed, func(r *ingest.Record, _ event) bool {
		setCopy(p.trace, r, p.trace.String(p.strings.Of(direction)), from.Uint64(), to.Uint64())
		r.Value, r.Graph, r.Node = size.Uint64(), uint64(graph.Int()), uint64(node.Int())
		return true
	})
}

func (p *eventParser) readMemory() {
	table := p.table(memoryTable)
	var (
		kind, level, thread  = table.Column("type"), table.Column("level"), table.Column("tid")
		agent, address, size = table.Column("agent_id"), table.Column("address"), table.Column("size")
	)
	needed := []database.Column{kind, level, address, size}
	p.each(table, timesOf(table, memoryTable), needed, func(r *ingest.Record, _ event) bool {
		operation := string(kind.Text())
		switch {
		case string(level.Text()) == "SCRATCH":
			setCall(p.trace, r, "SCRATCH_MEMORY", "SCRATCH_MEMORY_"+operation)
		case operation == "ALLOC":
			setMemory(p.trace, r, "ALLOCATE")
		default:
			setMemory(p.trace, r, operation)
		}
		r.Thread, r.Address, r.Value = thread.Uint32(), uint64(address.Int()), size.Uint64()
		// For a free, rocprofv3 gives the agent that first had the address, which may since have changed.
		id, hasAgent := agent.NullInt()
		if _, isGPU := p.process().Devices[uint64(id)]; hasAgent && isGPU && operation != "FREE" {
			r.Device, r.Flags = uint64(id), tracing.HasDevice
		}
		return true
	})
}
