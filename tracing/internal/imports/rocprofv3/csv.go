package rocprofv3

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/sheet"
)

const (
	startColumn = "start_timestamp"
	endColumn   = "end_timestamp"
)

// A layout is a kind of CSV file. Releases differ in the columns that it does not name.
type layout struct {
	name string
	// marks are the columns that tell it from other layouts. needs are further columns that it must
	// have.
	marks, needs []string
	read         func(*csvParser, *ingest.Record)
}

var span = []string{startColumn, endColumn}

var layouts = []layout{
	{"counter collection", []string{"counter_name", "counter_value"},
		[]string{"dispatch_id", "kernel_name"}, (*csvParser).counter},
	{"PC sampling", []string{"exec_mask"}, []string{"sample_timestamp", "instruction_comment"}, (*csvParser).sample},
	{"PC sampling", []string{"sample_timestamp"}, []string{"instruction_comment"}, (*csvParser).sample},
	{"kernel trace", []string{"kernel_name", "agent_id"}, span, (*csvParser).kernel},
	{"kernel trace", []string{"kernel_id", "agent_id"}, append([]string{"kernel_name"}, span...), (*csvParser).kernel},
	{"memory copy trace", []string{"direction", "source_agent_id", "destination_agent_id"}, span, (*csvParser).copy},
	{"scratch memory trace", []string{"operation", "alloc_flags"}, span, (*csvParser).scratch},
	{"memory allocation trace", []string{"operation", "allocation_size"}, span, (*csvParser).memory},
	{"API trace", []string{"domain", "function"}, span, (*csvParser).call},
}

func layoutOf(h sheet.Header) *layout {
	for i := range layouts {
		if h.Has(layouts[i].marks...) {
			return &layouts[i]
		}
	}
	return nil
}

// IsHeader reports whether a CSV file is one that has events.
func IsHeader(h sheet.Header) bool { return layoutOf(h) != nil }

// A processKey identifies a process. The files that rocpd converts have a GUID for each,
// as two hosts' processes can have the same id.
type processKey struct {
	guid ingest.Text
	id   uint32
}

type csvParser struct {
	*sheet.Sheet
	trace     *records
	processes map[processKey]uint32 // indexes
	// counted is the kernel of the last row of counters, and kept says that it is timed.
	counted ingest.Record
	kept    bool
	// long counts the times of more digits than a spreadsheet keeps, and round those
	// of them that end in zero.
	long, round int
}

// ReadCSV adds the rows of a sheet whose header IsHeader to t, and finishes t.
func ReadCSV(s *sheet.Sheet, t *ingest.Trace) error {
	l := layoutOf(s.Header)
	for _, column := range l.needs {
		if !s.Has(column) {
			return ingest.Foreign(fmt.Sprintf("rocprofv3's %s without the column %s: keep that column",
				l.name, column))
		}
	}
	p := csvParser{Sheet: s, trace: newRecords(t), processes: map[processKey]uint32{}}
	t.Part = &ingest.Part{Kind: l.name, Threads: map[uint32]bool{}}
	for t.Err() == nil && s.Next() {
		r := ingest.Record{
			Start: p.time(startColumn), End: p.time(endColumn), Process: p.process(),
			Thread:      uint32(s.Uint("thread_id")),
			Correlation: s.Uint("correlation_id"), Dispatch: s.Uint("dispatch_id"),
		}
		if r.End < r.Start && s.Unfinished() {
			s.Fail(io.ErrUnexpectedEOF)
		}
		t.Part.Saw(r.Thread)
		l.read(&p, &r)
	}
	if err := t.Finish(s.Err()); err != nil {
		return err
	}
	if t.Empty() && s.Err() == nil {
		t.Notice(tracing.NoticeNotRecorded, fmt.Sprintf("rocprofv3's %s has a header and no rows.", l.name))
	}
	t.SeparateProcesses()
	// A GPU's clock ticks in tens of nanoseconds, so its times can all end alike.
	if p.long > 0 && p.round == p.long {
		if !s.Quoted {
			return fmt.Errorf("every time of more than 15 digits ends in 0, so %s", sheet.Rounded)
		}
		t.Notice(tracing.NoticeDistorted,
			"Every time of more than 15 digits ends in 0: if the file went through a spreadsheet, "+
				"that rounded them.")
	}
	return nil
}

func (p *csvParser) add(r *ingest.Record) {
	if p.Err() == nil {
		p.trace.add(r)
	}
}

func (p *csvParser) time(column string) uint64 {
	n := p.Uint(column)
	if n >= 1e15 {
		p.long++
		if n%10 == 0 {
			p.round++
		}
	}
	return n
}

func (p *csvParser) process() uint32 {
	t := p.trace
	key := processKey{t.Text(p.word("guid")), uint32(p.Uint("process_id"))}
	index, known := p.processes[key]
	if !known && t.ReserveProcess() {
		index = uint32(len(t.Processes))
		p.processes[key] = index
		process := tracing.Process{ID: key.id, Vendor: tracing.ROCm}
		t.Processes = append(t.Processes, ingest.Process{Process: process, Key: t.String(key.guid)})
	}
	return index
}

func (p *csvParser) word(column string) string { return strings.TrimSpace(p.Text(column)) }

// agent reads "Agent 4", "GPU 0" or, from older releases, a number alone.
func (p *csvParser) agent(column string) uint64 {
	text := p.word(column)
	if space := strings.LastIndexAny(text, " \u00a0"); space >= 0 {
		if n, err := strconv.ParseUint(strings.TrimSpace(text[space:]), 10, 32); err == nil {
			return n
		}
	}
	return p.Uint(column)
}

func (p *csvParser) describeKernel(r *ingest.Record, kind ingest.Kind) {
	name := strings.ReplaceAll(p.word("kernel_name"), "\u00a0", " ")
	r.Kind, r.Name, r.Thread = kind, p.trace.Text(kernelName(name)), 0
	r.Device, r.Flags, r.Stream = p.agent("agent_id"), tracing.HasDevice, p.Uint("queue_id")
	r.Registers = uint32(p.Uint("vgpr_count"))
	r.SharedMemory = uint32(cmp.Or(p.Uint("lds_block_size"), p.Uint("group_segment_size")))
}

func (p *csvParser) kernel(r *ingest.Record) {
	p.describeKernel(r, ingest.Kernel)
	readShape(r, p.Uint)
	p.add(r)
}

// counter reads one value of a kernel, which every such row describes again.
func (p *csvParser) counter(r *ingest.Record) {
	p.describeKernel(r, ingest.Counted)
	setShape(r, [3]uint64{p.Uint("grid_size"), 1, 1}, [3]uint64{p.Uint("workgroup_size"), 1, 1})
	name, value := p.trace.Text(p.word("counter_name")), p.Float("counter_value")
	if p.Err() != nil {
		return
	}
	if *r != p.counted {
		p.counted = *r
		p.kept = p.trace.addCounted(r)
	}
	if p.kept {
		p.trace.addCounter(&p.counted, name, 0, value)
	}
}

func (p *csvParser) sample(r *ingest.Record) {
	r.Kind, r.Start, r.Flags = ingest.PCSample, p.time("sample_timestamp"), tracing.HasDevice
	r.End = r.Start
	r.Operation = p.trace.Text(stallReason(p.Uint("wave_issued_instruction") != 0, p.word("stall_reason")))
	if p.Has("stall_reason") {
		p.trace.Notice(tracing.NoticeDetailLost,
			"rocprofv3's CSV does not say when no wave was issued, so no sample counts as not issued: "+
				"its JSON does.")
	}
	p.trace.setPlace(r, p.word("instruction_comment"))
	p.add(r)
}

func (p *csvParser) copy(r *ingest.Record) {
	p.trace.setCopy(r, p.word("direction"), p.agent("source_agent_id"), p.agent("destination_agent_id"))
	p.trace.Notice(tracing.NoticeDetailLost,
		"rocprofv3's CSV does not have the sizes of copies, so bytes and bandwidth are unknown: "+
			"its JSON has them.")
	p.add(r)
}

func (p *csvParser) scratch(r *ingest.Record) {
	p.trace.setCall(r, "SCRATCH_MEMORY", p.word("operation"))
	r.Device, r.Flags, r.Value = p.agent("agent_id"), tracing.HasDevice, p.Uint("allocation_size")
	p.add(r)
}

// memory gives no device, as the file does not say which agents are CPUs.
func (p *csvParser) memory(r *ingest.Record) {
	p.trace.setMemory(r, p.word("operation"))
	r.Value, r.Address = p.Uint("allocation_size"), address(p.word("address"))
	p.add(r)
}

func (p *csvParser) call(r *ingest.Record) {
	kind := p.word("domain")
	// HIP, HSA, ROCTx and RCCL have a file each.
	p.trace.Part.Kind, _, _ = strings.Cut(kind, "_")
	if strings.HasPrefix(kind, "MARKER_CORE") && p.word("function") != threadIDFunction {
		p.trace.setMarker(r, "", p.trace.Text(p.Text("function")))
	} else {
		p.trace.setCall(r, kind, p.word("function"))
	}
	p.add(r)
}
