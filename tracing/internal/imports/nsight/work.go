package nsight

import (
	"cmp"
	"fmt"
	"math"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// place has the columns that all tables of work and waits share.
type place struct {
	times
	process, device, context, stream, correlation, graph, node database.Column
}

func placeOf(table *database.Table) place {
	return place{
		times: timesOf(table), process: table.Column("globalPid"), device: table.Column("deviceId"),
		context: table.Column("contextId"), stream: table.Column("streamId"),
		correlation: table.Column("correlationId"), graph: table.Column("graphId"), node: table.Column("graphNodeId"),
	}
}

func (p *parser) setPlace(r *ingest.Record, row *place) {
	r.Process = p.processOfWork(row.process)
	r.Context, r.Stream = uint64(row.context.Int()), uint64(row.stream.Int())
	r.Correlation = uint64(row.correlation.Int())
	// The upper half of a node's id is its graph's, which older releases have no column for.
	r.Node = uint64(row.node.Int())
	r.Graph = cmp.Or(uint64(row.graph.Int()), r.Node>>32)
	// CUPTI gives the largest number for a graph that begins on the host.
	if device, ok := row.device.NullInt(); ok && device >= 0 && device < math.MaxInt32 {
		p.setDevice(r, uint32(device))
	}
}

// eachWork calls complete for each row of a table of work, and adds the record.
func (p *parser) eachWork(table *database.Table, kind ingest.Kind, complete func(*ingest.Record)) {
	row := placeOf(table)
	var r ingest.Record
	for first := true; p.next(table); first = false {
		if first {
			p.checkColumns(table, &row)
		}
		r = ingest.Record{Kind: kind}
		p.setPlace(&r, &row)
		if !row.device.Exists() {
			p.setDevice(&r, 0)
		}
		complete(&r)
		p.add(&r, row.times)
		p.hasCUDA = true
	}
}

// checkColumns refuses work that has no times, or that would merge processes or GPUs.
func (p *parser) checkColumns(table *database.Table, row *place) {
	p.require(table, row.start, row.end)
	if len(p.ids) > 1 {
		p.require(table, row.process)
	}
	if !row.device.Exists() && len(p.readGPUs()) != 1 {
		p.require(table, row.device)
	}
}

func (p *parser) readKernels() {
	table := p.db.Table(kernelsTable)
	var (
		// Older releases have no mangled names.
		nameColumns = columnsOf(table, "mangledName", "demangledName", "shortName")
		grid        = columnsOf(table, "gridX", "gridY", "gridZ")
		block       = columnsOf(table, "blockX", "blockY", "blockZ")
		registers   = table.Column("registersPerThread")
		static      = table.Column("staticSharedMemory")
		dynamic     = table.Column("dynamicSharedMemory")
	)
	symbols := newNames(p.strings, p.trace.Bytes)
	p.eachWork(table, ingest.Kernel, func(r *ingest.Record) {
		for i := 0; r.Name == 0 && i < len(nameColumns); i++ {
			r.Name = symbols.Of(nameColumns[i])
		}
		if r.Name == 0 {
			r.Name = p.unnamed("(unknown kernel)")
		}
		for i := range r.Grid {
			r.Grid[i], r.Block[i] = grid[i].Uint32(), block[i].Uint32()
		}
		r.Registers, r.SharedMemory = registers.Uint32(), static.Uint32()+dynamic.Uint32()
	})
}

func columnsOf(table *database.Table, names ...string) (columns []database.Column) {
	for _, name := range names {
		columns = append(columns, table.Column(name))
	}
	return columns
}

// The values of copyKind for unified memory's migrations.
const (
	migrationToDevice = 11
	migrationToHost   = 12
	migrationToPeer   = 13
)

// directions has the operation of each copyKind. From 3 to 7, one side or both are arrays.
var directions = map[int64]tracing.Operation{
	1: tracing.HostToDevice, 2: tracing.DeviceToHost, 3: tracing.HostToDevice, 4: tracing.DeviceToHost,
	5: tracing.DeviceToDevice, 6: tracing.DeviceToDevice, 7: tracing.DeviceToDevice, 8: tracing.DeviceToDevice,
	9: tracing.HostToHost, 10: tracing.PeerToPeer,
	migrationToDevice: tracing.HostToDevice, migrationToHost: tracing.DeviceToHost, migrationToPeer: tracing.PeerToPeer,
}

func (p *parser) readCopies() {
	table := p.db.Table(copiesTable)
	size, kind := table.Column("bytes"), table.Column("copyKind")
	p.eachWork(table, ingest.Copy, func(r *ingest.Record) {
		kind := kind.Int()
		r.Operation, r.Value = p.trace.Operation(directions[kind]), size.Uint64()
		if kind >= migrationToDevice && kind <= migrationToPeer {
			// No call launches a migration, and it keeps to no stream's order.
			r.Name, r.Correlation, r.Stream = p.trace.Text(tracing.UnifiedMemory), 0, 0
		}
	})
}

func (p *parser) readMemsets() {
	table := p.db.Table(memsetsTable)
	size := table.Column("bytes")
	p.eachWork(table, ingest.Memset, func(r *ingest.Record) { r.Value = size.Uint64() })
}

// readGraphs reads the replays that were timed as a whole. Each is one kernel, as in
// gpuprof's own recordings.
func (p *parser) readGraphs() {
	table := p.db.Table(graphsTable)
	executable := table.Column("graphExecId")
	found := false
	p.eachWork(table, ingest.Kernel, func(r *ingest.Record) {
		r.Graph = cmp.Or(r.Graph, uint64(executable.Int()))
		r.Name = p.trace.Text(fmt.Sprint("graph ", r.Graph))
		found = true
	})
	if found {
		p.trace.Notice(tracing.NoticeDetailLost,
			`Replays of graphs were timed as a whole. Each counts as one kernel, named like "graph 1". `+
				"For their nodes, record with nsys profile --cuda-graph-trace node.")
	}
}
