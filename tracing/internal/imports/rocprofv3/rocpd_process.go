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
	return p.db.Index(p.set.name(name), p.trace.Reserve)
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
		timed := table.Column("start").Exists() || table.Column("timestamp").Exists()
		if timed && p.next(table) {
			p.trace.Notice(tracing.NoticeNotRecorded,
				fmt.Sprintf("rocprofv3's table %s%.40s is left out.", tablePrefix, name))
		}
	}
}

func (p *processParser) readProcess() {
	table := p.table(processTable)
	pid, command, settings := table.Column("pid"), table.Column("command"), table.Column("extdata")
	if !p.next(table) {
		// rocprofv3 writes this row before any event.
		if p.set.has(processTable) {
			p.unfinished = "its table of processes is empty, so rocprofv3 did not finish it"
		}
		return
	}
	p.process().ID = pid.Uint32()
	if program, _, _ := strings.Cut(string(command.Text()), " "); program != "" {
		p.process().Name = p.trace.Keep([]byte(path.Base(program)))
	}
	for range p.scan(settings).Member("kernel_rename") {
		p.renames = p.json.bit()
	}
	p.endScan(table.Name)
	if p.next(table) {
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
	name := table.Column("hostname")
	if p.next(table) {
		p.process().Host = p.trace.Keep(name.Text())
	}
}

func (p *processParser) readAgents() {
	table := p.table("info_agent")
	var (
		id, kind, ordinal     = table.Column("id"), table.Column("type"), table.Column("type_index")
		architecture, product = table.Column("name"), table.Column("product_name")
		details               = table.Column("extdata")
	)
	devices := p.process().Devices
	for p.next(table) {
		if string(kind.Text()) != "GPU" || !p.trace.Reserve(deviceBytes) {
			continue
		}
		d := tracing.Device{Ordinal: uint32(len(devices))}
		if ordinal.Exists() {
			d.Ordinal = ordinal.Uint32()
		}
		d.Architecture, d.Name = p.trace.Keep(architecture.Text()), p.trace.Keep(product.Text())
		p.scan(details)
		p.json.describeAgent(&d)
		p.endScan(table.Name)
		devices[id.Uint64()] = d
	}
}

// firstTime returns the start of the process's first event, or zero if it has none.
func (p *processParser) firstTime() (first uint64) {
	for _, name := range timedTables {
		table := p.table(name)
		times := timesOf(table, name)
		for p.next(table) {
			if start, end := times.read(); start <= end && end <= ingest.MaxTime {
				first = earlier(first, start)
			}
		}
	}
	return first
}

// timeColumns are a table's start and end, which are one column for instants.
type timeColumns struct{ start, end database.Column }

func timesOf(table *database.Table, name string) timeColumns {
	if name == instantsTable {
		instant := table.Column("timestamp")
		return timeColumns{instant, instant}
	}
	return timeColumns{table.Column("start"), table.Column("end")}
}

// read gives a time past ingest.MaxTime for a negative one.
func (c timeColumns) read() (start, end uint64) { return uint64(c.start.Int()), uint64(c.end.Int()) }
