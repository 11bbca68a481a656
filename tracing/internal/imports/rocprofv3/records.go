package rocprofv3

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/jsonscan"
)

// An entry has the members of any kind of record. Until resolve, its Record holds
// numbers that stand for names:
//
//	kind             Code                Node
//	Kernel, Counted  the kernel's id     its external correlation
//	Counter          the counter's id
//	PCSample         its instruction + 1 its code object
//	Copy             kind and operation  its source; Device is its destination
//	the others       kind and operation
type entry struct {
	ingest.Record
	kind, operation, kernel, external, source, queue, codeObject, instruction uint64

	grid, block   [3]uint64
	issued, timed bool
	// hasPipes says that a sample tells of the pipes, and busy that one of them issued anything.
	hasPipes, busy bool
	reason         []byte
	counters       sums
}

var listKinds = map[string]ingest.Kind{
	"kernel_dispatch": ingest.Kernel, "counter_collection": ingest.Counted, "memory_copy": ingest.Copy,
	"memory_allocation": ingest.Memory, "marker_api": ingest.Range, "hip_api": ingest.Runtime,
	"hsa_api":             ingest.Driver,
	"pc_sample_host_trap": ingest.PCSample, "pc_sample_stochastic": ingest.PCSample,
}

func (p *Parser) readRecords(list string) {
	kind, known := listKinds[list]
	if !known {
		kind = ingest.Native
	}
	e := &p.entry
	for range p.s.Array() {
		*e = entry{reason: e.reason[:0], counters: e.counters}
		e.counters.reset()
		e.Kind, e.Process = kind, uint32(len(p.tables))
		p.readMembers(e)
		if !p.ok() {
			continue
		}
		if !known && !e.timed {
			p.trace.Notice(tracing.NoticeNotRecorded, fmt.Sprintf("rocprofv3's records of %.40q are left out.", list))
			break
		}
		p.add(e)
	}
}

// readMembers takes those of nested objects too, as their names do not clash.
func (p *Parser) readMembers(e *entry) {
	s := p.s
	for key := range s.Object() {
		switch string(key) {
		case "dispatch_info", "dispatch_data", "record", "pc", "snapshot":
			p.readMembers(e)
		case "kind":
			e.kind = s.Uint()
		case "operation":
			e.operation = s.Uint()
		case "thread_id":
			e.Thread = uint32(s.Uint())
		case "correlation_id", "corr_id":
			p.readCorrelation(e)
		case "start_timestamp":
			e.Start, e.timed = s.Uint(), true
		case "end_timestamp":
			e.End = s.Uint()
		case "timestamp":
			e.Start, e.timed = s.Uint(), true
			e.End = e.Start
		case "agent_id", "dst_agent_id":
			e.Device = p.handle()
		case "src_agent_id":
			e.source = p.handle()
		case "queue_id":
			e.queue = p.handle()
		case "kernel_id":
			e.kernel = s.Uint()
		case "dispatch_id":
			e.Dispatch = s.Uint()
		case "group_segment_size":
			e.SharedMemory = uint32(s.Uint())
		case "grid_size":
			e.grid = p.dimensions()
		case "workgroup_size":
			e.block = p.dimensions()
		case "bytes", "allocation_size":
			e.Value = s.Uint()
		case "address":
			e.Address = address(string(s.Text()))
		case "code_object_id":
			e.codeObject = s.Uint()
		case "code_object_offset":
			e.Address = s.Uint()
		case "inst_index":
			if n, ok := jsonscan.Decimal(s.Text(), 0); ok { // It is -1 for unknown code.
				e.instruction = n + 1
			}
		case "retval":
			for range s.Member("hipError_t_retval") {
				n, _ := jsonscan.Decimal(s.Text(), 0)
				e.Result = int64(n)
			}
		case "wave_issued":
			e.issued = p.bit()
		case "stall_reason":
			e.reason = append(e.reason[:0], s.Text()...)
		case "records":
			p.readValues(e)
		default:
			if bytes.HasPrefix(key, []byte("arb_state_issue_")) {
				issued := p.bit()
				e.hasPipes, e.busy = true, e.busy || issued
			}
		}
	}
}

func (p *Parser) bit() bool {
	text := string(p.s.Text())
	return text == "1" || text == "true"
}

func (p *Parser) readCorrelation(e *entry) {
	for key := range p.s.Object() {
		switch string(key) {
		case "internal":
			e.Correlation = p.s.Uint()
		case "external":
			e.external = p.member("value")
		}
	}
}

func (p *Parser) dimensions() (d [3]uint64) {
	for key := range p.s.Object() {
		if len(key) == 1 && key[0]-'x' < 3 {
			axis := key[0] - 'x'
			d[axis] = p.s.Uint()
		}
	}
	return d
}

func (p *Parser) readValues(e *entry) {
	e.counters.reset()
	for range p.s.Array() {
		v := counterValue{sum: math.NaN()}
		for key := range p.s.Object() {
			switch string(key) {
			case "counter_id":
				v.id = p.handle()
			case "value":
				if value, err := strconv.ParseFloat(string(p.s.Text()), 64); err == nil {
					v.sum = value
				}
			}
		}
		e.counters.add(v)
	}
}

func (p *Parser) add(e *entry) {
	r := &e.Record
	r.Code = e.kind<<32 | e.operation&math.MaxUint32
	switch r.Kind {
	case ingest.Kernel, ingest.Counted:
		r.Code, r.Node, r.Thread, r.Stream = e.kernel, e.external, 0, e.queue
		setShape(r, e.grid, e.block)
	case ingest.Copy:
		r.Node, r.Thread = e.source, 0
	case ingest.PCSample:
		r.Code, r.Node, r.Value = e.instruction, e.codeObject, 0
		r.Operation = p.trace.Text(stallReason(e.issued, string(e.reason)))
	}
	if r.Kind != ingest.Counted {
		kept := p.trace.add(r)
		if kept && r.Kind == ingest.PCSample && !e.issued && e.hasPipes && !e.busy {
			r.Flags |= ingest.NotIssued
			p.trace.Add(r)
		}
	} else if p.trace.addCounted(r) {
		for _, v := range e.counters.values {
			p.trace.addCounter(r, 0, v.id, v.sum)
		}
	}
}

// resolve puts names in place of numbers.
func (p *Parser) resolve(r *ingest.Record) {
	t, names, node := p.trace, p.tables[r.Process], r.Node
	r.Node = 0
	switch r.Kind {
	case ingest.Kernel, ingest.Counted:
		s := names.symbols[r.Code]
		r.Name = t.named(cmp.Or(names.renames[node], s.name), "kernel", r.Code)
		r.Registers = s.registers
		r.Flags |= tracing.HasDevice
	case ingest.Counter:
		r.Name = t.named(names.counters[r.Code], "counter", r.Code)
		r.Flags |= t.counterFlags(r.Name)
	case ingest.PCSample:
		r.Device, r.Flags = names.codeObjects[node], r.Flags|tracing.HasDevice
		if r.Code == 0 {
			r.Detail = t.Text(unknownCode)
		} else {
			t.setPlace(r, t.String(at(names.comments, r.Code-1)))
		}
	default:
		k := at(names.kinds, r.Code>>32)
		kind := t.String(t.named(k.name, "kind", r.Code>>32))
		operation := t.String(t.named(at(k.operations, r.Code&math.MaxUint32), "operation", r.Code&math.MaxUint32))
		text, hasText := names.markers[r.Correlation]
		switch {
		case r.Kind == ingest.Copy:
			t.setCopy(r, operation, node, r.Device)
		case r.Kind == ingest.Memory:
			t.setMemory(r, operation)
		case r.Kind == ingest.Range && hasText:
			t.setMarker(r, operation, text)
		default:
			t.setCall(r, kind, operation)
		}
		if _, isGPU := t.Processes[r.Process].Devices[r.Device]; isGPU {
			r.Flags |= tracing.HasDevice
		}
	}
}

// at returns the zero value for an index out of range.
func at[T any](list []T, index uint64) (element T) {
	if index < uint64(len(list)) {
		return list[index]
	}
	return element
}
