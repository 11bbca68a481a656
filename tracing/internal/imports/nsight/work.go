package nsight

import (
	"cmp"
	"fmt"
	"math"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// setPlace reads the columns that all tables of work and waits share.
func (p *parser) setPlace(r *ingest.Record, row *database.Table) {
	r.Process = p.processOfWork(row)
	r.Context, r.Stream = uint64(row.Int("contextId")), uint64(row.Int("streamId"))
	r.Correlation = uint64(row.Int("correlationId"))
	// The upper half of a node's id is its graph's, which older releases have no column for.
	r.Node = uint64(row.Int("graphNodeId"))
	r.Graph = cmp.Or(uint64(row.Int("graphId")), r.Node>>32)
	// CUPTI gives the largest number for a graph that begins on the host.
	if device, ok := row.NullInt("deviceId"); ok && device >= 0 && device < math.MaxInt32 {
		p.setDevice(r, uint32(device))
	}
}

// eachWork calls complete for each row of a table of work, and adds the record.
func (p *parser) eachWork(table *database.Table, kind ingest.Kind, complete func(*ingest.Record)) {
	var r ingest.Record
	hasDevice := table.Has("deviceId")
	for table.Next() {
		if table.First() {
			p.checkColumns(table)
		}
		r = ingest.Record{Kind: kind}
		p.setPlace(&r, table)
		if !hasDevice {
			p.setDevice(&r, 0)
		}
		complete(&r)
		p.add(&r, table)
		p.hasCUDA = true
	}
}

// checkColumns refuses work that has no times, or that would merge processes or GPUs.
func (p *parser) checkColumns(table *database.Table) {
	const advice = "export it again with nsys export"
	table.Require(advice, "start", "end")
	if len(p.ids) > 1 {
		table.Require(advice, "globalPid")
	}
	if !table.Has("deviceId") && p.countGPUs() != 1 {
		table.Require(advice, "deviceId")
	}
}

func (p *parser) readKernels() {
	table := p.db.Table(kernelsTable)
	symbols := newNames(p.strings, p.trace.Bytes)
	p.eachWork(table, ingest.Kernel, func(r *ingest.Record) {
		// Older releases have no mangled names.
		for _, column := range [...]string{"mangledName", "demangledName", "shortName"} {
			if r.Name == 0 {
				r.Name = symbols(table.NullInt(column))
			}
		}
		if r.Name == 0 {
			r.Name = p.unnamed("(unknown kernel)")
		}
		r.Grid = [3]uint32{table.Uint32("gridX"), table.Uint32("gridY"), table.Uint32("gridZ")}
		r.Block = [3]uint32{table.Uint32("blockX"), table.Uint32("blockY"), table.Uint32("blockZ")}
		r.Registers = table.Uint32("registersPerThread")
		r.SharedMemory = table.Uint32("staticSharedMemory") + table.Uint32("dynamicSharedMemory")
	})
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
	p.eachWork(table, ingest.Copy, func(r *ingest.Record) {
		kind := table.Int("copyKind")
		r.Operation, r.Value = p.trace.Operation(directions[kind]), table.Uint64("bytes")
		for _, column := range [...]string{"srcKind", "dstKind"} {
			const pageable = 0
			if memory, known := table.NullInt(column); known && memory == pageable {
				r.Flags |= ingest.Pageable
			}
		}
		if kind >= migrationToDevice && kind <= migrationToPeer {
			// No call launches a migration, and it keeps to no stream's order.
			r.Name, r.Correlation, r.Stream = p.trace.Text(tracing.UnifiedMemory), 0, 0
		}
	})
}

func (p *parser) readMemsets() {
	table := p.db.Table(memsetsTable)
	p.eachWork(table, ingest.Memset, func(r *ingest.Record) { r.Value = table.Uint64("bytes") })
}

// readGraphs reads the replays that were timed as a whole. Each is one kernel, as in
// gpuprof's own recordings.
func (p *parser) readGraphs() {
	table := p.db.Table(graphsTable)
	found := false
	p.eachWork(table, ingest.Kernel, func(r *ingest.Record) {
		r.Graph = cmp.Or(r.Graph, uint64(table.Int("graphExecId")))
		r.Name = p.trace.Text(fmt.Sprint("graph ", r.Graph))
		found = true
	})
	if found {
		p.trace.Notice(tracing.NoticeDetailLost,
			`Replays of graphs were timed as a whole. Each counts as one kernel, named like "graph 1". `+
				"For their nodes, record with nsys profile --cuda-graph-trace node.")
	}
}
