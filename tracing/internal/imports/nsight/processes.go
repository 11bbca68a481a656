package nsight

import (
	"fmt"
	"path"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
)

// A globalID has, from its top, 8 bits for a host, 8 for a virtual machine, 24 for a
// process and 24 for a thread.
type globalID uint64

const (
	idBits = 24
	idMask = 1<<idBits - 1
)

func (id globalID) thread() uint32    { return uint32(id & idMask) }
func (id globalID) pid() uint32       { return uint32(id >> idBits & idMask) }
func (id globalID) process() globalID { return id &^ idMask }
func (id globalID) machine() globalID { return id >> (2 * idBits) }

// index returns the index of a process among the trace's, to which it adds one that is new.
func (p *parser) index(id globalID) uint32 {
	id = id.process()
	index, known := p.processes[id]
	if known {
		return index
	}
	if len(p.ids) == tracing.MaxProcesses {
		p.db.Fail(fmt.Errorf("it has more processes than the limit of %d", tracing.MaxProcesses))
		return 0
	}
	index = uint32(len(p.ids))
	p.processes[id] = index
	p.ids = append(p.ids, id)
	return index
}

func (p *parser) setThread(r *ingest.Record, row *database.Table) {
	id := globalID(row.Int("globalTid"))
	r.Process, r.Thread = p.index(id), id.thread()
}

// processOfWork gives work that names no process to the only one that has made calls.
func (p *parser) processOfWork(row *database.Table) uint32 {
	id, named := row.NullInt("globalPid")
	if !named && len(p.ids) == 1 {
		return 0
	}
	return p.index(globalID(id))
}

// eachOfKnown visits the rows that are about a process that has events. The tables
// describe every process of the machine.
func (p *parser) eachOfKnown(table *database.Table, idColumn string, visit func(index uint32, id globalID)) {
	for table.Has(idColumn) && table.Next() {
		id := globalID(table.Int(idColumn))
		if index, known := p.processes[id.process()]; known {
			visit(index, id)
		}
	}
}

func (p *parser) describeProcesses() {
	t := p.trace
	t.Processes = make([]ingest.Process, len(p.ids))
	for i, id := range p.ids {
		t.Processes[i].Process = tracing.Process{ID: id.pid(), Vendor: tracing.CUDA}
	}

	table := p.db.Table("PROCESSES")
	p.eachOfKnown(table, "globalPid", func(index uint32, _ globalID) {
		if program := p.keep(table, "name"); program != "" {
			t.Processes[index].Name = path.Base(program)
		}
	})

	table = p.db.Table("MPI_RANKS")
	p.eachOfKnown(table, "globalTid", func(index uint32, _ globalID) {
		t.Processes[index].Rank, t.Processes[index].HasRank = table.Uint32("rank"), table.Has("rank")
	})

	table = p.db.Table("ThreadNames")
	threadNames := newNames(p.strings, t.Bytes)
	p.eachOfKnown(table, "globalTid", func(index uint32, id globalID) {
		t.NameThread(index, id.thread(), t.String(threadNames(table.NullInt("nameId"))))
	})

	p.readHosts()
	t.SeparateProcesses()
}

// keep returns a column's text, which counts against the trace's limit.
func (p *parser) keep(row *database.Table, column string) string {
	return p.trace.Keep(row.Text(column))
}

func (p *parser) readHosts() {
	table := p.db.Table("TARGET_INFO_SYSTEM_ENV")
	hosts := map[globalID]string{}
	for table.Next() {
		if string(table.Text("name")) == "Hostname" {
			p.trace.Host = p.keep(table, "value")
			hosts[globalID(table.Int("globalVid")).machine()] = p.trace.Host
		}
	}
	if len(hosts) < 2 {
		return
	}
	p.trace.Host = ""
	for i, id := range p.ids {
		p.trace.Processes[i].Host = hosts[id.machine()]
	}
}
