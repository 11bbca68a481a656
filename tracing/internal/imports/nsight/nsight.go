// Package nsight reads the SQLite databases that Nsight Systems exports.
//
// An export has only the tables for which it has rows, each release adds columns, and
// people delete what they do not need. So nothing goes by the release: each table is read
// once, for those columns that it has.
package nsight

import (
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/source"
)

// The tables of events.
const (
	callsTable    = "CUPTI_ACTIVITY_KIND_RUNTIME"
	driverTable   = "CUPTI_ACTIVITY_KIND_DRIVER"
	kernelsTable  = "CUPTI_ACTIVITY_KIND_KERNEL"
	copiesTable   = "CUPTI_ACTIVITY_KIND_MEMCPY"
	memsetsTable  = "CUPTI_ACTIVITY_KIND_MEMSET"
	graphsTable   = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
	waitsTable    = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"
	overheadTable = "CUPTI_ACTIVITY_KIND_OVERHEAD"
	rangesTable   = "NVTX_EVENTS"
)

// signs are the tables that identify an export, which has at least one of them.
var signs = []string{
	stringsTable, sessionTable, callsTable, kernelsTable, copiesTable, memsetsTable, graphsTable, rangesTable,
}

// Is reports whether a file is an export of Nsight Systems.
func Is(f *source.File) bool {
	// The databases of nvprof have tables of the same names, with other columns.
	return f.Database != nil && slices.ContainsFunc(signs, f.Database.Has) && !f.Database.Has("StringTable")
}

// parser reads one database.
type parser struct {
	db      *database.DB
	trace   *ingest.Trace
	strings *database.Index
	clock   clock

	// processes has the indexes of the trace's Processes, and ids is the reverse.
	processes map[globalID]uint32
	ids       []globalID
	// used has the devices that events name.
	used map[deviceKey]bool
	// hasCUDA says that there is more than ranges.
	hasCUDA bool
	// lacksCorrelation says that some work cannot be tied to its launches.
	lacksCorrelation bool
}

// Read adds the events of a file for which Is holds to t, and finishes t.
func Read(f *source.File, t *ingest.Trace) error {
	p := &parser{db: f.Database, trace: t, processes: map[globalID]uint32{}, used: map[deviceKey]bool{}}
	p.strings = p.db.Index(stringsTable)
	p.readClock()
	p.checkCorrelations()

	p.readCalls(callsTable)
	p.readCalls(driverTable)
	p.readKernels()
	p.readCopies()
	p.readMemsets()
	p.readGraphs()
	p.readWaits()
	p.readOverhead()
	p.readRanges()
	if err := p.db.Err(); err != nil {
		return err
	}

	p.describeProcesses()
	p.describeDevices()
	p.readDiagnostics()
	if err := p.db.Err(); err != nil {
		return err
	}
	if !p.hasCUDA {
		t.Notice(tracing.NoticeNotRecorded, "An export of Nsight Systems has no CUDA calls or work. "+
			"If its program used a GPU, record with nsys profile --trace cuda,nvtx, and export all tables.")
	}
	t.TracesKernels = true
	return t.Finish(nil)
}

// usable reports whether a table that holds no work has its times and the column that says whose
// they are, and tells the user if not.
func (p *parser) usable(table *database.Table, owner string) bool {
	name := table.Missing("start", "end", owner)
	if name != "" && table.Next() {
		p.trace.Notice(tracing.NoticeNotRecorded,
			fmt.Sprintf("The table %s is left out: it lacks the column %s.", table.Name, name))
	}
	return name == ""
}
