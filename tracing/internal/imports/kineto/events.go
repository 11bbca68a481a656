package kineto

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/jsonscan"
)

// What a category can be, beside a kind of record.
const (
	otherVendor ingest.Kind = 100 + iota
	sampledCounter
	backwardFlow
	ignored
	unknown
)

// kindOf knows the names in Kineto's ActivityType.h, and the capitalised ones that it wrote until 2022.
func kindOf(category []byte) ingest.Kind {
	switch string(category) {
	case "kernel", "Kernel":
		return ingest.Kernel
	case "gpu_memcpy", "Memcpy":
		return ingest.Copy
	case "gpu_memset", "Memset":
		return ingest.Memset
	case "cuda_runtime", "Runtime":
		return ingest.Runtime
	case "cuda_driver":
		return ingest.Driver
	case "cuda_sync":
		return ingest.Sync
	case "user_annotation":
		return ingest.Range
	case "gpu_user_annotation", "gpu_user_Annotation", "User":
		return ingest.DeviceRange
	case "cuda_profiler_range":
		return ingest.Sample
	case "overhead":
		return ingest.Overhead
	case "cpu_op", "Operator":
		return ingest.Operator
	case "xpu_runtime", "xpu_driver", "mtia_runtime", "mtia_ccp_events", "hpu_op",
		"privateuse1_runtime", "privateuse1_driver":
		return otherVendor
	case "hardware_counters":
		return sampledCounter
	case "fwdbwd", "forward_backward":
		return backwardFlow
	case "python_function":
		return ingest.Frame
	case "Trace", "ac2g", "cpu_instant_event", "cuda_event",
		"external_correlation", "collective_comm", "":
		return ignored
	}
	return unknown
}

// An event is an element of traceEvents. Its slices are reused.
type event struct {
	ingest.Record
	phase                   byte
	name, category, namedAs []byte
	pid                     pid
	tid                     uint64
	duration                uint64
	// A time is missing if it is absent, negative or too large.
	hasStart, hasDuration, hasStream bool
	// stillOpen says that the duration is negative, as for what had not ended when the profiler stopped.
	stillOpen bool
	// onStream says that tid is an older file's "stream 7".
	onStream bool
	// These are of an operator: autograd numbered it, and it has a forward operator.
	hasSequence, hasForward bool
	counters                []counter
	// These are of a collective's kernel, and describe its input.
	elements, elementBytes uint64
}

type counter struct {
	name  ingest.Text
	value float64
}

var stepPrefix = []byte("ProfilerStep#")

func (p *Parser) readEvent() {
	s, e := p.s, &p.event
	*e = event{name: e.name[:0], category: e.category[:0], namedAs: e.namedAs[:0], counters: e.counters[:0]}
	e.Kind = ignored
	categorised := false
	for key := range s.Object() {
		// Most of a file is of no interest, which shows in an event's first keys.
		if e.isIgnored(categorised) {
			break
		}
		switch string(key) {
		case "ph":
			if text := s.Text(); len(text) == 1 {
				e.phase = text[0]
			}
		case "cat":
			e.category = append(e.category[:0], s.Text()...)
			e.Kind, categorised = kindOf(e.category), true
		case "name":
			e.name = append(e.name[:0], s.Text()...)
		case "pid":
			e.pid = p.processes.parse(s.Text())
		case "tid":
			e.readTrack(s.Text())
		case "ts":
			e.Start, e.hasStart = p.nanoseconds(s.Text())
		case "dur":
			text := s.Text()
			e.stillOpen = bytes.HasPrefix(text, []byte("-"))
			e.duration, e.hasDuration = p.nanoseconds(text)
		case "id":
			e.Code = p.number()
		case "args":
			if e.Kind == ingest.Frame {
				continue
			}
			if e.Kind == ingest.Operator {
				for key := range s.Object() {
					p.readAutogradArg(key)
				}
				continue
			}
			p.readArgs(!categorised || e.Kind == ingest.Sample)
		}
	}
	switch {
	case s.Err() != nil:
	case e.Kind == otherVendor:
		p.otherVendor = true
	case e.Kind == sampledCounter:
		p.trace.Notice(tracing.NoticeNotRecorded, "Kineto's hardware_counters are left out.")
	case e.Kind == backwardFlow:
		p.addFlow(e)
	case e.Kind == ingest.Frame:
		p.addFrame(e)
	case e.phase == 'X' && e.Kind == unknown:
		p.leaveOut(e)
	case e.phase == 'X' && e.Kind != ignored:
		p.add(e)
	case e.phase == 'M' && string(e.name) == "process_name" && p.trace.Reserve(0):
		p.processes.names[e.pid] = p.trace.Bytes(e.namedAs)
	case e.phase == 'M' && string(e.name) == "thread_name":
		p.nameThread(e)
	}
	if err := p.trace.Err(); err != nil {
		s.Fail(err)
	}
}

// isIgnored reports whether the keys so far show that the event is of no interest.
func (e *event) isIgnored(categorised bool) bool {
	switch e.phase {
	case 0, 'M':
		return false
	case 'X', 'C':
		return categorised && e.Kind == ignored || e.isBuiltIn()
	case flowStart, flowEnd:
		return categorised && e.Kind != backwardFlow
	}
	return true
}

// readTrack reads a tid, which older files write as "-12", "stream 7" or "stream 7 user".
func (e *event) readTrack(tid []byte) {
	tid, e.onStream = bytes.CutPrefix(tid, []byte("stream "))
	if e.onStream {
		tid, _, _ = bytes.Cut(tid, []byte(" "))
	}
	e.tid, _ = jsonscan.Decimal(bytes.TrimPrefix(tid, []byte("-")), 0)
}

// leaveOut tells of an event of an unknown category. On a stream it may be work, without
// which the totals and the busy time are too low.
func (p *Parser) leaveOut(e *event) {
	if !e.onStream && !e.hasStream {
		p.trace.Notice(tracing.NoticeNotRecorded,
			fmt.Sprintf("Events of the unknown category %.40q are left out.", e.category))
		return
	}
	p.trace.LostEvents, p.hasGPU = true, true
	p.trace.Notice(tracing.NoticeIncomplete,
		fmt.Sprintf("Events of the unknown category %.40q are left out, and may be work: "+
			"they are on a GPU's stream.", e.category))
}

func (p *Parser) nanoseconds(text []byte) (uint64, bool) {
	n, ok := jsonscan.Decimal(text, 3)
	if !ok && len(text) > 0 {
		if _, err := strconv.ParseFloat(string(text), 64); err != nil {
			p.s.Fail(fmt.Errorf("the time %.40q is not a number of microseconds", text))
		}
	}
	return n, ok && n <= ingest.MaxTime
}

func (p *Parser) readArgs(withCounters bool) {
	s, e := p.s, &p.event
	for key := range s.Object() {
		switch string(key) {
		case "correlation":
			e.Correlation = p.number()
		case "device", "inDevice":
			if n, ok := jsonscan.Decimal(s.Text(), 0); ok {
				e.Device, e.Flags = n, tracing.HasDevice
			}
		case "context", "inContext":
			e.Context = p.number()
		case "stream":
			e.Stream, e.hasStream = jsonscan.Decimal(s.Text(), 0)
		case "graph id":
			e.Graph = p.number()
		case "graph node id":
			e.Node = p.number()
		case "grid":
			e.Grid = p.dimensions()
		case "block":
			e.Block = p.dimensions()
		case "registers per thread":
			e.Registers = uint32(p.number())
		case "shared memory":
			e.SharedMemory = uint32(p.number())
		case "bytes":
			e.Value = p.number()
		case "In msg nelems":
			e.elements = p.number()
		case "dtype":
			e.elementBytes = bytesOfType[string(s.Text())]
		case sequenceKey, forwardThreadKey:
			p.readAutogradArg(key)
		case "name":
			e.namedAs = append(e.namedAs[:0], s.Text()...)
		default:
			// A metric's name is a unit of the chip, two underscores, and a quantity.
			if !withCounters || !bytes.Contains(key, []byte("__")) || len(e.counters) > ingest.MaxCounters {
				continue
			}
			name := p.trace.Bytes(key)
			if value, err := strconv.ParseFloat(string(s.Text()), 64); err == nil {
				e.counters = append(e.counters, counter{name, value})
			}
		}
	}
}

func (p *Parser) dimensions() (d [3]uint32) {
	for i := range p.s.Array() {
		if i == len(d) {
			break
		}
		d[i] = uint32(p.number())
	}
	return d
}

func (p *Parser) add(e *event) {
	t, r := p.trace, &e.Record
	// Other writers have categories such as "kernel" too.
	p.isKineto = p.isKineto || r.Correlation != 0 || r.Kind == ingest.Operator || r.Kind == ingest.Range
	// Before annotations had a category, only a step can be told from an operator.
	if r.Kind == ingest.Operator && bytes.HasPrefix(e.name, stepPrefix) {
		r.Kind = ingest.Range
	}
	p.hasCalls = p.hasCalls || r.Kind.IsCall()
	p.hasGPU = p.hasGPU || r.Kind >= ingest.Kernel && r.Kind <= ingest.Sample
	p.place(e)
	if !p.setTimes(e) {
		return
	}
	switch r.Kind {
	case ingest.Runtime, ingest.Driver, ingest.Overhead:
		r.Operation = t.Bytes(e.name)
		if bytes.HasPrefix(e.name, []byte("hip")) {
			p.process.Vendor = tracing.ROCm
		}
	case ingest.Copy:
		r.Operation = t.Operation(direction(e.name))
		if bytes.Contains(e.name, []byte("Pageable")) {
			r.Flags |= ingest.Pageable
		}
	case ingest.Sync:
		r.Operation = t.Operation(waits[string(e.name)])
		if !e.hasStream || r.Stream == math.MaxUint32 {
			r.Stream = 0
		}
	case ingest.Memset:
	case ingest.Range:
		// A step is a span of the whole process's time.
		r.Name = t.Bytes(e.name)
		if bytes.HasPrefix(e.name, stepPrefix) {
			r.Flags |= ingest.Everywhere
		}
	case ingest.Sample:
		p.addCounters(e)
	case ingest.Operator:
		r.Name, r.Flags = t.Bytes(e.name), e.autogradFlags()
	case ingest.Kernel:
		r.Name, r.Flags = t.Bytes(e.name), r.Flags|ingest.OnStream
		r.Value = cmp.Or(r.Value, e.elements*e.elementBytes)
	default:
		r.Name = t.Bytes(e.name)
	}
	t.Add(r)
}

// place sets a record's process, and its thread or else its device and stream.
func (p *Parser) place(e *event) {
	r := &e.Record
	onHost := r.Kind <= ingest.Driver || r.Kind == ingest.Operator
	if onHost || r.Kind == ingest.Overhead {
		failed := isInvalidShape(r.Grid, r.Block)
		*r = ingest.Record{Kind: r.Kind, Start: r.Start, Correlation: r.Correlation, Thread: uint32(e.tid)}
		if failed {
			r.Flags = ingest.Failed
		}
	} else {
		if r.Flags == 0 {
			r.Device, r.Flags = e.pid.number, tracing.HasDevice
		}
		if !e.hasStream {
			r.Stream = e.tid
		}
		r.Code = 0
	}
	if onHost {
		p.processes.placeOnHost(r, e.pid)
	} else {
		p.processes.placeOnDevice(r, e.pid)
	}
}

// isInvalidShape reports whether no GPU would accept a launch. Kineto gives the shape for
// HIP's launches, and all zeros stand for none.
func isInvalidShape(grid, block [3]uint32) bool {
	const maxThreads = 1024
	if grid == [3]uint32{} || block == [3]uint32{} {
		return false
	}
	threads := float64(block[0]) * float64(block[1]) * float64(block[2])
	return slices.Contains(grid[:], 0) || threads == 0 || threads > maxThreads
}

// setTimes reports whether the event is one to add, and counts it if it is a loss.
func (p *Parser) setTimes(e *event) bool {
	r := &e.Record
	r.End = r.Start + e.duration
	switch {
	case e.hasStart && e.hasDuration && r.End <= ingest.MaxTime:
	case r.Kind == ingest.Operator, r.Kind == ingest.DeviceRange: // They are in no total.
		return false
	case e.hasStart && e.stillOpen && r.Kind <= ingest.Driver:
		r.Flags |= tracing.Unfinished
	default:
		p.trace.Untimed(r)
		return false
	}
	p.trace.Unix = p.trace.Unix || r.Start > unixSince
	return true
}

var rate = regexp.MustCompile(`\.(pct|ratio|max_rate|per_|peak_)`)

// addCounters makes an instant of a range, whose duration is only an even share of the profile.
func (p *Parser) addCounters(e *event) {
	p.trace.Cover(e.Start, e.End)
	p.ranges++
	e.Dispatch, e.End, e.Name = p.ranges, e.Start, p.trace.Text(cmp.Or(string(e.name), "(unnamed)"))
	p.trace.Notice(tracing.NoticeDetailLost, "Kineto does not time the kernels whose counters it collects.")
	for _, c := range e.counters {
		r := ingest.Record{
			Kind: ingest.Counter, Start: e.Start, End: e.End, Correlation: e.Correlation, Dispatch: e.Dispatch,
			Process: e.Process, Code: e.Code,
			Name: c.name, Value: math.Float64bits(c.value),
		}
		if rate.MatchString(p.trace.String(c.name)) {
			r.Flags = ingest.Rate
		}
		p.trace.Add(&r)
	}
}

// direction reads a name such as "Memcpy HtoD (Pinned -> Device)", where A is an
// array on a device, or ROCm's older "CopyHostToDevice".
func direction(name []byte) tracing.Operation {
	kind, _, _ := bytes.Cut(bytes.TrimPrefix(name, []byte("Memcpy ")), []byte(" "))
	switch string(kind) {
	case "HtoD", "HtoA", "CopyHostToDevice":
		return tracing.HostToDevice
	case "DtoH", "AtoH", "CopyDeviceToHost":
		return tracing.DeviceToHost
	case "DtoD", "DtoA", "AtoD", "AtoA", "CopyDeviceToDevice":
		return tracing.DeviceToDevice
	case "PtoP":
		return tracing.PeerToPeer
	case "HtoH":
		return tracing.HostToHost
	}
	return tracing.Other
}

// bytesOfType has the sizes of PyTorch's scalar types.
var bytesOfType = map[string]uint64{
	"Bool": 1, "Byte": 1, "Char": 1, "Float8_e4m3fn": 1, "Float8_e5m2": 1, "Short": 2, "Half": 2, "BFloat16": 2,
	"Int": 4, "Float": 4, "Long": 8, "Double": 8,
}

var waits = map[string]tracing.Operation{
	"Context Sync": tracing.WaitDevice, "Stream Sync": tracing.WaitStream, "Event Sync": tracing.WaitEvent,
	"Stream Wait Event": tracing.StreamWaitEvent,
}
