package rocprofv3

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// processParser reads the tables of one process.
type processParser struct {
	*databaseParser
	set tableSet
	// index is that of the trace's Processes.
	index uint32
	// shift is added to its times.
	shift uint64
	// renames says that rocprofv3 ran with --kernel-rename.
	renames bool
}

func (p *processParser) table(name string) *database.Table { return p.db.Table(p.set.name(name)) }

func (p *processParser) byID(name string) *database.Index {
	return p.db.Index(p.set.name(name))
}

func (p *processParser) process() *ingest.Process { return &p.trace.Processes[p.index] }

func (p *processParser) host() string { return p.process().Host }

// describe adds a process and its devices to the trace.
func (p *databaseParser) describe(set tableSet) *processParser {
	t := p.trace
	parser := &processParser{databaseParser: p, set: set, index: uint32(len(t.Processes))}
	t.Processes = append(t.Processes,
		ingest.Process{Process: tracing.Process{Vendor: tracing.ROCm}, Devices: map[uint64]tracing.Device{}})
	parser.checkVersion()
	parser.checkTables()
	parser.readProcess()
	parser.readHost()
	parser.readAgents()
	return parser
}

// neededTables has the tables that are read, each with what a file without it lacks. rocprofv3
// makes them all, even those that stay empty.
var neededTables = []struct{ name, lacking string }{
	{kernelsTable, "kernels"},
	{copiesTable, "copies"},
	{memoryTable, "allocations"},
	{regionsTable, "calls and ranges"},
	{instantsTable, "marks"},
	{valuesTable, "counters"},
	{eventsTable, "calls, ranges and marks"},
	{stringsTable, "calls, ranges, marks and directions of copies"},
	{processTable, "names of processes"},
	{"info_node", "hosts"},
	{"info_agent", "names and numbers of GPUs"},
	{"track", "threads of marks"},
}

// checkTables tells of the tables that are missing, and of those with events that are not read.
func (p *processParser) checkTables() {
	others := slices.Clone(p.set.names)
	for _, table := range neededTables {
		others = slices.DeleteFunc(others, func(name string) bool { return name == table.name })
		if !p.set.has(table.name) {
			p.trace.Notice(tracing.NoticeNotRecorded, fmt.Sprintf(
				"The database has lost the table %s%s, and with it any %s.", tablePrefix, table.name, table.lacking))
		}
	}
	for _, name := range timedTables {
		p.trace.LostEvents = p.trace.LostEvents || !p.set.has(name)
	}
	for _, name := range others {
		if strings.HasPrefix(name, "info_") {
			continue
		}
		table := p.table(name)
		timed := table.Has("start") || table.Has("timestamp")
		if timed && table.Next() {
			p.trace.Notice(tracing.NoticeNotRecorded,
				fmt.Sprintf("rocprofv3's table %s%.40s is left out.", tablePrefix, name))
		}
	}
}

func (p *processParser) readProcess() {
	table := p.table(processTable)
	if !table.Next() {
		// rocprofv3 writes this row before any event.
		if p.set.has(processTable) {
			p.unfinished = "its table of processes is empty, so rocprofv3 did not finish it"
		}
		return
	}
	p.process().ID = table.Uint32("pid")
	if program, _, _ := strings.Cut(string(table.Text("command")), " "); program != "" {
		p.process().Name = p.trace.Keep([]byte(path.Base(program)))
	}
	for range p.scan(table).Member("kernel_rename") {
		p.renames = p.bit()
	}
	p.endScan(table)
	if table.Next() {
		p.refuseMixed(table)
	}
}

// refuseMixed is for tables that a script has joined. Each process numbers its rows from 1.
func (p *processParser) refuseMixed(table *database.Table) {
	p.db.Fail(fmt.Errorf("its table %s has rows of several processes, whose ids clash: "+
		"give each process's own database, or join them with rocpd merge", table.Name))
}

func (p *processParser) readHost() {
	table := p.table("info_node")
	if table.Next() {
		p.process().Host = p.trace.Keep(table.Text("hostname"))
	}
}

func (p *processParser) readAgents() {
	table := p.table("info_agent")
	devices := p.process().Devices
	for table.Next() {
		if string(table.Text("type")) != "GPU" || !p.trace.Reserve(deviceBytes) {
			continue
		}
		d := tracing.Device{Ordinal: uint32(len(devices))}
		if table.Has("type_index") {
			d.Ordinal = table.Uint32("type_index")
		}
		d.Architecture, d.Name = p.trace.Keep(table.Text("name")), p.trace.Keep(table.Text("product_name"))
		p.scan(table)
		p.describeAgent(&d)
		p.endScan(table)
		devices[table.Uint64("id")] = d
	}
}

// firstTime returns the start of the process's first event, or zero if it has none.
func (p *processParser) firstTime() (first uint64) {
	for _, name := range timedTables {
		table := p.table(name)
		for table.Next() {
			if start, end := timesOf(table, name); start <= end && end <= ingest.MaxTime {
				first = earlier(first, start)
			}
		}
	}
	return first
}

// timeColumns returns those of a table's start and end, which are one for instants.
func timeColumns(table string) (start, end string) {
	if table == instantsTable {
		return "timestamp", "timestamp"
	}
	return "start", "end"
}

// timesOf gives a time past ingest.MaxTime for a negative one.
func timesOf(row *database.Table, table string) (start, end uint64) {
	startColumn, endColumn := timeColumns(table)
	return uint64(row.Int(startColumn)), uint64(row.Int(endColumn))
}
